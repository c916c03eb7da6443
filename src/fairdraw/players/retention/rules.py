"""For each kind of row: how its age is counted, when it is still needed, and which declarations blank it.

A rule's rows belong to owners, such as campaigns, and are in the order of one number. It judges a few hundred at a
time, into a `Findings`. `sweep.py` chooses the rows and carries out the findings.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from msgspec import Struct
from sqlalchemy import Table, func, select

from fairdraw.access.personal import ACTIONS
from fairdraw.campaigns.records import load_campaign
from fairdraw.codes.personal import CODES, USES
from fairdraw.codes.rows import Code, Use, find_codes, find_uses
from fairdraw.codes.sets import CodeSet, State, load_sets, sets_by_number
from fairdraw.drawings.personal import ENTRANTS, PICKS
from fairdraw.drawings.records import load_drawings
from fairdraw.draws.personal import DRAWS, GRANTS
from fairdraw.errors import UnreadableCampaign
from fairdraw.storage import Tx
from fairdraw.storage.personal import PersonalColumns, RowKey
from fairdraw.storage.tables import (
    POSITION_BITS,
    POSITION_MASK,
    actions,
    campaigns,
    claims,
    code_sets,
    codes,
    drawings,
    draws,
    entrants,
    grants,
    picks,
    row_id,
    uses,
)
from fairdraw.storage.win_rows import WinRow, load_wins
from fairdraw.wins.owed import drawings_that_may_pass_on, undelivered
from fairdraw.wins.personal import CLAIMS, STATES

STEP_ROWS = 200
# A code with more uses than this, such as a shared word, has them swept apart from it.
USES_WITH_CODE_MAX = 10

END = 2**56  # past every row's place
_DIGEST_PLACE_BYTES = 7
_N_MAX = 2**31 - 1


class Owner(Struct, frozen=True):
    name: str  # unique for good, though a deleted rehearsal's set may come again with its number
    number: int
    id: str  # of the campaign or the set, for its lock
    drawing: str = ""
    needed_from_ms: int = END  # its rows from then on are tickets in a drawing that is yet to be drawn


class Findings:
    """What one step found. Rows are named by their place among their owner's."""

    def __init__(self, owner: Owner, cutoff_ms: int, now_ms: int) -> None:
        self._due_ms = min(cutoff_ms, owner.needed_from_ms - 1)
        self._cutoff_ms = cutoff_ms
        self.now_ms = now_ms
        self.removals: list[tuple[PersonalColumns, RowKey]] = []
        self.waiting: dict[int, int] = {}  # by place: the time from which its period runs
        self.needed = 0  # old enough, but kept
        self.busy_codes: list[Owner] = []

    def is_due(self, place: int, changed_ms: int, *, needed: bool = False) -> bool:
        """Whether a row's personal data is to go now. If not, it is noted to be looked at again."""
        if changed_ms > self._due_ms:
            self.wait(place, min(changed_ms, self.now_ms))
            return False
        if needed:
            self.needed += 1
            self.wait(place, self._cutoff_ms)
        return not needed

    def wait(self, place: int, since_ms: int) -> None:
        self.waiting[place] = min(since_ms, self.waiting.get(place, END))

    def may_change(self, place: int) -> None:
        """Note a row that may gain personal data, which cannot be old until a period from now."""
        self.wait(place, self.now_ms)

    def remove(self, declared: PersonalColumns, *key: Any) -> None:
        self.removals.append((declared, key))


class Rule:
    kind: ClassVar[str]
    of_winners: ClassVar[bool] = False

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        """`known` are the names of those that have spans."""
        raise NotImplementedError

    def lock(self, tx: Tx, owner: Owner) -> None:
        """Take the lock under which its rows change."""

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        """Judge up to `STEP_ROWS` rows from `first` to `last`, and return their places in order."""
        raise NotImplementedError


def _owned(table: Table, owner: Owner, first: int, last: int, *columns: Any) -> Any:
    """A step's rows, of a table whose ids are those of `row_id`."""
    ids = table.c.id.between(row_id(owner.number, first), row_id(owner.number, min(last, POSITION_MASK)))
    return select(table.c.id, *columns).where(ids).order_by(table.c.id).limit(STEP_ROWS)


