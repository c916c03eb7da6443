"""The forms that a session has sent, and their answers, so that every server takes each form once.

An answer may hold a new key or a live code. So it is encrypted under the session's token, which only the browser has.
"""

import hmac
import zlib

import msgspec
from msgspec import Struct
from sqlalchemy import delete, select, update

from fairdraw.storage import BatchChange, Tx, pruning
from fairdraw.storage.tables import submissions
from fairdraw.values.encryption import decrypt, encrypt

KEPT_MS = 3_600_000
PER_SESSION_MAX = 100  # past this, the session's oldest is forgotten

_CLAIM = BatchChange(
    """INSERT INTO submissions (session, id, at_ms) SELECT r.session, r.id, r.at_ms FROM @ROWS WHERE true
       ON CONFLICT DO NOTHING""",
    session="blob",
    id="text",
    at_ms="int",
)


class Answer(Struct, frozen=True, array_like=True):
    status: int
    headers: dict[str, str]
    body: bytes
    seen_as: str = ""  # the role and the limit that its reader had


class Submission(Struct, frozen=True):
    """One sending of one form."""

    token: str  # the session's
    id: str

    @classmethod
    def of(cls, token: str, path: str, body: bytes) -> "Submission":
        """The body holds a random field of the form's page, so only a true repeat has the same id."""
        return cls(token, _derive(token, b"form " + path.encode(errors="replace") + b" " + body)[:16].hex())

    def __repr__(self) -> str:
        return f"Submission(id={self.id!r})"

    def claim(self, tx: Tx) -> bool:
        """Whether this is the first time that it is sent."""
        session = self._session
        if not _CLAIM(tx, [(session.hex(), self.id, tx.now_ms())]):
            return False
        others = select(submissions.c.id).filter_by(session=session).where(submissions.c.id != self.id)
        surplus = others.order_by(submissions.c.at_ms.desc()).offset(PER_SESSION_MAX - 1)
        tx.execute(delete(submissions).filter_by(session=session).where(submissions.c.id.in_(surplus)))
        return True

    def pack(self, answer: Answer) -> bytes:
        """Make an answer ready for `keep`, before the transaction, since a page may be large."""
        return encrypt(self._key, zlib.compress(msgspec.msgpack.encode(answer)), bound_to=self.id)

    def keep(self, packed: bytes, tx: Tx) -> None:
        tx.execute(update(submissions).filter_by(**self._row).values(answer=packed))

    def is_running(self, tx: Tx) -> bool:
        unanswered = select(submissions.c.id).filter_by(**self._row, answer=None)
        return tx.execute(unanswered).first() is not None

    def answer(self, tx: Tx) -> Answer | None:
        recent = submissions.c.at_ms > tx.now_ms() - KEPT_MS
        packed = tx.execute(select(submissions.c.answer).filter_by(**self._row).where(recent)).scalar()
        if packed is None:
            return None
        plain = zlib.decompress(decrypt(self._key, packed, bound_to=self.id))
        return msgspec.msgpack.decode(plain, type=Answer)

    @property
    def _session(self) -> bytes:
        return _derive(self.token, b"session")

    @property
    def _row(self) -> dict[str, bytes | str]:
        return {"session": self._session, "id": self.id}

    @property
    def _key(self) -> bytes:
        return _derive(self.token, b"answers")


def _derive(token: str, purpose: bytes) -> bytes:
    return hmac.digest(token.encode(errors="replace"), purpose, "sha256")


def prune(tx: Tx) -> bool:
    """Forget one chunk of old submissions, and say whether more may be left."""
    return pruning.prune_by_age(tx, submissions.c.at_ms, KEPT_MS)
