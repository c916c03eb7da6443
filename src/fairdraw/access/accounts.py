"""What a member of staff does for themselves: use a link, sign in, and change their name or password.

A hash takes tens of milliseconds, so none is made inside a transaction. The row is read again afterwards, under its
lock, in case the person was disabled or reset meanwhile.
"""

import hmac
import unicodedata
from functools import partial

from msgspec import Struct

from fairdraw.access import password_tries, sessions
from fairdraw.access.actions import Caller, record
from fairdraw.access.keys import NAME_LENGTH_MAX, digest
from fairdraw.access.passwords import check_password, decoy_hash, hash_password, is_password
from fairdraw.access.permissions import Principal
from fairdraw.access.staff import (
    Member,
    StaffRow,
    find_member,
    is_email,
    member_of,
    member_where,
    normal_email,
    principal_of,
    state_of,
    update_member,
)
from fairdraw.errors import InvalidRequest, Unauthenticated
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import staff
from fairdraw.values.addresses import Address

_WRONG = "that email or password is wrong; if you have forgotten yours, ask an admin for a new link"
_JOINERS = "\u200c\u200d"  # unseen, but part of Persian and Indic spelling


class SignedIn(Struct, frozen=True):
    principal: Principal
    token: str  # of the new session
    browser_mark: str | None = None  # shows at a later sign-in that the person has used this browser

    def __repr__(self) -> str:
        return f"SignedIn({self.principal.key_id!r})"


class Accounts:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def invited_by(self, link_token: str) -> Member:
        """The person whom a link is for. This does not spend it."""
        return self._storage.read(lambda tx: member_of(tx, _holder_of(link_token, tx), tx.now_ms()))

    def join(self, link_token: str, name: str, password: str) -> SignedIn:
        """Spend a link on a name and a password, and sign in."""
        email = self.invited_by(link_token).email
        name = _check_name(name)
        check_password(password, email)
        password_hash = hash_password(password)

        def work(tx: Tx) -> SignedIn:
            row = _holder_of(link_token, tx)
            record(tx, Caller(row.id), "staff.join", row.id)
            spent = {"link_digest": None, "link_expires_ms": None}
            return _open_session(tx, update_member(tx, row, name=name, password_hash=password_hash, **spent))

        return self._storage.write(work)

    def sign_in(self, email: str, password: str, address: Address | None, browser_mark: str = "") -> SignedIn:
        """Open a session. An unknown email gets the same work and the same answer as a wrong password."""
        email = normal_email(email)
        if not is_email(email):
            raise Unauthenticated(_WRONG)
        row = self._storage.read(partial(member_where, staff.c.email == email))
        password_hash = (row and row.password_hash) or decoy_hash()
        is_known = hmac.compare_digest(browser_mark.encode(), _browser_mark(password_hash).encode())
        if row and is_known:
            limits = password_tries.for_known_browser(row.id)
        else:
            limits = password_tries.for_stranger(email, address)
        if not self._try(password, password_hash, limits):
            raise Unauthenticated(_WRONG)
        return self._storage.write(lambda tx: _open_session(tx, _still_with(password_hash, tx)))

    def change_password(self, person_id: str, current: str, password: str, session_token: str) -> str:
        """Change a password, and end all sessions but this one. Returns the browser's new mark."""
        row = self._storage.read(lambda tx: find_member(tx, person_id))
        check_password(password, row.email)
        old_hash = row.password_hash or decoy_hash()
        if not self._try(current, old_hash, password_tries.for_session(person_id)):
            raise InvalidRequest("that is not your current password", field="current")
        new_hash = hash_password(password)

        def work(tx: Tx) -> None:
            update_member(tx, _still_with(old_hash, tx), password_hash=new_hash)
            sessions.end_sessions_of(person_id, tx, but=session_token)
            record(tx, Caller(person_id), "staff.change_password", person_id)

        self._storage.write(work)
        return _browser_mark(new_hash)

    def rename(self, person_id: str, name: str) -> None:
        name = _check_name(name)

        def work(tx: Tx) -> None:
            row = find_member(tx, person_id)
            if row.name != name:
                update_member(tx, row, name=name)
                record(tx, Caller(person_id), "staff.rename", person_id)

        self._storage.write(work)

    def _try(self, password: str, password_hash: str, limits: password_tries.Limits) -> bool:
        self._storage.write(partial(password_tries.count_try, limits))
        if not is_password(password, password_hash):
            return False
        self._storage.write(partial(password_tries.forgive_try, limits))
        return True


def _holder_of(link_token: str, tx: Tx) -> StaffRow:
    row = member_where(staff.c.link_digest == digest(link_token), tx)
    if row is None or state_of(row, tx.now_ms()) != "invited":
        raise Unauthenticated(
            "this link was used or replaced, or has expired; sign in if you have a password, "
            "or ask an admin for a new link"
        )
    return row


def _still_with(password_hash: str, tx: Tx) -> StaffRow:
    """Lock the person whose password was just checked. The salt makes a hash theirs alone."""
    row = member_where(staff.c.password_hash == password_hash, tx)
    if row is None:
        raise Unauthenticated(_WRONG)
    return row


def _open_session(tx: Tx, row: StaffRow) -> SignedIn:
    update_member(tx, row, signed_in_ms=tx.now_ms())
    return SignedIn(principal_of(row), sessions.open_session(row.id, tx), _browser_mark(row.password_hash))


def _browser_mark(password_hash: str) -> str:
    """It ends with the password. Without the hash's salt, it is no help in guessing that."""
    return hmac.new(password_hash.encode(), b"known browser", "sha256").hexdigest()


def _check_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    seen = "".join(each for each in name if each not in _JOINERS).strip()
    if not (seen and seen.isprintable() and len(name) <= NAME_LENGTH_MAX):
        raise InvalidRequest(f"give a name of 1 to {NAME_LENGTH_MAX} printable characters", field="name")
    return name