def _places(rows: Sequence[Any]) -> list[int]:
    return [row.id & POSITION_MASK for row in rows]


class _OfCampaigns(Rule):
    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        found = tx.execute(select(campaigns.c.number, campaigns.c.id, campaigns.c.commitment))
        return [Owner(f"{row.number}:{row.commitment[:8].hex()}", row.number, row.id) for row in found]

    def lock(self, tx: Tx, owner: Owner) -> None:
        load_campaign(tx, owner.id, lock=True)


class _OfDraws(_OfCampaigns):
    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        """A drawing finds its winners' ids on their tickets."""
        undrawn = set(tx.column(select(drawings.c.campaign).where(drawings.c.signature.is_(None))))
        found = []
        for owner in super().owners(tx, known):
            if owner.number not in undrawn:
                found.append(owner)
                continue
            with suppress(UnreadableCampaign):  # it is a newer version's to judge
                stored = load_drawings(tx, load_campaign(tx, owner.id, lock=False))
                opens_ms = min(each.window.opens_ms for each in stored if each.state != "drawn")
                found.append(Owner(owner.name, owner.number, owner.id, needed_from_ms=opens_ms))
        return found


class Tickets(_OfDraws):
    """Lost draws that entered a drawing. No other loss has a `user_id`."""

    kind = "tickets"

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        rows = tx.execute(
            _owned(draws, owner, first, last, draws.c.at_ms, draws.c.prize, draws.c.user_id)
        ).all()
        for row in rows:
            if row.prize is None and row.user_id and findings.is_due(row.id & POSITION_MASK, row.at_ms):
                findings.remove(DRAWS, row.id)
        return _places(rows)

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        with_drawings = set(tx.column(select(drawings.c.campaign)))
        return [owner for owner in super().owners(tx, known) if owner.number in with_drawings]


def _judge_wins(tx: Tx, wins: Sequence[WinRow], declared: PersonalColumns, findings: Findings) -> None:
    owed = undelivered(tx, wins)
    with_answers = select(claims.c.id).where(claims.c.id.in_(win.id for win in wins), CLAIMS.is_filled)
    answered = set(tx.column(with_answers))
    for win in wins:
        held = [
            (declared, win.user_id is not None),
            (STATES, win.note is not None or win.reason is not None),
            (CLAIMS, win.id in answered),
        ]
        filled = [each for each, is_filled in held if is_filled]
        changed_ms = max(win.at_ms, win.answered_ms or 0, win.fulfilled_ms or 0, win.taken_back_ms or 0)
        if filled and findings.is_due(win.id & POSITION_MASK, changed_ms, needed=win.id in owed):
            for each in filled:
                findings.remove(each, win.id)


class InstantWins(_OfDraws):
    kind = "wins"
    of_winners = True

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        rows = tx.execute(_owned(draws, owner, first, last).where(draws.c.prize.is_not(None))).all()
        _judge_wins(tx, load_wins(tx, [row.id for row in rows]), DRAWS, findings)
        return _places(rows)


class DrawingWins(_OfCampaigns):
    kind = "drawing_wins"
    of_winners = True

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        rows = tx.execute(_owned(picks, owner, first, last, picks.c.prize, picks.c.user_id)).all()
        _judge_wins(tx, load_wins(tx, [row.id for row in rows]), PICKS, findings)
        for row in rows:
            if row.prize is None and row.user_id:
                findings.may_change(row.id & POSITION_MASK)  # a prize may pass to this reserve
        return _places(rows)


class Reserves(_OfCampaigns):
    kind = "reserves"

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        query = _owned(picks, owner, first, last, picks.c.drawing, picks.c.prize, picks.c.user_id)
        rows = tx.execute(query).all()
        if reserves := [row for row in rows if row.prize is None and row.user_id]:
            drawn = tx.execute(select(drawings.c.id, drawings.c.drawn_ms).filter_by(campaign=owner.number))
            drawn_ms = {row.id: row.drawn_ms for row in drawn}
            awaited = drawings_that_may_pass_on(tx, owner.number)
            for row in reserves:
                if findings.is_due(
                    row.id & POSITION_MASK, drawn_ms[row.drawing], needed=row.drawing in awaited
                ):
                    findings.remove(PICKS, row.id)
        return _places(rows)


