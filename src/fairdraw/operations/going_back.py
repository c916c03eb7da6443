"""Finds what an older fairdraw would get wrong in a database, so that going back can ask first."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select

from fairdraw.storage import Storage, Tx
from fairdraw.storage.stored_rules import load_version
from fairdraw.storage.tables import api_keys, campaigns, code_sets, drawings, grants, log_entries, row_id

NAMES_SHOWN_MAX = 20


class _Hazard(NamedTuple):
    since: str  # the first revision whose fairdraw gets it right
    find: Callable[[Tx], Sequence[str]]  # the ids of the sets, campaigns or keys concerned
    words: str  # what the older one does, with {} for those ids


def _sets_with(*any_of: ColumnElement[bool]) -> Callable[[Tx], Sequence[str]]:
    return lambda tx: tx.column(select(code_sets.c.id).where(or_(*any_of)))


def _campaigns_after_format_1(tx: Tx) -> list[str]:
    rows = tx.execute(select(campaigns.c.number, campaigns.c.id))
    by_first_entry = {row_id(number, 1): campaign_id for number, campaign_id in rows}
    entries = log_entries.c
    newer = select(entries.id).where(entries.id.in_(by_first_entry), ~entries.body.contains('"format":1,'))
    return [by_first_entry[entry] for entry in tx.column(newer)]


def _campaigns_with_part_refunds(tx: Tx) -> Sequence[str]:
    refunded = select(grants.c.campaign).where(grants.c.refunded.is_not(None))
    return tx.column(select(campaigns.c.id).where(campaigns.c.number.in_(refunded)))


def _campaigns_with_drawings(tx: Tx) -> Sequence[str]:
    return tx.column(select(campaigns.c.id).where(campaigns.c.number.in_(select(drawings.c.campaign))))


def _campaigns_with_prize_keys(*keys: str) -> Callable[[Tx], Sequence[str]]:
    """Finds the campaigns whose present rules give an instant prize any of these keys."""

    def find(tx: Tx) -> list[str]:
        found = []
        for campaign in tx.execute(select(campaigns.c.id, campaigns.c.number, campaigns.c.version)).all():
            prizes = load_version(tx, campaign.number, campaign.version).decode_rules().prizes
            if any(getattr(prize, key) for prize in prizes for key in keys):
                found.append(campaign.id)
        return found

    return find


def _limited_keys(tx: Tx) -> Sequence[str]:
    keys = api_keys.c
    is_limited = or_(keys.campaigns.is_not(None), keys.expires_ms.is_not(None))
    return tx.column(select(keys.id).where(keys.revoked_ms.is_(None), is_limited))


_sets = code_sets.c
_HAZARDS = (
    _Hazard(
        "0004",
        _sets_with(_sets.has_pins == 1),
        "gives out and shows the cards of these sets without their PINs: {}",
    ),
    _Hazard(
        "0005",
        _sets_with(_sets.alphabet != "digits", _sets.prefix != ""),
        "knows no letters or prefix, so it makes plain digits for these sets, and may refuse their codes: {}",
    ),
    _Hazard(
        "0005",
        _sets_with(_sets.uses_per_user.is_not(None), _sets.owner_only == 1, _sets.valid_days.is_not(None)),
        "does not enforce uses_per_user, owner_only or valid_days in these sets: {}",
    ),
    _Hazard(
        "0005",
        _sets_with(_sets.offer.is_not(None), _sets.offer_version.is_not(None)),
        "gives no worth, discount or metadata, and enforces no min_spend, in these sets: {}",
    ),
    _Hazard(
        "0005",
        _campaigns_after_format_1,
        "cannot check or audit these campaigns, whose log is of a newer format, and may refuse their draws: {}",
    ),
    _Hazard(
        "0005",
        _campaigns_with_part_refunds,
        "shows grants that were refunded in part with another id and count, and refuses their retries, in: {}",
    ),
    _Hazard(
        "0006",
        _campaigns_with_drawings,
        "knows no drawings, so it draws none, shows no winner of one, and may store a ticket with no user_id, in: {}",
    ),
    _Hazard(
        "0006",
        _campaigns_with_prize_keys("claim_days", "claim_fields"),
        "asks for no claim, and lets no prize lapse, in: {}",
    ),
    _Hazard(
        "0006",
        _campaigns_with_prize_keys("odds_by_segment", "guaranteed_by"),
        "gives everyone the plain odds and no guaranteed win, which may spoil the audit for good, in: {}",
    ),
    _Hazard("0007", _sets_with(_sets.rehearsal.is_not(None)), "redeems the test codes of these sets: {}"),
    _Hazard("0007", _limited_keys, "lets these keys act on every campaign, and never expire: {}"),
)


def question_before(target: str, revisions: Mapping[Storage, str | None]) -> str | None:
    """What to ask before these databases go back to `target`, if the older fairdraw would get anything wrong."""
    lines = []
    for hazard in _HAZARDS:
        names: list[str] = []
        for storage, revision in revisions.items():
            if revision is not None and target < hazard.since <= revision:
                names += storage.read(hazard.find)
        if names:
            lines.append(f"  - {hazard.words.format(_listed(names))}.")
    if not lines:
        return None
    closing = (
        f"All of that stays stored, but its `move` leaves the newer columns behind. Go back to {target}?"
    )
    return "\n".join(["The older fairdraw:", *lines, closing])


def _listed(names: list[str]) -> str:
    listed = ", ".join(sorted(names)[:NAMES_SHOWN_MAX])
    if len(names) > NAMES_SHOWN_MAX:
        listed += f" and {len(names) - NAMES_SHOWN_MAX:,} more"
    return listed
