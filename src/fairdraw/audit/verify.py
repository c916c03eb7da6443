"""Replays an audit file, with nothing else at hand. A drawing's proof file goes on to `verify_drawing`."""

import codecs
import gzip
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Struct

from fairdraw.audit.verify_drawing import MARK, UNPACKING_ERRORS, VerifiedDrawing, cut_off, verify_drawing
from fairdraw.errors import AuditFailed, InvalidRequest
from fairdraw.rules.chain import RECEIPT_DIGITS, Footer, Header
from fairdraw.rules.chances import Player
from fairdraw.rules.entries import Logged, Mismatch
from fairdraw.rules.formats import FORMATS, newest_format
from fairdraw.rules.formats.log_format import ENTRY_BYTES_MAX
from fairdraw.rules.replay import Replay

LINE_BYTES_MAX = ENTRY_BYTES_MAX
HEADER_BYTES_MAX = 1_000
# White space is ignored, but gzip packs it a thousand to one. Each line of text earns a little more of it.
SPACE_BYTES_MAX = 65_536
SPACE_BYTES_A_LINE = 64
RUN_MAX = 1_000

_RECEIPT = slice(12, 12 + RECEIPT_DIGITS)
_ENTRY_LINE = re.compile(rb'\{"receipt":"[0-9a-f]{32}","entry":(\{.*\})\}')
_HEX = re.compile(r"[0-9a-f]{64}")


class AuditedDrawing(Struct, frozen=True):
    """A sealed drawing whose list, and picks if it has any, follow from the log."""

    id: str
    entrants: int
    tickets: int
    digest: str
    round: int
    sealed_late: bool
    drawn: bool


class Verified(Struct, frozen=True):
    campaign: str
    commitment: str
    head: str
    entries: int
    draws: int
    players: int
    found: str | None  # the entry with the receipt that was asked for
    drawings: list[AuditedDrawing] = []
    rehearsal: bool = False


class Observer:
    """Is told of each entry once it has been checked."""

    def entry(self, entry: Logged, replay: Replay) -> None: ...

    def draws(self, entries: Sequence[Logged], replay: Replay) -> None: ...


