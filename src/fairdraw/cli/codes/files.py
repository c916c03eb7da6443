"""The `codes` commands that read and write files."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fairdraw.cli.codes.flags import SetId
from fairdraw.cli.codes.sets import guessing_note
from fairdraw.cli.progress import PhaseBars, progress_bar, stop_requested
from fairdraw.cli.reading import AS_FOUND, ReadingFlags
from fairdraw.cli.terminal import DEFAULTS, Bom, Common, counts_note, end_cell, table, tell
from fairdraw.codes.images import MEDIA_TYPES, ImageKind, draw_image
from fairdraw.codes.importing.options import Report
from fairdraw.codes.inventory import CodeSetView
from fairdraw.codes.rows import CodeState
from fairdraw.errors import FairdrawError, InvalidRequest
from fairdraw.files.sheets import SheetFormat, whole_file


def import_codes(
    set_id: SetId,
    file: Path,
    /,
    *,
    issued: bool = False,
    dry_run: bool = False,
    rejects: Path | None = None,
    pad_zeros: bool = False,
    mixed_lengths: bool = False,
    reading: ReadingFlags = AS_FOUND,
    common: Common = DEFAULTS,
) -> None:
    """Add the codes of a file to a set. The whole file is checked first.

    Args:
        file: Text, CSV, JSON Lines or xlsx.
        issued: Make the codes live at once; otherwise they are ready. A state column overrides this.
        dry_run: Check and report, but write nothing.
        rejects: Write bad rows to this new file, and store the rest.
        pad_zeros: Put back leading zeros that a spreadsheet dropped.
        mixed_lengths: Take codes whose length is not the set's, or in a partner's file, unlike the rest.
    """
    bars = PhaseBars()
    with common.open() as fairdraw:
        try:
            with stop_requested() as stop, bars:
                report = fairdraw.code_sets.import_file(
                    set_id,
                    file,
                    issued=issued,
                    dry_run=dry_run,
                    rejects=rejects,
                    pad_zeros=pad_zeros,
                    mixed_lengths=mixed_lengths,
                    progress=bars.advance,
                    stop=stop,
                    **vars(reading),
                )
            view = fairdraw.code_sets.get(set_id)
        except FairdrawError:
            if stored := bars.done["storing"]:
                tell(f"Stopped after storing {stored:,} codes; the same command adds the rest.")
            raise
    for message in (*report.notices, *report.faults):
        tell(f"{file}: {message}")
    note = guessing_note(view) if report.stored else ""
    common.show(
        {"import": report, "code_set": view}, _import_summary(report, set_id, dry_run, rejects) + note
    )
    has_ready = report.states.get("ready") or (issued and report.already_present and view.counts["ready"])
    if view.source == "imported" and has_ready and not (dry_run or view.owner_only):
        tell(
            f"If customers have the set's ready codes already, `fairdraw codes activate {set_id}` makes them live."
        )
    if report.interrupted:
        tell("Interrupted. Run the same command again to finish.")
        sys.exit(130)


def _import_summary(report: Report, set_id: str, dry_run: bool, rejects: Path | None) -> str:
    if dry_run and not report.interrupted:
        result = f"Dry run: would store {report.new:,} new codes in {set_id}."
    elif report.stored or report.interrupted:
        result = f"Stored {report.stored:,} new codes in {set_id}."
    else:
        result = f"Nothing new for {set_id}."
    others = {
        "Already in the set": report.already_present,
        "Of those, not as the file has them": report.differing,
        "Repeated rows": report.repeated,
        "Bad rows" if dry_run else f"Set aside in {rejects}": report.rejected,
    }
    summary = "\n  ".join([result + counts_note(others), *report.outcome])
    if not report.sample:
        return summary
    header = ("FROM", "CODE", "PIN", "STATE", "USES LEFT", "OWNER", "OWN EXPIRY")
    rows = [
        (s.place, s.code, s.pin, s.state, s.uses_left, s.user_id, end_cell(s.expires))
        for s in report.sample + report.last
    ]
    return f"{table(header, rows)}\n\n{summary}"


def export(
    set_id: SetId,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)] = None,
    format: SheetFormat | None = None,
    bom: Bom = False,
    state: list[CodeState] | None = None,
    since: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Write a set's codes as CSV, JSON Lines or xlsx.

    Args:
        output: The file to write; stdout by default.
        format: By default, what the file's name says, or CSV.
        state: Only codes in this state; may be repeated. By default, all but ready ones.
        since: Only codes issued from this date or time on, in the set's zone.
    """
    if output == Path("-"):
        output = None
    if output is None and format == "xlsx" and sys.stdout.isatty():
        raise InvalidRequest("xlsx cannot be shown on a terminal; add --output FILE")
    with common.open() as fairdraw:
        if not state and since is None:
            _note_ready_left_out(fairdraw.code_sets.get(set_id))
        if output is None:
            format = format or ("jsonl" if common.json else "csv")
            fairdraw.code_sets.export(
                set_id, sys.stdout.buffer, format=format, bom=bom, states=state, issued_since=since
            )
            sys.stdout.flush()
            return
        with stop_requested() as stop, progress_bar("Exporting, %", 100) as advance:
            shown = 0

            def on_progress(done: int, total: int) -> None:
                nonlocal shown
                if stop.is_set():
                    tell(f"Interrupted; {output} was not written.")
                    sys.exit(130)
                advance(100 * done // total - shown)
                shown = 100 * done // total

            count = fairdraw.code_sets.export(
                set_id,
                output,
                format=format,
                bom=bom,
                states=state,
                issued_since=since,
                on_progress=on_progress,
            )
    common.show({"exported": count, "output": str(output)}, f"Wrote {count:,} codes to {output}.")


def _note_ready_left_out(view: CodeSetView) -> None:
    if ready := view.counts["ready"]:
        tell(
            f"Leaving out {ready:,} ready codes, which no one has won or been issued; --state ready exports them."
        )


def image(code: str, /, *, output: Annotated[Path, Parameter(alias="-o")], kind: ImageKind = "qr") -> None:
    """Draw a code as a QR or Code 128 image. The code is not looked up.

    Args:
        output: A file whose name ends in .svg or .png.
        kind: The kind of symbol.
    """
    format = output.suffix.lower().removeprefix(".")
    if format not in MEDIA_TYPES:
        raise InvalidRequest(f"{output}: the name gives no format; end it in .svg or .png")
    content = draw_image(code, kind, format)
    with whole_file(output) as stream:
        stream.write(content)
