"""The `codes import` command."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from fairdraw.cli import code_export, codes  # noqa: F401
from fairdraw.cli.code_sets import SetId, app, guessing_note
from fairdraw.cli.progress import progress_bar, stop_requested
from fairdraw.cli.terminal import DEFAULTS, Common, tell
from fairdraw.codes.importing.options import Phase, Report
from fairdraw.errors import FairdrawError
from fairdraw.files.dates import DateOrder


class _Bars(ExitStack):
    """One progress bar for each phase in turn."""

    def __init__(self) -> None:
        super().__init__()
        self.done: Counter[Phase] = Counter()
        self._advance: Callable[[int], None] = lambda _: None

    def advance(self, phase: Phase, rows: int, total: int | None) -> None:
        if phase not in self.done:
            self.close()
            self._advance = self.enter_context(progress_bar(phase.capitalize(), total))
        self.done[phase] += rows
        self._advance(rows)


@app.command(name="import")
def import_codes(
    set_id: SetId,
    file: Path,
    /,
    *,
    issued: bool = False,
    dry_run: bool = False,
    rejects: Path | None = None,
    column: str | None = None,
    no_header: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    date_order: DateOrder | None = None,
    pad_zeros: bool = False,
    mixed_lengths: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Add the codes of a file to a set. The whole file is checked first.

    Args:
        file: Text, CSV, JSON Lines or xlsx.
        issued: Make the codes live at once; otherwise they are ready. A state column overrides this.
        dry_run: Check and report, but write nothing.
        rejects: Write bad rows to this new file, and store the rest.
        column: The heading of the codes' column, or its number from 1.
        no_header: The first row is already a code.
        encoding: Such as cp1252 or gb18030; Unicode needs none.
        separator: One character, tab or none; detected by default.
        date_order: Whether the day or the month comes first in 03/07/2027.
        pad_zeros: Put back leading zeros that a spreadsheet dropped.
        mixed_lengths: Take codes whose length is not the set's.
    """
    bars = _Bars()
    with common.open() as fairdraw:
        try:
            with stop_requested() as stop, bars:
                report = fairdraw.code_sets.import_file(
                    set_id,
                    file,
                    issued=issued,
                    dry_run=dry_run,
                    rejects=rejects,
                    column=column,
                    no_header=no_header,
                    encoding=encoding,
                    separator=separator,
                    date_order=date_order,
                    pad_zeros=pad_zeros,
                    mixed_lengths=mixed_lengths,
                    progress=bars.advance,
                    stop=stop,
                )
            view = fairdraw.code_sets.get(set_id)
        except FairdrawError:
            if stored := bars.done["storing"]:
                tell(f"Stopped after storing {stored:,} codes; the same command adds the rest.")
            raise
    for message in (*report.notices, *report.faults):
        tell(f"{file}: {message}")
    note = guessing_note(view) if report.stored else ""
    common.show({"import": report, "code_set": view}, _summary(report, set_id, dry_run, rejects) + note)
    if report.interrupted:
        tell("Interrupted. Run the same command again to finish.")
        sys.exit(130)


def _summary(report: Report, set_id: str, dry_run: bool, rejects: Path | None) -> str:
    if dry_run and not report.interrupted:
        result = f"Dry run: would store {report.new:,} new codes in {set_id}."
    elif report.stored or report.interrupted:
        result = f"Stored {report.stored:,} new codes in {set_id}."
    else:
        result = f"Nothing new for {set_id}."
    others = {
        "Already in the set": report.already_present,
        "Repeated rows": report.repeated,
        "Bad rows" if dry_run else f"Set aside in {rejects}": report.rejected,
    }
    return result + "".join(f" {label}: {count:,}." for label, count in others.items() if count)