def verify_audit(
    path: str | os.PathLike[str],
    *,
    commitment: str | None = None,
    head: str | None = None,
    receipt: str | None = None,
    digest: str | None = None,
    observer: Observer | None = None,
) -> Verified | VerifiedDrawing:
    """Replay an audit file, or check a drawing's proof file. Raises AuditFailed, with the first line that is wrong.

    A whole file can be forged, so pass the commitment and a head, or a drawing's digest, from a source that you
    trust. A head read while the campaign ran proves the log up to there.
    """
    commitment = _digits("commitment", commitment, 64)
    head = _digits("head", head, 64)
    receipt = _digits("receipt", receipt, RECEIPT_DIGITS)
    digest = _digits("digest", digest, 64)
    try:
        with _open(path) as raw:
            file = cast(BufferedReader, gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            if not _is_proof(file):
                return _Verifier(head, receipt, digest, observer).run(_lines(file), commitment)
            if head or receipt:
                raise InvalidRequest(
                    "this is a drawing's proof file, which has no log; give its digest instead"
                )
            return verify_drawing(file, digest, commitment)
    except Mismatch as mismatch:
        raise AuditFailed(mismatch.seq + 1, f"(log entry {mismatch.seq}) {mismatch.problem}") from None
    except OSError as error:
        raise _unreadable(path, error) from None


def _is_proof(file: BufferedReader) -> bool:
    try:
        return MARK in file.peek(HEADER_BYTES_MAX)[: 2 * len(MARK)]
    except UNPACKING_ERRORS:
        raise cut_off(1) from None


def _open(path: str | os.PathLike[str]) -> BufferedReader:
    try:
        return Path(path).open("rb")
    except ValueError as error:  # a NUL in the path
        raise _unreadable(path, error) from None


def _unreadable(path: str | os.PathLike[str], error: Exception) -> InvalidRequest:
    cause = getattr(error, "strerror", None) or error
    return InvalidRequest(f"{os.fspath(path)}: cannot be read ({cause}); give the path of an audit file")


def _digits(name: str, text: str | None, count: int) -> str | None:
    if text is None:
        return None
    text = text.strip().lower()
    if not re.fullmatch(f"[0-9a-f]{{{count}}}", text):
        raise InvalidRequest(f"a {name} is {count} hexadecimal digits; copy it whole")
    return text


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    number = 0
    space_left = SPACE_BYTES_MAX
    try:
        while line := file.readline(LINE_BYTES_MAX + 1):
            number += 1
            if number == 1:
                line = _without_mark(line)
            text = line.strip()
            space_left -= len(line) - len(text)
            if text:
                space_left += SPACE_BYTES_A_LINE
            if space_left < 0:
                raise AuditFailed(number, "brings too much white space; use the file as it was exported")
            if len(line) > LINE_BYTES_MAX:
                raise AuditFailed(number, f"has more than {LINE_BYTES_MAX:,} bytes, which no entry has")
            yield number, text
    except UNPACKING_ERRORS:
        raise cut_off(number + 1) from None


def _without_mark(first_line: bytes) -> bytes:
    if first_line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise AuditFailed(1, "is in UTF-16; use the file as it was exported, or save it as UTF-8")
    return first_line.removeprefix(codecs.BOM_UTF8)


class _Verifier:
    def __init__(
        self, trusted_head: str | None, receipt: str | None, digest: str | None, observer: Observer | None
    ) -> None:
        self._digest = digest
        self._trusted_head = trusted_head
        self._head_seen = False
        self._receipt = receipt
        self._found: str | None = None
        self._observer = observer or Observer()
        self._players: dict[str, Player] = {}
        self._run: list[Logged] = []  # draws of one instant, chained but not yet decided

    def run(self, lines: Iterator[tuple[int, bytes]], commitment: str | None) -> Verified:
        header = _header(next(lines, (1, b""))[1])
        if commitment not in (None, header.commitment):
            raise AuditFailed(1, f"has the commitment {header.commitment}, not the one that you gave")
        self._header = header
        self._replay = Replay(header.campaign, bytes.fromhex(header.seed))
        try:
            number, last = self._follow(lines)
        finally:
            self._decide()  # an earlier fault comes first
        campaign = self._replay.campaign
        if last != msgspec.json.encode(Footer(campaign.log_length, campaign.log_head)):
            raise AuditFailed(number, _not_the_end(last, campaign.log_length))
        if campaign.status != "closed":
            raise AuditFailed(number, "ends the file, but the entry that closes the campaign is missing")
        for extra, line in lines:
            if line:
                raise AuditFailed(extra, "follows the end of the log")
        if self._trusted_head and not self._head_seen:
            raise AuditFailed(
                number, f"has the head {campaign.log_head}; the log never had the one that you gave"
            )
        if self._receipt and not self._found:
            raise AuditFailed(number, "ends the file, and no entry has the receipt that you gave")
        drawings = list(_audited(self._replay))
        if self._digest and self._digest not in (drawing.digest for drawing in drawings):
            raise AuditFailed(number, "ends the file, and no drawing has the digest that you gave")
        draws = campaign.draws.total + campaign.blocked_draws
        return Verified(
            campaign.id,
            header.commitment,
            campaign.log_head,
            campaign.log_length,
            draws,
            len(self._players),
            self._found,
            drawings,
            rehearsal=bool(self._replay.rules and self._replay.rules.rehearsal),
        )

    def _follow(self, lines: Iterator[tuple[int, bytes]]) -> tuple[int, bytes | None]:
        """Replay the entries, and return the first line that is not one, with its number."""
        replay = self._replay
        run = self._run
        number = 1
        for number, line in lines:
            if not (parts := _ENTRY_LINE.fullmatch(line)):
                return number, line
            try:
                body = parts[1].decode()
            except UnicodeDecodeError:
                raise AuditFailed(number, "was changed: it is not UTF-8") from None
            receipt = line[_RECEIPT].decode()
            entry = replay.read(body, receipt)
            if run and (entry.type != "draw" or entry.at != run[0].at or len(run) == RUN_MAX):
                self._decide()
            if entry.type == "draw":
                run.append(entry)
            else:
                if number == 2 and entry.type == "create":
                    self._check_header(entry)
                replay.apply(entry)
                self._observer.entry(entry, replay)
            if replay.campaign.log_head == self._trusted_head:
                self._head_seen = True
            if receipt == self._receipt:
                self._found = body
        return number + 1, None

    def _check_header(self, first: Logged) -> None:
        """Compare the header with the first entry. Only the entry has a receipt, so it is the one to trust."""
        header = self._header
        logged = (first.format, first.campaign, first.commitment)
        if logged != (header.fairdraw_audit, header.campaign, header.commitment):
            raise AuditFailed(1, "was changed: it names another format, campaign or seed than the log does")

    def _decide(self) -> None:
        entries = self._run[:]
        self._run.clear()
        if entries:
            for entry, result in zip(entries, self._replay.redraw(entries, self._players), strict=True):
                self._players[entry.player] = result.player
            self._observer.draws(entries, self._replay)


def _audited(replay: Replay) -> Iterator[AuditedDrawing]:
    for drawing in replay.drawings.by_id.values():
        if seal := drawing.seal:
            yield AuditedDrawing(
                id=drawing.id,
                entrants=seal.entrants,
                tickets=seal.tickets,
                digest=seal.digest,
                round=drawing.window.round,
                sealed_late=drawing.is_late,
                drawn=drawing.signature is not None,
            )


def _header(line: bytes) -> Header:
    named = re.match(rb'\{"fairdraw_audit":([0-9]{1,9}),', line)
    if named and int(named[1]) > newest_format().number:
        raise AuditFailed(1, f"is of format {int(named[1])}, so it needs a newer verifier; upgrade fairdraw")
    try:
        header = msgspec.json.decode(line[:HEADER_BYTES_MAX], type=Header)
    except (ValueError, RecursionError):
        raise AuditFailed(1, "is not the header of an audit file: it is missing or was changed") from None
    if (
        header.fairdraw_audit not in FORMATS
        or line != msgspec.json.encode(header)
        or not _HEX.fullmatch(header.seed)
    ):
        raise AuditFailed(1, "was changed or reformatted; use the file exactly as it was exported")
    if sha256(bytes.fromhex(header.seed)).hexdigest() != header.commitment:
        raise AuditFailed(1, "was changed: its seed does not match its commitment")
    return header


def _not_the_end(line: bytes | None, entries: int) -> str:
    if line is None:
        return f"is missing: the file is cut off after log entry {entries}"
    if line.startswith(b'{"entries":') and line.endswith(b"}"):
        return (
            f"does not match the {entries} entries before it: one is missing here, or this line was changed"
        )
    return "was changed or cut off: it is neither an entry nor the end of the log"
