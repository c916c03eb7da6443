"""What a forecast of some rules needs from the database. Neither the seed nor a moment is among it."""

from msgspec import Struct

from fairdraw.campaigns.code_sets import Declarations
from fairdraw.campaigns.records import load_campaigns, load_given
from fairdraw.campaigns.versions import load_rules
from fairdraw.campaigns.views import prize_sets
from fairdraw.codes.inventory import Stocktaker, Supply, supply_of
from fairdraw.codes.sets import unknown_set
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan, plans_for
from fairdraw.rules.state import Campaign, Status, Tally
from fairdraw.storage import Tx
from fairdraw.storage.stored_rules import load_version


class Standing(Struct, frozen=True):
    """How far a stored campaign has come."""

    status: Status
    draws: Tally
    given: dict[str, Tally]  # by prize
    plans: dict[str, Plan]  # as they would be once the rules are applied

    def given_of(self, prize_id: str) -> int:
        return self.given.get(prize_id, Tally()).total


class Conditions(Struct, frozen=True):
    now_ms: int  # the campaign's own time
    supplies: dict[str, Supply]  # of its prizes' sets, as they would be once the rules are applied
    standing: Standing | None = None  # None if the rules would create the campaign


def conditions_of(rules: Rules, tx: Tx) -> Conditions:
    clock_ms = now_ms = tx.now_ms()
    old = None
    standing = None
    for campaign in load_campaigns(tx, [rules.id], lock=False):
        old = load_rules(tx, campaign)
        now_ms = campaign.time_at(clock_ms)
        standing = _standing(tx, campaign, old, rules, now_ms)
    sets = Declarations(tx, old, rules, lock=False).sets
    wanted = prize_sets(rules)
    if missing := wanted - sets.keys():
        raise unknown_set(min(missing))
    available = Stocktaker().judge(tx, [sets[name] for name in wanted], clock_ms)
    supplies = {name: supply_of(tx, sets[name], available[name]) for name in wanted}
    return Conditions(now_ms, supplies, standing)


def _standing(tx: Tx, campaign: Campaign, old: Rules, new: Rules, now_ms: int) -> Standing:
    given = load_given(tx, [campaign])[campaign.number]
    old_plans = load_version(tx, campaign.number, campaign.version).decode_plans()
    return Standing(campaign.status, campaign.draws, given, plans_for(old, old_plans, new, given, now_ms))
