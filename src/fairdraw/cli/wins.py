"""The `wins` commands."""

import sys
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from fairdraw.app import Fairdraw
from fairdraw.cli.terminal import (
    DEFAULTS,
    Bom,
    Common,
    end_cell,
    facts_table,
    moment_cell,
    table,
    tell,
    tell_if_rehearsal,
    warn,
)
from fairdraw.drawings.views import prize_fates
from fairdraw.errors import InvalidRequest
from fairdraw.files.sheets import SheetFormat
from fairdraw.storage.win_rows import WinStatus
from fairdraw.wins.views import Win

app = App(name="wins")


@app.command(name="list")
def list_wins(
    campaign: str,
    /,
    *,
    prize: str | None = None,
    status: WinStatus | None = None,
    after: int = 0,
    common: Common = DEFAULTS,
) -> None:
    """List a campaign's wins, oldest first, a page at a time."""
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, campaign)
        page = fairdraw.wins.page(campaign, after=after, prize=prize, status=status)
        # A page scans a bounded number of draws, so it may be empty though later ones are not.
        while not page.wins and page.next_after:
            page = fairdraw.wins.page(campaign, after=page.next_after, prize=prize, status=status)
        zone = fairdraw.campaigns.zone_of(campaign)
    common.show(page, wins_table(page.wins, zone))
    if page.next_after:
        tell(f"For the next page, add --after {page.next_after}.")


@app.command
def show(id: str, /, *, common: Common = DEFAULTS) -> None:
    """Show one win, with its winner's answers."""
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, id.partition(".")[0])
        win = fairdraw.wins.get(id, with_answers=True)
        zone = _zone_of(fairdraw, win.id)
    text = wins_table([win], zone)
    if win.answers:
        on_one_line = {name: answer.replace("\n", " / ") for name, answer in win.answers.items()}
        text += "\n\n" + facts_table(("FIELD", "ANSWER"), on_one_line)
    common.show(win, text)


@app.command
def export(
    campaign: str,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    format: SheetFormat | None = None,
    bom: Bom = False,
    prize: str | None = None,
    status: WinStatus | None = None,
    answers: Annotated[bool, Parameter(help="Add winners' answers, which are personal data.")] = False,
    common: Common = DEFAULTS,
) -> None:
    """Write a campaign's wins as CSV, JSON Lines or xlsx, to a file or to stdout."""
    if format is None and common.json and not output:
        format = "jsonl"
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, campaign)
        count = fairdraw.export_wins(
            campaign,
            output or sys.stdout.buffer,
            format=format,
            bom=bom,
            prize=prize,
            status=status,
            with_answers=answers,
        )
    if output:
        common.show({"exported": count, "output": str(output)}, f"Wrote {count:,} wins to {output}.")


@app.command
def claim(id: str, user_id: str, /, *answers: str, common: Common = DEFAULTS) -> None:
    """Claim a prize for its winner, or correct their answers.

    Args:
        answers: FIELD=TEXT, for each of the prize's claim_fields.
    """
    pairs = [answer.partition("=") for answer in answers]
    given = {name: text for name, equals, text in pairs if equals}
    if len(given) < len(answers):
        raise InvalidRequest('give each field once, as FIELD=TEXT, such as name="Ann Lee"')
    with common.open() as fairdraw:
        standing = fairdraw.wins.claim(id, user_id, given)
        zone = _zone_of(fairdraw, id)
    common.show(standing, f"Claimed {id}, as of {moment_cell(standing.answered, zone)}.")


@app.command
def lapse(campaign: str | None = None, /, *, common: Common = DEFAULTS) -> None:
    """Lapse the wins that are past their deadline, in one campaign or all. A server does this by itself."""
    with common.open() as fairdraw:
        count = fairdraw.wins.lapse(campaign)
    common.show({"lapsed": count}, f"Wins that lapsed: {count:,}.")


@app.command
def give_codes(campaign: str | None = None, /, *, common: Common = DEFAULTS) -> None:
    """Give codes to the drawings' wins that wait for one. A server does this by itself."""
    with common.open() as fairdraw:
        count = fairdraw.wins.give_codes(campaign)
    common.show({"given": count}, f"Codes given: {count:,}.")


@app.command
def fulfil(id: str, /, *, note: str | None = None, common: Common = DEFAULTS) -> None:
    """Mark a win as handed over. Its id is that of its draw."""
    with common.open() as fairdraw:
        win = fairdraw.wins.fulfil(id, note=note)
        zone = _zone_of(fairdraw, win.id)
    common.show(win, wins_table([win], zone))


@app.command
def revoke(id: str, /, *, reason: str, restock: bool = False, common: Common = DEFAULTS) -> None:
    """Take a win back, and void its code. A drawing's prize passes to the next reserve.

    Args:
        reason: Why; kept for operators, and left out of the audit file.
        restock: Let someone else win the prize.
    """
    with common.open() as fairdraw:
        win = fairdraw.wins.revoke(id, reason, restock=restock)
        drawing = fairdraw.drawings.get(win.id.partition(".")[0], win.drawing) if win.drawing else None
        zone = _zone_of(fairdraw, win.id)
    common.show(win, wins_table([win], zone))
    if drawing:
        tell(prize_fates(drawing)[win.id])
    if restock and not win.restocked:
        warn(["nothing was restocked, since this win was revoked before; raise the prize's stock instead"])


def _zone_of(fairdraw: Fairdraw, win_id: str) -> tzinfo:
    return fairdraw.campaigns.zone_of(win_id.partition(".")[0])


def wins_table(wins: list[Win], zone: tzinfo) -> str:
    header = ["ID", "AT", "PLAYER", "PRIZE", "CODE", "STATUS", "NOTE"]
    rows: list[list[object]] = [
        [
            w.id,
            moment_cell(w.at, zone),
            w.user_id,
            w.prize,
            "waiting" if w.awaits_code else w.code,
            w.status,
            w.reason or w.note,
        ]
        for w in wins
    ]
    extras: dict[str, list[object]] = {
        "PIN": [win.pin for win in wins],
        "WORTH": [win.worth for win in wins],
        "METADATA": [win.metadata for win in wins],
        "DRAWING": [win.drawing for win in wins],
        "CLAIM BY": [win.claim and end_cell(win.claim.deadline, zone) for win in wins],
        "CLAIMED": [win.claim and moment_cell(win.claim.answered, zone) for win in wins],
    }
    for heading, cells in extras.items():
        if any(cells):
            header.append(heading)
            for row, value in zip(rows, cells, strict=True):
                row.append(value)
    return table(header, rows)
