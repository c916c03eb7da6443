"""The file of rows that were set aside. Once mended, it can be imported."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from fairdraw.codes.importing.columns import FIELDS
from fairdraw.codes.importing.records import Record
from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.cells import FORMULA_STARTS


def write_rejects(path: Path, records: Iterable[Record], faults: Iterable[tuple[int, str, str]]) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise InvalidRequest(
            f"cannot create {path}: {error.strerror}", Remedy(cli="give --rejects a new file")
        ) from None
    numbered = enumerate(records)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            # All quoted, so that a spreadsheet that splits at semicolons finds no formula either.
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow((*FIELDS, "place", "fault", "original"))
            for n, place, fault in faults:
                record = next((record for at, record in numbered if at == n), None)
                if record is None or record.place != place:
                    raise InvalidRequest("changed while it was being read; run the import again")
                cells = [*(record.values.get(f, "") for f in FIELDS), place, fault, " | ".join(record.cells)]
                writer.writerow("'" * cell.startswith(FORMULA_STARTS) + cell for cell in cells)
    except BaseException:
        path.unlink()
        raise
