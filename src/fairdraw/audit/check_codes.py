"""The part of `fairdraw check` that recounts the promises about codes, their uses and the wins that gave them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Select, func, select, union

from fairdraw.codes.offers import decode_offer
from fairdraw.codes.registry import registered_to
from fairdraw.codes.rows import before_retirement, own_expiry
from fairdraw.codes.sets import CodeSet, State, load_sets
from fairdraw.codes.spelling import reading_of
from fairdraw.rules.worth import Worth
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import (
    POSITION_BITS,
    POSITION_MASK,
    campaigns,
    code_sets,
    codes,
    draws,
    owned_by,
    past_offers,
    picks,
    uses,
    win_states,
)
from fairdraw.storage.win_rows import TAKEN_BACK
from fairdraw.values.money import parse_decimal

PROBLEMS_MAX = 100
CODES_A_QUERY = 10_000

_BEING_DELETED = select(campaigns.c.id).filter_by(deleting=1)


def count_codes(tx: Tx) -> int:
    sets = code_sets.c
    return tx.number(select(func.sum(sets.ready + sets.issued + sets.redeemed + sets.voided)))


def problems(storage: Storage) -> Iterator[str]:
    yield from storage.read(_shared_problems)
    if storage.home and (count := _count_unregistered(storage)):
        yield f"{count} codes of the database {storage.name} are not registered in the home database"
    for set_id in storage.read(lambda tx: tx.column(select(code_sets.c.id))):
        yield from (
            f"code set {set_id}: {problem}" for problem in storage.read(partial(_set_problems, set_id))
        )


def _count_unregistered(storage: Storage) -> int:
    def chunk_after(last: str, tx: Tx) -> tuple[Sequence[str], int]:
        query = select(codes.c.code).where(codes.c.code > last).order_by(codes.c.code).limit(CODES_A_QUERY)
        chunk = tx.column(query)
        forms = list(map(before_retirement, chunk))
        registered = tx.read_home(partial(registered_to, storage, forms))
        return chunk, sum(form in registered for form in forms)

    missing = 0
    last = ""
    while True:
        chunk, registered = storage.read(partial(chunk_after, last))
        if not chunk:
            return missing
        missing += len(chunk) - registered
        last = chunk[-1]


def _shared_problems(tx: Tx) -> list[str]:
    repeated = select(codes.c.code).group_by(codes.c.code).having(func.count() > 1).subquery()
    orphans = codes.outerjoin(draws, draws.c.id == codes.c.draw).outerjoin(picks, picks.c.id == codes.c.draw)
    of_pick = select(codes.c.id).where(codes.c.code == picks.c.code, codes.c.draw == picks.c.id)
    counts = {
        "exist more than once": select(func.count()).select_from(repeated),
        "belong to a win that does not exist": select(func.count())
        .select_from(orphans)
        .where(codes.c.draw.is_not(None), draws.c.prize.is_(None), picks.c.prize.is_(None))
        .where(_owner(codes.c.draw).not_in(_BEING_DELETED.with_only_columns(campaigns.c.number))),
        "of drawings' wins are not stored as theirs": select(func.count())
        .select_from(picks)
        .where(picks.c.code.is_not(None), ~of_pick.exists()),
    }
    return _counted(tx, counts)


def _counted(tx: Tx, faults: Mapping[str, Select[int]]) -> list[str]:
    """A line for each fault whose query counts any codes."""
    return [
        f"{count} codes {fault}" for fault, query in faults.items() if (count := tx.execute(query).scalar())
    ]


def _set_problems(set_id: str, tx: Tx) -> list[str]:
    code_set = load_sets(tx, [set_id], lock=False).get(set_id)
    if code_set is None or code_set.rehearsal in tx.column(_BEING_DELETED):
        return []
    by_state = (
        select(codes.c.state, func.count()).where(owned_by(codes, code_set.number)).group_by(codes.c.state)
    )
    counted = {row[0]: row[1] for row in tx.execute(by_state)}
    spent = (
        select(func.count()).where(uses.c.code == codes.c.id, uses.c.status == "redeemed").scalar_subquery()
    )
    ours = select(func.count()).select_from(codes).where(owned_by(codes, code_set.number))
    faults = {
        "were used more often than allowed": ours.where(
            codes.c.last_use.is_not(None), codes.c.uses_left + spent > code_set.uses
        ),
        "have a state that disagrees with their uses": ours.where(
            codes.c.state != State.VOIDED, (codes.c.state == State.REDEEMED) != (codes.c.uses_left == 0)
        ),
    }
    found = _counted(tx, faults | _rule_faults(code_set))
    if count := _count_mispriced(tx, code_set):
        found.append(f"{count} uses have a discount or a total that their code's worth does not allow")
    if count := _count_unreadable(tx, code_set):
        found.append(f"{count} codes would not be found by what is written on them")
    for state in State:
        name = state.name.lower()
        stored = getattr(code_set, name)
        if stored != counted.get(state, 0):
            found.append(f"it counts {stored} {name} codes, but holds {counted.get(state, 0)}")
    return found


def _rule_faults(code_set: CodeSet) -> dict[str, Select[int]]:
    """Queries that count the codes which broke a rule of their set about who may use them, and when."""
    ours = owned_by(codes, code_set.number)
    used = select(func.count(codes.c.id.distinct())).where(ours, uses.c.code == codes.c.id)
    redeemed = used.where(uses.c.status == "redeemed")
    faults = {}
    if code_set.uses_per_user:
        faults["were redeemed by a user who was not counted"] = redeemed.where(uses.c.user_hash.is_(None))
        # By the id too, which shows a hash that is wrong. Erasure leaves only the hash.
        original = func.coalesce(codes.c.original, codes.c.id).label("original")
        of_set = select(original).where(ours, uses.c.code == codes.c.id, uses.c.status == "redeemed")
        too_often = union(
            *(
                of_set.where(user.is_not(None))
                .group_by(original, user)
                .having(func.count() > code_set.uses_per_user)
                for user in (uses.c.user_hash, uses.c.user_id)
            )
        )
        faults["were used too often by one user"] = select(func.count()).select_from(too_often.subquery())
    if code_set.owner_only:
        by_another = codes.c.user_id.is_not(None) & uses.c.user_id.is_distinct_from(codes.c.user_id)
        faults["were used by someone other than their owner"] = used.where(by_another)
    if code_set.valid_days:
        began_ms = func.coalesce(uses.c.held_ms, uses.c.redeemed_ms)
        faults["were used after their valid_days"] = used.where(began_ms >= own_expiry(code_set))
    if code_set.offer_version:
        kept = select(past_offers.c.version).filter_by(code_set=code_set.number)
        version = func.coalesce(codes.c.offer_version, 0)
        is_lost = (version != code_set.offer_version) & version.not_in(kept)
        faults["have lost the worth that they were issued with"] = select(func.count()).where(ours, is_lost)
    return faults


def _count_unreadable(tx: Tx, code_set: CodeSet) -> int:
    """A code with letters must be stored in the form that its written one is read as."""
    if code_set.alphabet == "digits":
        return 0
    query = select(codes.c.code, codes.c.written).where(owned_by(codes, code_set.number))
    rows = tx.execute(query.execution_options(yield_per=CODES_A_QUERY))
    return sum(reading_of(written or code) != before_retirement(code) for code, written in rows)


def _count_mispriced(tx: Tx, code_set: CodeSet) -> int:
    """Work out again the discount of each use that has an order's total."""
    past = select(past_offers.c.version, past_offers.c.offer).filter_by(code_set=code_set.number)
    worths = {version: decode_offer(offer).worth for version, offer in tx.execute(past)}
    worths[code_set.offer_version or 0] = code_set.present_offer().worth
    if not any(worths.values()):
        return 0
    priced = select(codes.c.offer_version, uses.c.order_total, uses.c.discount).where(
        owned_by(codes, code_set.number), uses.c.code == codes.c.id, uses.c.order_total.is_not(None)
    )
    rows = tx.execute(priced.execution_options(yield_per=CODES_A_QUERY))
    return sum(not _is_due(worths.get(version or 0), total, discount) for version, total, discount in rows)


