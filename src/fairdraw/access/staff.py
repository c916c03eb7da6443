"""Staff: people who sign in as themselves. This is what an admin does to them; `accounts` has what they do."""

import builtins
import re
import secrets
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Row, func, insert, select, update

from fairdraw.access import sessions
from fairdraw.access.actions import LOCAL, Caller, record
from fairdraw.access.keys import digest
from fairdraw.access.limits import limit_warnings, refuse_false_rehearsals, stored_limit
from fairdraw.access.permissions import Principal, Role, check_limit, key_roles_with
from fairdraw.errors import Forbidden, InvalidRequest, LimitReached, NotFound, Remedy
from fairdraw.storage import Storage, Tx, pruning
from fairdraw.storage.tables import staff
from fairdraw.values.text import shown
from fairdraw.values.times import from_ms, moment_or_none

STAFF_MAX = 1_000  # who are not disabled
EMAIL_LENGTH_MAX = 254
LINK_LIFE_MS = 3 * 86_400_000
LINK_PAGE = "/console/join"
STAFF_ROLES = key_roles_with("pages.sign_in")

_ID_PREFIX = "s"
_EMAIL = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:]+")

MemberState = Literal["invited", "link_expired", "active", "disabled"]
StaffRow = Row[*tuple[Any, ...]]


class Member(Struct, frozen=True):
    id: str
    email: str
    name: str  # empty until they use their first link
    role: Role
    campaigns: tuple[str, ...] | None
    state: MemberState
    created: datetime
    link_expires: datetime | None
    signed_in: datetime | None  # the last time
    disabled: datetime | None
    warnings: tuple[str, ...]  # of campaigns in their limit that do not exist


class Invitation(Member, frozen=True):
    """A member with their new link, which is shown this once."""

    # A path, to put after the server's address. Its token follows a #, which browsers send to no server.
    link: str

    def __repr__(self) -> str:
        return f"Invitation(id={self.id!r}, role={self.role!r})"


class Staff:
    """Invites, lists, changes and disables staff, who are kept in the home database. `who` is an email or an id."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def invite(
        self,
        email: str,
        role: Role,
        *,
        campaigns: Sequence[str] | None = None,
        only_new: bool = False,
        caller: Caller = LOCAL,
    ) -> Invitation:
        """Make a link for a person. One who is on the staff already gets this role and limit, and is `reset`."""
        email = _check_email(email)
        access = _check_access(role, campaigns)

        def work(tx: Tx) -> Invitation:
            row = tx.execute(select(staff).filter_by(email=email).with_for_update()).first()
            if row is None:
                row = _add(tx, email, access)
                record(tx, caller, "staff.invite", row.id, _described(row))
                return _with_new_link(tx, row)
            if only_new:
                raise InvalidRequest(
                    "that email is on the staff already; open their page for a new link", field="email"
                )
            return _reset(tx, _change(tx, row, access, caller), caller)

        return self._storage.write(work)

    def reset(self, who: str, *, caller: Caller = LOCAL) -> Invitation:
        """Make a new link. The password, the sessions and any earlier link end now. It also undoes `disable`."""
        return self._storage.write(lambda tx: _reset(tx, find_member(tx, who), caller))

    def change(
        self, who: str, role: Role, *, campaigns: Sequence[str] | None = None, caller: Caller = LOCAL
    ) -> Member:
        """Set a person's role and limit, which hold from their next request."""
        access = _check_access(role, campaigns)

        def work(tx: Tx) -> Member:
            return member_of(tx, _change(tx, find_member(tx, who), access, caller), tx.now_ms())

        return self._storage.write(work)

    def disable(self, who: str, *, caller: Caller = LOCAL) -> Member:
        """End a person's sessions, password and link. Their name stays on what they did."""

        def work(tx: Tx) -> Member:
            row = find_member(tx, who)
            _refuse_own(row, caller, "you cannot disable yourself; ask another admin")
            if row.disabled_ms is None:
                sessions.end_sessions_of(row.id, tx)
                no_way_in = {"password_hash": None, "link_digest": None, "link_expires_ms": None}
                row = update_member(tx, row, disabled_ms=tx.now_ms(), **no_way_in)
                record(tx, caller, "staff.disable", row.id)
            return member_of(tx, row, tx.now_ms())

        return self._storage.write(work)

    def get(self, who: str) -> Member:
        return self._storage.read(lambda tx: member_of(tx, find_member(tx, who), tx.now_ms()))

    def list(self) -> builtins.list[Member]:
        """Everyone, by email."""

        def work(tx: Tx) -> builtins.list[Member]:
            now_ms = tx.now_ms()
            rows = tx.execute(select(staff).order_by(staff.c.email)).all()
            return [member_of(tx, row, now_ms) for row in rows]

        return self._storage.read(work)

    def principal(self, person_id: str) -> Principal | None:
        """What a session's person may do now, unless they are disabled."""
        row = self._storage.read(partial(member_where, staff.c.id == person_id))
        return None if row is None else principal_of(row)


def is_person(key_id: str) -> bool:
    """Whether a principal's id is a person's, and not a key's."""
    return key_id.startswith(_ID_PREFIX)


def normal_email(email: str) -> str:
    """An email as it is stored: in lower case, and without the spaces and unseen marks of pasted text."""
    plain = unicodedata.normalize("NFKC", email)
    return "".join(each for each in plain if unicodedata.category(each) != "Cf").strip().lower()


def is_email(normal: str) -> bool:
    return len(normal) <= EMAIL_LENGTH_MAX and normal.isprintable() and bool(_EMAIL.fullmatch(normal))