class Entrants(_OfCampaigns):
    """Imported entries, which have no time of their own. A row's place is the start of its digest."""

    kind = "entrants"

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        by_number = {owner.number: owner for owner in super().owners(tx, known)}
        drawn = select(drawings.c.campaign, drawings.c.id).where(drawings.c.signature.is_not(None))
        return [
            Owner(f"{by_number[number].name}:{drawing}", number, by_number[number].id, drawing)
            for number, drawing in tx.execute(drawn)
        ]

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        if first >= END:
            return []
        query = select(entrants.c.digest, entrants.c.user_id).filter_by(
            campaign=owner.number, drawing=owner.drawing
        )
        query = query.where(entrants.c.digest >= first.to_bytes(_DIGEST_PLACE_BYTES))
        if last + 1 < END:
            query = query.where(entrants.c.digest < (last + 1).to_bytes(_DIGEST_PLACE_BYTES))
        closed_ms = tx.number(select(drawings.c.closes_ms).filter_by(campaign=owner.number, id=owner.drawing))
        places = []
        for digest, user_id in tx.execute(query.order_by(entrants.c.digest).limit(STEP_ROWS)):
            places.append(int.from_bytes(digest[:_DIGEST_PLACE_BYTES]))
            if user_id and findings.is_due(places[-1], closed_ms):
                findings.remove(ENTRANTS, owner.drawing, owner.number, digest)
        return places


class Grants(_OfCampaigns):
    """A refund finds its grant by a digest, so no reference is needed."""

    kind = "grants"

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        query = _owned(grants, owner, first, last, grants.c.reference, grants.c.at_ms, grants.c.revoked_ms)
        rows = tx.execute(query).all()
        for row in rows:
            if row.reference and findings.is_due(row.id & POSITION_MASK, max(row.at_ms, row.revoked_ms or 0)):
                findings.remove(GRANTS, row.id)
        return _places(rows)


def _changed_ms(use: Use) -> int:
    """A hold counts from its end, so one in force is never old."""
    if use.status == "held":
        return use.until_ms or 0
    return max(use.redeemed_ms or 0, use.undone_ms or 0)


def _judge_use(use: Use, place: int, findings: Findings, *, names_owner: bool) -> None:
    """`check` holds each use of an `owner_only` code to its owner, for as long as the code names one."""
    is_filled = use.user_id is not None or use.reference is not None
    if is_filled and findings.is_due(place, _changed_ms(use), needed=names_owner):
        findings.remove(USES, use.code, use.n)


def _is_needed(code: Code, code_set: CodeSet, now_ms: int) -> bool:
    """Whether a till or a gate may yet go by what the code says of its holder. None sees a partner's code."""
    state = code.state_at(code_set, 0, now_ms)
    if state == "ready":
        return True
    says_more = code_set.owner_only or code.reference or code.metadata
    return state == "issued" and code_set.source != "partner" and bool(says_more)


class Codes(Rule):
    """Codes that were not won, each with its uses."""

    kind = "codes"

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        found = tx.execute(select(code_sets.c.number, code_sets.c.id, code_sets.c.created_ms))
        return [Owner(f"{row.number}:{row.created_ms}", row.number, row.id) for row in found]

    def lock(self, tx: Tx, owner: Owner) -> None:
        load_sets(tx, [owner.id], lock=True)

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        rows = tx.execute(_owned(codes, owner, first, last)).all()
        if not rows:
            return []
        code_set = sets_by_number(tx, [owner.number])[owner.number]
        created_ms = tx.number(select(code_sets.c.created_ms).filter_by(number=owner.number))
        ours = []
        for code in find_codes(tx, [(row.id, None) for row in rows]):
            if code.state is State.READY and code_set.voided_ms is None:
                findings.may_change(code.id & POSITION_MASK)  # it is yet to be won or issued
            elif (code.draw is not None) == self.of_winners:
                ours.append(code)
        uses_of = _latest_uses(tx, ours)
        for code in ours:
            self._judge_code(code, code_set, uses_of[code.id], created_ms, findings)
        return _places(rows)

    def _judge_code(
        self, code: Code, code_set: CodeSet, latest: Sequence[Use], created_ms: int, findings: Findings
    ) -> None:
        place = code.id & POSITION_MASK
        if code.state is State.ISSUED and code_set.voided_ms is None:
            findings.may_change(place)  # it may be used, even if it has expired: its set's dates can move
        keeps_owner = False
        if code.user_id or code.reference or code.metadata:
            changed_ms = max(code.issued_ms or created_ms, code.voided_ms or 0, *map(_changed_ms, latest))
            if findings.is_due(place, changed_ms, needed=_is_needed(code, code_set, findings.now_ms)):
                findings.remove(CODES, code.id)
            else:
                keeps_owner = code.user_id is not None
        if (code.last_use or 0) > USES_WITH_CODE_MAX:
            findings.busy_codes.append(_busy_code(code.id, created_ms, code_set.id))
            return
        for use in latest:
            _judge_use(use, place, findings, names_owner=keeps_owner and bool(code_set.owner_only))