def _is_due(worth: Worth | None, order_total: str, discount: str | None) -> bool:
    if worth is None:
        return discount is None
    try:
        total = parse_decimal(order_total)
    except ValueError:
        return False
    return worth.is_met_by(total) and discount == f"{worth.discount_on(total):f}"


def revoked_win_problems(tx: Tx) -> list[str]:
    """Revoked wins whose codes can still be redeemed."""
    live_sets = select(code_sets.c.number).filter_by(voided_ms=None)
    live = (codes.c.state == State.ISSUED) & _owner(codes.c.id).in_(live_sets)
    return [
        f"the win {win} was revoked, but its code is live; "
        f"void it by revoking again: fairdraw wins revoke {win} --reason again"
        for win in _revoked_wins(tx, live)
    ]


def revoked_win_warnings(tx: Tx) -> list[str]:
    """Value that revoked wins gave all the same. It is spent, so only the shop can say whether it stands."""
    redemptions = select(uses.c.n).where(uses.c.code == codes.c.id, uses.c.status == "redeemed")
    faults = {
        "was restocked, but its code has a redemption": redemptions.exists() & (win_states.c.restocked == 1),
        "had its code redeemed after it was revoked": redemptions.where(
            uses.c.redeemed_ms > win_states.c.revoked_ms
        ).exists(),
    }
    return [
        f"the win {win} {fault}; if that order is cancelled, roll it back (`fairdraw codes history` has its id)"
        for fault, condition in faults.items()
        for win in _revoked_wins(tx, condition)
    ]


def _revoked_wins(tx: Tx, condition: ColumnElement[bool]) -> list[str]:
    """The ids of revoked or lapsed wins that have a code which meets the condition."""
    joined = codes.join(win_states, win_states.c.id == codes.c.draw).join(
        campaigns, campaigns.c.number == _owner(win_states.c.id)
    )
    query = select(campaigns.c.id, win_states.c.id).select_from(joined).distinct()
    query = query.where(win_states.c.status.in_(TAKEN_BACK), condition).order_by(win_states.c.id)
    return [f"{campaign}.{row & POSITION_MASK}" for campaign, row in tx.execute(query.limit(PROBLEMS_MAX))]


def _owner(row: ColumnElement[int]) -> ColumnElement[int]:
    """The number of the campaign or code set that a row belongs to."""
    return row // (1 << POSITION_BITS)
