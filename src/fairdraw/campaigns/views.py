"""A campaign as operators and programs see it, with warnings of what its code sets cannot serve."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.code_sets import sets_in
from fairdraw.campaigns.drawing_warnings import code_warnings
from fairdraw.campaigns.drawings import DrawingSummary, summaries_of
from fairdraw.campaigns.records import load_given
from fairdraw.campaigns.versions import load_rules
from fairdraw.codes.inventory import SHORTAGES, Availability, Stocktaker
from fairdraw.codes.sets import DAY_MS, CodeSet, load_sets
from fairdraw.rules.edits import hide_moments
from fairdraw.rules.model import Rules
from fairdraw.rules.phases import Phase, phase_of
from fairdraw.rules.prizes import Prize
from fairdraw.rules.state import Campaign, Status, Tally
from fairdraw.storage import Tx, tables
from fairdraw.values.times import day_of, day_start_ms, format_end, from_ms, to_ms

NOTICE_MS = 30 * 86_400_000  # how far ahead a campaign with no end is warned


class PrizeView(Struct, frozen=True):
    id: str
    name: str
    odds: str | None
    stock: int | None
    remaining: int | None
    given: int
    given_today: int
    sold_out: bool = False  # its stock is gone, or its set can give no code
    codes_left: int | None = None  # what its set can still give, where that has a limit
    odds_by_segment: dict[str, str] | None = None
    guaranteed_by: int | None = None

    @property
    def left(self) -> int | None:
        """How many more can be won, by its stock and by its codes."""
        return min((limit for limit in (self.remaining, self.codes_left) if limit is not None), default=None)


class CampaignView(Struct, frozen=True):
    id: str
    name: str
    state: Phase
    version: int
    starts: datetime | None
    ends: datetime | None
    draws: int
    draws_today: int
    prizes: list[PrizeView]
    rules: Rules
    commitment: str
    log_length: int
    log_head: str
    warnings: list[str] = []  # prizes and exchanges that their sets cannot serve, and guarantees out of reach
    drawings: list[DrawingSummary] = []
    rehearsal: bool = False

    @property
    def consolations(self) -> int:
        prizes = zip(self.prizes, self.rules.prizes, strict=True)
        return sum(prize.given for prize, rule in prizes if rule.consolation)

    @property
    def wins(self) -> int:
        """The prizes given, by draws and by drawings, but for consolations."""
        given = sum(prize.given for prize in self.prizes) + sum(drawing.given for drawing in self.drawings)
        return given - self.consolations


def is_over(rules: Rules, status: Status, now_ms: int) -> bool:
    """Whether no draw is to come, so that what its sets can give no longer matters."""
    return status == "closed" or (rules.ends is not None and now_ms >= to_ms(rules.ends))


def prize_sets(rules: Rules) -> set[str]:
    return {prize.code_set for prize in rules.prizes if prize.code_set}


def codes_left(prize: Prize, available: Mapping[str, Availability]) -> int | None:
    if prize.code_set is None or prize.code_set not in available:
        return None
    return available[prize.code_set].left


def is_out_of_codes(prize: Prize, available: Mapping[str, Availability]) -> bool:
    return codes_left(prize, available) == 0


def view_of(tx: Tx, campaign: Campaign, sets: Mapping[str, CodeSet] | None = None) -> CampaignView:
    """Show a campaign as it is now. `sets` stand in for its stored code sets."""
    rules = load_rules(tx, campaign)
    given = load_given(tx, [campaign])[campaign.number]
    clock_ms = tx.now_ms()  # codes go by this, in draws too
    now_ms = campaign.time_at(clock_ms)
    zone = rules.zone
    today_ms = day_start_ms(day_of(now_ms, zone), zone)
    commitment = select(tables.campaigns.c.commitment).filter_by(number=campaign.number)
    available: dict[str, Availability] = {}
    warnings: list[str] = []
    on_offer: list[Prize] = []
    drawings = summaries_of(tx, campaign, rules)
    undrawn = [
        rules.drawing(each.id) for each in drawings if each.state != "drawn" and campaign.status != "closed"
    ]
    takes_draws = not is_over(rules, campaign.status, now_ms)
    if sets is None:
        sets = load_sets(tx, sets_in(rules), lock=False) if takes_draws or undrawn else {}
    if takes_draws:
        on_offer = [prize for prize in rules.prizes if is_on_offer(prize, given[prize.id])]
        available = Stocktaker().judge(tx, [sets[name] for name in prize_sets(rules)], clock_ms)
        for prize in on_offer:
            if prize.code_set:
                warnings += _prize_warnings(
                    rules, prize, sets[prize.code_set], available[prize.code_set], clock_ms
                )
        warnings += _guarantee_warnings(rules)
        warnings += _exchange_warnings(rules, sets, clock_ms)
    if undrawn:
        warnings += code_warnings(tx, rules, undrawn, on_offer, given, sets)
    return CampaignView(
        id=campaign.id,
        name=rules.name,
        state=phase_of(rules, campaign.status, now_ms),
        version=campaign.version,
        starts=rules.starts,
        ends=rules.ends,
        draws=campaign.draws.total + campaign.blocked_draws,
        draws_today=campaign.draws.since(today_ms),
        prizes=[
            PrizeView(
                id=prize.id,
                name=prize.name,
                odds=prize.odds,
                stock=prize.stock,
                remaining=None if prize.stock is None else prize.stock - given[prize.id].total,
                given=given[prize.id].total,
                given_today=given[prize.id].since(today_ms),
                sold_out=prize.stock == given[prize.id].total or is_out_of_codes(prize, available),
                codes_left=codes_left(prize, available),
                odds_by_segment=prize.odds_by_segment,
                guaranteed_by=prize.guaranteed_by,
            )
            for prize in rules.prizes
        ],
        rules=hide_moments(rules),
        commitment=tx.execute(commitment).scalar_one().hex(),
        log_length=campaign.log_length,
        log_head=campaign.log_head,
        warnings=warnings,
        drawings=drawings,
        rehearsal=rules.rehearsal,
    )


def is_on_offer(prize: Prize, given: Tally) -> bool:
    """Whether a prize can still be won, codes aside: it was not stopped, and has stock."""
    return prize.stock != given.total and prize.can_be_won()


def _prize_warnings(
    rules: Rules, prize: Prize, code_set: CodeSet, available: Availability, now_ms: int
) -> Iterator[str]:
    name = f'its code set "{code_set.id}"'
    if available.shortage:
        yield f'the prize "{prize.id}" cannot be won, and shows as sold out: {name} {SHORTAGES[available.shortage]}'
        return
    if expiry := _early_expiry(rules, code_set, code_set.expires_ms, now_ms):
        yield f'the prize "{prize.id}" will stop early: {name} expires at {expiry}; move that expiry'
    if expiry := _early_expiry(rules, code_set, available.first_expiry_ms, now_ms):
        yield (
            f'the prize "{prize.id}" may stop early: {name} holds codes that expire from {expiry}; '
            "import some that last longer"
        )
    first_win_ms = max(now_ms, to_ms(rules.starts)) if rules.starts else now_ms
    if until := _issued_too_early(code_set, first_win_ms):
        yield (
            f'the prize "{prize.id}" gives codes that can never be used, if it is won by {until}: {name} has '
            f"valid_days = {code_set.valid_days}, so they expire before they are valid; move its valid_from"
        )


def _guarantee_warnings(rules: Rules) -> Iterator[str]:
    most = _free_draws_max(rules)
    if most is None or rules.exchanges:
        return
    for prize in rules.prizes:
        if prize.guaranteed_by and prize.guaranteed_by > most:
            yield (
                f'the prize "{prize.id}" is guaranteed by draw {prize.guaranteed_by:,}, but the limits allow a '
                f"player only {most:,} without grants; lower guaranteed_by, raise the limits, or grant chances"
            )


def _free_draws_max(rules: Rules) -> int | None:
    """The most draws that one player can make without a grant. None means that there is no limit."""
    limits = rules.limits
    caps = [limits.draws_per_user, limits.draws]
    for daily in (limits.draws_per_user_per_day, limits.draws_per_day):
        if daily == 0:
            caps.append(0)
        elif daily and rules.starts and rules.ends:
            days = day_of(to_ms(rules.ends) - 1, rules.zone) - day_of(to_ms(rules.starts), rules.zone) + 1
            caps.append(daily * days)
    return min((cap for cap in caps if cap is not None), default=None)


def _exchange_warnings(rules: Rules, sets: Mapping[str, CodeSet], now_ms: int) -> Iterator[str]:
    for exchange in rules.exchanges:
        if problem := _exchange_problem(rules, sets[exchange.code_set], now_ms):
            yield f'the exchange of "{exchange.code_set}" {problem}'


def _exchange_problem(rules: Rules, code_set: CodeSet, now_ms: int) -> str | None:
    if code_set.source == "partner":
        return "can never work: a partner's codes are not redeemed here; use a generated or an imported set"
    if code_set.voided_ms is not None:
        return "can never work: that set was voided; use another"
    if code_set.is_over(now_ms):
        return "refuses each code without a later expiry of its own: that set has expired; move its expiry"
    if rules.ends and code_set.valid_from_ms is not None and code_set.valid_from_ms >= to_ms(rules.ends):
        return "can never work: that set is not valid until the campaign has ended; move its valid_from"
    if expiry := _early_expiry(rules, code_set, code_set.expires_ms, now_ms):
        return f"will stop early: that set expires at {expiry}; move that expiry"
    if until := _issued_too_early(code_set, now_ms):
        return (
            f"can never work for codes that are issued by {until}: that set has valid_days = {code_set.valid_days}, "
            "so they expire before they are valid; issue them later, or move its valid_from"
        )
    if code_set.owner_only and not code_set.has_issued and code_set.id not in prize_sets(rules):
        return (
            "can never work for printed codes: that set is owner_only; "
            "issue each code to its player's user_id, or use another set"
        )
    return None


def _issued_too_early(code_set: CodeSet, issued_ms: int) -> str | None:
    """If a code that is issued then expires before it is valid: until when that is so, in words."""
    if code_set.valid_days is None or code_set.valid_from_ms is None:
        return None
    until_ms = code_set.valid_from_ms - code_set.valid_days * DAY_MS
    if until_ms < issued_ms:
        return None
    return format_end(from_ms(until_ms, code_set.zone))


def _early_expiry(rules: Rules, code_set: CodeSet, expiry_ms: int | None, now_ms: int) -> str | None:
    """An expiry in words, if it cuts the campaign short."""
    if expiry_ms is None:
        return None
    when = format_end(from_ms(expiry_ms, code_set.zone))
    if rules.starts and expiry_ms <= to_ms(rules.starts):
        return f"{when}, before the campaign starts"
    if rules.ends and expiry_ms < to_ms(rules.ends):
        return f"{when}, before the campaign ends"
    if not rules.ends and expiry_ms < now_ms + NOTICE_MS:
        return f"{when}, and the campaign has no end"
    return None