def find_member(tx: Tx, who: str) -> StaffRow:
    """Read a person by email or id. A write also locks their row."""
    wanted = normal_email(who)
    query = select(staff).where((staff.c.email == wanted) | (staff.c.id == wanted))
    if tx.is_write:
        query = query.with_for_update()
    row = tx.execute(query).first() if wanted.isprintable() else None
    if row is None:
        raise NotFound(
            "nobody on the staff has that email or id",
            Remedy(
                cli="`fairdraw staff list` shows them",
                api="GET /v1/staff lists them",
                console="the Staff page lists them",
            ),
        )
    return row


def member_where(condition: ColumnElement[bool], tx: Tx) -> StaffRow | None:
    """Read the person who meets a condition, unless they are disabled. A write also locks their row."""
    query = select(staff).where(condition, staff.c.disabled_ms.is_(None))
    return tx.execute(query.with_for_update() if tx.is_write else query).first()


def update_member(tx: Tx, row: StaffRow, **values: object) -> StaffRow:
    return tx.execute(update(staff).filter_by(id=row.id).values(values).returning(staff)).one()


def member_of(tx: Tx, row: StaffRow, now_ms: int) -> Member:
    limit = stored_limit(row.campaigns)
    return Member(
        id=row.id,
        email=row.email,
        name=row.name,
        role=row.role,
        campaigns=limit,
        state=state_of(row, now_ms),
        created=from_ms(row.created_ms),
        link_expires=moment_or_none(row.link_expires_ms),
        signed_in=moment_or_none(row.signed_in_ms),
        disabled=moment_or_none(row.disabled_ms),
        warnings=limit_warnings(tx, row.email, limit) if row.disabled_ms is None else (),
    )


def principal_of(row: StaffRow) -> Principal:
    return Principal(row.id, row.role, campaigns=stored_limit(row.campaigns), name=row.name)


def state_of(row: StaffRow, now_ms: int) -> MemberState:
    if row.disabled_ms is not None:
        return "disabled"
    if row.password_hash is not None:
        return "active"
    # A link with more than its life left was made under a clock that was ahead.
    if now_ms < row.link_expires_ms <= now_ms + LINK_LIFE_MS + pruning.SLACK_MS:
        return "invited"
    return "link_expired"


class _Access(Struct, frozen=True):
    """A role and a limit, as their columns hold them."""

    role: Role
    campaigns: str | None


def _check_access(role: Role, campaigns: Sequence[str] | None) -> _Access:
    if role not in STAFF_ROLES:
        raise InvalidRequest(
            f"a person cannot have the role {shown(role)}; use one of {', '.join(STAFF_ROLES)}", field="role"
        )
    limit = check_limit(role, campaigns)
    return _Access(role, None if limit is None else " ".join(limit))


def _check_email(email: str) -> str:
    normal = normal_email(email)
    if not is_email(normal):
        raise InvalidRequest(
            f"that is not one email address of up to {EMAIL_LENGTH_MAX} characters; write it like ann@example.com",
            field="email",
        )
    return normal


def _add(tx: Tx, email: str, access: _Access) -> StaffRow:
    _refuse_if_full(tx)
    refuse_false_rehearsals(tx, stored_limit(access.campaigns))
    person_id = _ID_PREFIX + secrets.token_hex(5)
    new = insert(staff).values(id=person_id, email=email, name="", created_ms=tx.now_ms(), **asdict(access))
    return tx.execute(new.returning(staff)).one()


def _change(tx: Tx, row: StaffRow, access: _Access, caller: Caller) -> StaffRow:
    if access == _Access(row.role, row.campaigns):
        return row
    _refuse_own(row, caller, "you cannot change your own role; ask another admin")
    refuse_false_rehearsals(tx, stored_limit(access.campaigns))
    changed = update_member(tx, row, **asdict(access))
    record(tx, caller, "staff.change", row.id, f"from {_described(row)} to {_described(changed)}")
    return changed


def _reset(tx: Tx, row: StaffRow, caller: Caller) -> Invitation:
    _refuse_own(row, caller, "a new link would sign you out; change your password on your own page instead")
    if row.disabled_ms is None:
        record(tx, caller, "staff.reset", row.id)
    else:
        _refuse_if_full(tx)
        record(tx, caller, "staff.enable", row.id)
    sessions.end_sessions_of(row.id, tx)
    return _with_new_link(tx, row)


def _with_new_link(tx: Tx, row: StaffRow) -> Invitation:
    token = secrets.token_hex(32)
    now_ms = tx.now_ms()
    link = {"link_digest": digest(token), "link_expires_ms": now_ms + LINK_LIFE_MS}
    row = update_member(tx, row, password_hash=None, disabled_ms=None, **link)
    return Invitation(**asdict(member_of(tx, row, now_ms)), link=f"{LINK_PAGE}#token={token}")


def _refuse_own(row: StaffRow, caller: Caller, refusal: str) -> None:
    """So that the last admin cannot lock the whole team out by a slip."""
    if row.id == caller.key_id:
        raise Forbidden(refusal)


def _refuse_if_full(tx: Tx) -> None:
    if tx.number(select(func.count()).where(staff.c.disabled_ms.is_(None))) >= STAFF_MAX:
        raise LimitReached(f"there are already {STAFF_MAX:,} people on the staff; disable someone first")


def _described(row: StaffRow) -> str:
    return f"{row.role} ({', '.join(stored_limit(row.campaigns) or ['all campaigns'])})"
