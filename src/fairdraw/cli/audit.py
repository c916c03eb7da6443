"""The `audit` commands: export, verify and report on a campaign's log, and seal its seed.

`verify` needs no database and no templates, so the other commands import those themselves.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Annotated

from cyclopts import App, Parameter

from fairdraw.audit.meaning import Statements, late_seal, meaning_of, state_of
from fairdraw.audit.verify import Verified, verify_audit
from fairdraw.audit.verify_drawing import VerifiedDrawing
from fairdraw.cli.terminal import DEFAULTS, Common, cell, end_cell, facts_table, table, tell
from fairdraw.values.fields import ID_PATTERN

LINE_CHARS = 100

app = App(name="audit")

OutputFile = Annotated[Path, Parameter(alias="-o", help="The file to write.")]


@app.command
def export(id: str, /, *, output: OutputFile, common: Common = DEFAULTS) -> None:
    """Write a closed campaign's seed, rules and log as JSON Lines; gzipped if the name ends in .gz."""
    with common.open() as fairdraw:
        done = fairdraw.export_audit(id, output)
    facts = table(("Commitment", done.commitment), [("Head", done.head)])
    common.show(done, f"Wrote {done.entries:,} log entries to {output}.\n{facts}")


@app.command
def verify(
    file: Path,
    /,
    *,
    commitment: str | None = None,
    head: str | None = None,
    receipt: str | None = None,
    digest: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Check an audit file or a drawing's proof file, and say what that proves. It needs no database.

    Args:
        commitment: The commitment that was published at the start.
        head: A head of the log, from a source that you trust.
        receipt: A draw's receipt, whose entry is then printed.
        digest: A drawing's digest, as it was published before its round.
    """
    done = verify_audit(file, commitment=commitment, head=head, receipt=receipt, digest=digest)
    if isinstance(done, VerifiedDrawing):
        common.show(done, _drawing_text(done))
        if not digest:
            tell("A whole file can be forged. Give the digest that was published before the round: --digest.")
        if done.sealed_late:
            tell(f"Warning: {late_seal()}")
        return
    common.show(done, _campaign_text(done))
    if not (commitment and head):
        tell(
            "A whole file can be forged. Compare both values with a source that you trust: --commitment and --head."
        )
    elif head.strip().lower() != done.head:
        tell("The head that you gave is an earlier one, so it vouches for the log only up to there.")
    if late := [drawing.id for drawing in done.drawings if drawing.sealed_late]:
        tell(f"Warning about {', '.join(late)}: {late_seal()}")


def _campaign_text(done: Verified) -> str:
    counts = f"{done.draws:,} draws by {done.players:,} players"
    summary = f"Verified {done.campaign}: {counts} follow from the seed and the rules."
    if done.rehearsal:
        summary += " It was a rehearsal, with no real prizes."
    facts = facts_table(("Commitment", done.commitment), {"Head": done.head, "Your entry": done.found})
    parts = [f"{summary}\n{facts}"]
    if done.drawings:
        rows = [
            (each.id, state_of(each), f"{each.entrants:,}", f"{each.tickets:,}", each.round, each.digest)
            for each in done.drawings
        ]
        parts.append(table(("Drawing", "State", "Entrants", "Tickets", "Round", "Digest"), rows))
    return "\n\n".join([*parts, *map(_listed, meaning_of(done))])


def _drawing_text(done: VerifiedDrawing) -> str:
    listed = f"{done.tickets:,} tickets of {done.entrants:,} entrants"
    found = f"its winners follow from the beacon and {listed}"
    if not done.signature:
        found = f"its digest covers {listed}. This file is from before it was drawn, and names no winners"
    facts = {
        "Commitment": done.commitment,
        "Entries closed": end_cell(done.closes),
        "Sealed": f"{cell(done.sealed)}, says the host{', which is LATE' if done.sealed_late else ''}",
        "Round": f"{done.round}, due {cell(done.round_due)}",
        "Signature": done.signature,
        "Unawarded prizes": done.unawarded or None,
    }
    summary = f"Verified the drawing {done.drawing} of {done.campaign}: {found}."
    parts = [f"{summary}\n{facts_table(('Digest', done.digest), facts)}"]
    picked = [(winner.alias, winner.prize_name) for winner in done.winners]
    picked += [(alias, "(reserve)") for alias in done.reserves]
    if picked:
        rows = [(place, *each) for place, each in enumerate(picked, 1)]
        parts.append(table(("Place", "Alias", "Prize as drawn, before any passed to a reserve"), rows))
    return "\n\n".join([*parts, *map(_listed, meaning_of(done))])


def _listed(statements: Statements) -> str:
    items = [
        fill(each, LINE_CHARS, initial_indent="- ", subsequent_indent="  ") for each in statements.sentences
    ]
    return "\n".join([f"{statements.heading}:", *items])


@app.command
def report(file: str, /, *, output: OutputFile, common: Common = DEFAULTS) -> None:
    """Verify an audit file, and write one HTML page on its odds, stock, drawings, edits and blocked draws.

    Args:
        file: An audit file, or the id of a closed campaign.
    """
    from fairdraw.audit.report import write_report

    if Path(file).is_file() or not ID_PATTERN.fullmatch(file):
        done = write_report(file, output)
    else:
        with common.open() as fairdraw, TemporaryDirectory(prefix="fairdraw-") as folder:
            exported = Path(folder, "audit.jsonl.gz")
            fairdraw.export_audit(file, exported)
            done = write_report(exported, output)
    common.show(done, f"Verified {done.campaign}, and wrote its report to {output}.")


@app.command
def seal(*, common: Common = DEFAULTS) -> None:
    """Seal seeds and webhook secrets with FAIRDRAW_SECRET. To change it, put the old one in FAIRDRAW_OLD_SECRET."""
    from fairdraw.operations.seal import seal_secrets

    with common.open() as fairdraw:
        count = seal_secrets(fairdraw)
    common.show({"sealed": count}, f"Sealed {count} seeds. Restart every server with this FAIRDRAW_SECRET.")
