"""The `codes` commands that write files."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fairdraw.cli.code_sets import SetId, app
from fairdraw.cli.progress import progress_bar, stop_requested
from fairdraw.cli.terminal import DEFAULTS, Common, tell
from fairdraw.codes.images import MEDIA_TYPES, ImageKind, draw_image
from fairdraw.codes.rows import CodeState
from fairdraw.errors import InvalidRequest
from fairdraw.files.sheets import SheetFormat, whole_file


@app.command
def export(
    set_id: SetId,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)] = None,
    format: SheetFormat | None = None,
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
        if output is None:
            format = format or ("jsonl" if common.json else "csv")
            fairdraw.code_sets.export(
                set_id, sys.stdout.buffer, format=format, states=state, issued_since=since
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
                set_id, output, format=format, states=state, issued_since=since, on_progress=on_progress
            )
    common.show({"exported": count, "output": str(output)}, f"Wrote {count:,} codes to {output}.")


@app.command
def image(code: str, /, *, output: Annotated[Path, Parameter(alias="-o")], kind: ImageKind = "qr") -> None:
    """Draw a code as a QR or Code 128 image. The code is not looked up.

    Args:
        output: A file whose name ends in .svg or .png.
        kind: The kind of symbol.
    """
    format = next((each for each in MEDIA_TYPES if output.suffix.lower() == f".{each}"), None)
    if format is None:
        raise InvalidRequest(f"{output}: the name gives no format; end it in .svg or .png")
    content = draw_image(code, kind, format)
    with whole_file(output) as stream:
        stream.write(content)
