"""Writes everything that is held about one player, as one JSON object with a list for each kind of record."""

import os
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import msgspec

from fairdraw.access.actions import Caller, record_alone
from fairdraw.access.permissions import without_codes
from fairdraw.campaigns.seeds import Seeds
from fairdraw.files.sheets import Output, whole_file
from fairdraw.players.holdings import KINDS, Holdings
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.values.fields import check_label
from fairdraw.values.times import from_ms

_encode = msgspec.json.encode


def export_player(
    databases: Databases,
    user_id: str,
    output: Output,
    caller: Caller,
    seeds: Seeds | None,
    *,
    with_codes: bool,
) -> dict[str, int]:
    """Return how many records of each kind there are. Without `seeds`, claims' answers are left out."""
    check_label("user_id", user_id)
    storages = databases.complete()
    record_alone(databases.home, caller, "player.export", "")
    found = [Holdings(storage, user_id, caller, seeds) for storage in storages]
    exported = from_ms(databases.home.read(Tx.now_ms))

    def write(stream: IO[bytes]) -> dict[str, int]:
        stream.write(b'{\n"user_id": %b,\n"exported": %b' % (_encode(user_id), _encode(exported)))
        counts = _write_lists(stream, found, with_codes)
        stream.write(b"\n}\n")
        return counts

    if not isinstance(output, str | os.PathLike):
        return write(output)
    with whole_file(Path(output)) as stream:
        return write(stream)


def _write_lists(stream: IO[bytes], found: Sequence[Holdings], with_codes: bool) -> dict[str, int]:
    counts = {}
    for name, kinds in groupby(KINDS, key=lambda kind: kind.name):
        records = (record for kind in kinds for holdings in found for record in holdings.all(kind))
        stream.write(b",\n%b: " % _encode(name))
        counts[name] = _write_list(stream, records if with_codes else map(without_codes, records))
    return counts


def _write_list(stream: IO[bytes], records: Iterable[Any]) -> int:
    """One record a line, so that a person can read it too."""
    count = 0
    stream.write(b"[")
    for record in records:
        stream.write(b",\n  " if count else b"\n  ")
        stream.write(_encode(record))
        count += 1
    stream.write(b"\n]" if count else b"]")
    return count