def _latest_uses(tx: Tx, found: Sequence[Code]) -> dict[int, list[Use]]:
    wanted = [(code.id, n) for code in found for n in _latest_numbers(code)]
    by_code = defaultdict(list)
    for use in find_uses(tx, wanted):
        by_code[use.code].append(use)
    return by_code


def _latest_numbers(code: Code) -> range:
    return range(1, (code.last_use or 0) + 1)[-USES_WITH_CODE_MAX:]


def _busy_code(row: int, set_created_ms: int, set_id: str) -> Owner:
    return Owner(f"{row}:{set_created_ms}", row, set_id)


class WonCodes(Codes):
    """A prize's code and its uses are part of the winner's record."""

    kind = "won_codes"
    of_winners = True


class Uses(Codes):
    """The uses of a busy code. `Codes` finds these owners."""

    kind = "codes.uses"

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        sets = {
            row.number: row
            for row in tx.execute(select(code_sets.c.number, code_sets.c.id, code_sets.c.created_ms))
        }
        rows = [int(name.partition(":")[0]) for name in known]
        return [
            _busy_code(row, code_set.created_ms, code_set.id)
            for row in rows
            if (code_set := sets.get(row >> POSITION_BITS))
        ]

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        query = select(uses).where(uses.c.code == owner.number, uses.c.n.between(first, min(last, _N_MAX)))
        found = [Use(**row) for row in tx.execute(query.order_by(uses.c.n).limit(STEP_ROWS)).mappings()]
        is_owner_only = tx.number(select(code_sets.c.owner_only).filter_by(id=owner.id))
        has_owner = tx.number(select(func.count(codes.c.user_id)).filter_by(id=owner.number))
        for use in found:
            _judge_use(use, use.n, findings, names_owner=bool(is_owner_only and has_owner))
        return [use.n for use in found]


class WonUses(Uses):
    kind = "won_codes.uses"
    of_winners = True


class Actions(Rule):
    """The blocking and unblocking of an account. A standing block needs only its own row."""

    kind = "actions"

    def owners(self, tx: Tx, known: Sequence[str]) -> list[Owner]:
        return [Owner("", 0, "")]

    def judge(self, tx: Tx, owner: Owner, first: int, last: int, findings: Findings) -> list[int]:
        query = select(actions.c.id, actions.c.at_ms, actions.c.target).where(
            actions.c.id.between(first, last)
        )
        rows = tx.execute(query.order_by(actions.c.id).limit(STEP_ROWS)).all()
        blank = ACTIONS.blanks["target"] or ""
        for row in rows:
            # Every recent row waits, since PostgreSQL may yet commit one with a lower id.
            if findings.is_due(row.id, row.at_ms) and row.target.startswith(blank) and row.target != blank:
                findings.remove(ACTIONS, row.id)
        return [row.id for row in rows]


# A code's rule comes before that of its uses.
RULES = (
    Tickets(),
    InstantWins(),
    DrawingWins(),
    Reserves(),
    Entrants(),
    Grants(),
    Codes(),
    Uses(),
    WonCodes(),
    WonUses(),
    Actions(),
)
