"""Every campaign's rules and public view in memory, for what must be known before a request reaches the database."""

import hmac
from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from fairdraw.campaigns.prospects import DrawsOut, PrizeOut, Prospects, is_rationed, prospects_of
from fairdraw.campaigns.public_drawings import PublicDrawing, PublicDrawings
from fairdraw.campaigns.views import is_out_of_codes, is_over, prize_sets
from fairdraw.codes.inventory import Stocktaker
from fairdraw.codes.sets import CodeSet, load_sets
from fairdraw.errors import UnreadableCampaign
from fairdraw.guards.windows import Policy
from fairdraw.logs import get_logger
from fairdraw.rules.model import Rules
from fairdraw.rules.phases import Phase, phase_of
from fairdraw.rules.schedules import Pace
from fairdraw.rules.state import Status, Tally, campaign_time
from fairdraw.storage import Storage, Tx
from fairdraw.storage.placements import away_from_home
from fairdraw.storage.stored_rules import load_version
from fairdraw.storage.tables import campaigns, prizes
from fairdraw.storage.tables import rules as versions
from fairdraw.values.times import moment_or_none, system_clock

log = get_logger(__name__)


class PublicPrize(Struct, frozen=True):
    id: str
    name: str
    odds: str | None
    consolation: bool
    sold_out: bool
    guaranteed_by: int | None
    odds_differ_by_segment: bool  # `odds` are the plain ones, and /me has the player's own
    label: str | None
    per_user: int | None
    out_for: PrizeOut | None  # it has stock, but its daily stock or its pace holds that back


class PublicView(Struct, frozen=True):
    """What anyone may know: no stock, no counts of draws and no guard settings."""

    id: str
    name: str
    state: Phase
    timezone: str
    starts: datetime | None
    ends: datetime | None
    hours: str | None
    draws_per_user: int | None
    draws_per_user_per_day: int | None
    wins_per_user: int | None
    prizes: list[PublicPrize]
    commitment: str
    log_head: str
    drawings: list[PublicDrawing]
    rehearsal: bool
    version: int  # of the rules
    out_of_draws: DrawsOut | None  # by the campaign's own limits
    next_opening: datetime | None  # of the next day of play that has yet to begin
    changes_at: datetime | None  # when the clock alone may next change this view, or a player's chances


class CodeDates(Struct, frozen=True):
    """What fixes the first and last day of each code of a generated set."""

    valid_from: datetime | None
    expires: datetime | None
    valid_days: int | None
    timezone: str

    @classmethod
    def of(cls, code_set: CodeSet) -> "CodeDates":
        valid_from = code_set.moment(code_set.valid_from_ms)
        return cls(valid_from, code_set.moment(code_set.expires_ms), code_set.valid_days, code_set.timezone)


class CachedCampaign(Struct, frozen=True):
    """A campaign's rules and state as of the last reload. It holds no seed, so it cannot decide a draw."""

    rules: Rules
    policy: Policy
    rules_hash: bytes
    version: int
    status: Status
    commitment: bytes
    log_head: bytes
    sold_out: set[str]
    code_dates: dict[str, CodeDates]  # by prize; an imported code may bring its own, so those have none
    prospects: Prospects
    paces: dict[str, Pace]  # by prize, while it runs
    drawings: PublicDrawings
    has_had_claims: bool  # in any version, since a win keeps the claim that it was won with
    has_granted: bool
    log_ms: int
    skew_ms: int  # how far the database's clock is ahead of this machine's
    test_secret: str | None = None  # signs a rehearsal's test players

    def phase_at(self, system_ms: int) -> Phase:
        """The state that a draw would find, given this machine's time."""
        return phase_of(self.rules, self.status, self._time_at(system_ms))

    def _time_at(self, system_ms: int) -> int:
        return campaign_time(system_ms + self.skew_ms, self.log_ms)

    def edition_at(self, system_ms: int) -> Hashable:
        """A value that changes whenever the player's page does: not with the log's head."""
        marks = (frozenset(self.sold_out), tuple(self.code_dates.items()), self.prospects, self.has_granted)
        drawings = self.rules.drawings and self.drawings.edition_at(self._time_at(system_ms))
        return self.rules.id, self.rules_hash, self.commitment, self.phase_at(system_ms), marks, drawings

    def public_view(self, system_ms: int) -> PublicView:
        rules = self.rules
        limits = rules.limits
        prospects = self.prospects
        prizes_out = dict(prospects.prizes_out)
        return PublicView(
            id=rules.id,
            name=rules.name,
            state=self.phase_at(system_ms),
            timezone=rules.timezone,
            starts=rules.starts,
            ends=rules.ends,
            hours=rules.hours,
            draws_per_user=limits.draws_per_user,
            draws_per_user_per_day=limits.draws_per_user_per_day,
            wins_per_user=limits.wins_per_user,
            prizes=[
                PublicPrize(
                    p.id,
                    p.name,
                    p.odds,
                    p.consolation,
                    p.id in self.sold_out,
                    p.guaranteed_by,
                    bool(p.odds_by_segment),
                    p.label,
                    p.per_user,
                    None if p.id in self.sold_out else prizes_out.get(p.id),
                )
                for p in rules.prizes
            ],
            commitment=self.commitment.hex(),
            log_head=self.log_head.hex(),
            drawings=self.drawings.at(self._time_at(system_ms)),
            rehearsal=rules.rehearsal,
            version=self.version,
            out_of_draws=prospects.draws_out,
            next_opening=moment_or_none(prospects.next_opening_ms, rules.zone),
            changes_at=moment_or_none(prospects.changes_ms, rules.zone),
        )


def _policy_of(rules: Rules) -> Policy:
    """A block holds in every campaign, so what testers do in a rehearsal adds none."""
    return Policy(rules.id, replace(rules.guards, block_minutes=0) if rules.rehearsal else rules.guards)


def _test_secret(alias_key: bytes) -> str:
    return hmac.new(alias_key, b"\0test players", "sha256").hexdigest()  # no user_id holds a NUL


def _has_had_claims(tx: Tx, campaign_number: int) -> bool:
    """It searches the rules' text, to decode no old version. A false match only makes the page larger."""
    names_a_claim = versions.c.document.contains('"claim_', autoescape=True)
    query = select(versions.c.version).filter_by(campaign=campaign_number).where(names_a_claim)
    return tx.execute(query.limit(1)).first() is not None


def _load_paces(tx: Tx, campaign_number: int, version: int, rules: Rules) -> dict[str, Pace]:
    paced = [prize for prize in rules.prizes if prize.pace]
    if not paced:
        return {}
    plans = load_version(tx, campaign_number, version).decode_plans()
    return {prize.id: Pace(rules, prize, plans[prize.id]) for prize in paced}


def _load_stock(tx: Tx, rationed: list[int]) -> tuple[dict[int, set[str]], dict[int, dict[str, Tally]]]:
    """The prizes that are sold out, and the counts of those of the `rationed` campaigns, by campaign number."""
    sold_out: dict[int, set[str]] = defaultdict(set)
    given: dict[int, dict[str, Tally]] = defaultdict(dict)
    wanted = prizes.c.remaining == 0
    if rationed:
        wanted |= prizes.c.campaign.in_(rationed)
    for row in tx.execute(select(prizes).where(wanted)):
        if row.remaining == 0:
            sold_out[row.campaign].add(row.id)
        given[row.campaign][row.id] = Tally(
            row.given, row.given_today, row.last_given_ms, row.given_this_hour
        )
    return sold_out, given


class CampaignCache:
    """Holds every campaign, so an unknown id needs no query. Rules are read again only when they change."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._campaigns: dict[str, CachedCampaign] = {}
        self._stocktaker = Stocktaker()
        self.elsewhere: dict[str, str] = {}  # the database of each campaign that is away from home
        self._unreadable: dict[str, UnreadableCampaign] = {}  # by campaign

    def refuse_if_unreadable(self, campaign_id: str) -> None:
        """Raise the cause for which a campaign is not in the cache, if it exists."""
        if refusal := self._unreadable.get(campaign_id):
            raise UnreadableCampaign(refusal.cause, refusal.remedy)

    def reload(self) -> dict[str, CachedCampaign]:
        self._campaigns = self._storage.read(self._read)
        return self._campaigns

    def _read(self, tx: Tx) -> dict[str, CachedCampaign]:
        self.elsewhere = away_from_home(tx, "campaign")
        clock_ms = tx.now_ms()
        skew_ms = clock_ms - system_clock()
        columns = ("id", "number", "version", "rules_hash", "status", "commitment", "log_head", "log_ms")
        counts = ("draws", "draws_today", "last_draw_ms", "grants")
        readable = []
        unreadable = {}
        for row in tx.execute(select(*campaigns.c[columns + counts], campaigns.c.alias_key)).all():
            known = self._campaigns.get(row.id)
            if known and known.rules_hash == row.rules_hash:
                readable.append((row, known.rules))
                continue
            try:
                readable.append((row, load_version(tx, row.number, row.version).decode_rules()))
            except UnreadableCampaign as refusal:
                unreadable[row.id] = refusal.with_traceback(None)
        running = {
            row.number: rules
            for row, rules in readable
            if not is_over(rules, row.status, campaign_time(clock_ms, row.log_ms))
        }
        rationed = [number for number, rules in running.items() if any(map(is_rationed, rules.prizes))]
        sold_out, given = _load_stock(tx, rationed)

        cached = {}
        for row, rules in readable:
            known = self._campaigns.get(row.id)
            if known and known.rules is rules:
                policy = known.policy
                has_had_claims = known.has_had_claims
                paces = known.paces
            else:
                policy = _policy_of(rules)
                has_had_claims = _has_had_claims(tx, row.number)
                paces = {}
            if known and known.log_head == row.log_head:  # each step of a drawing is logged
                drawings = known.drawings
            else:
                drawings = PublicDrawings.load(tx, row.number, rules)
            if row.number in running:
                paces = paces or _load_paces(tx, row.number, row.version, rules)
                draws = Tally(row.draws, row.draws_today, row.last_draw_ms)
                now_ms = campaign_time(clock_ms, row.log_ms)
                prospects = prospects_of(rules, paces, draws, given[row.number], now_ms)
            else:
                paces = {}
                prospects = Prospects()
            cached[row.id] = CachedCampaign(
                rules=rules,
                policy=policy,
                rules_hash=row.rules_hash,
                version=row.version,
                status=row.status,
                commitment=row.commitment,
                log_head=row.log_head,
                sold_out=sold_out[row.number],
                code_dates={},
                prospects=prospects,
                paces=paces,
                drawings=drawings,
                has_had_claims=has_had_claims,
                has_granted=row.grants > 0,
                log_ms=row.log_ms,
                test_secret=_test_secret(row.alias_key) if rules.rehearsal else None,
                skew_ms=skew_ms,
            )
        self._mark_prizes(tx, [cached[rules.id] for rules in running.values()], clock_ms)
        for name in unreadable.keys() - self._unreadable.keys():
            log.warning("a campaign cannot be served", cause=str(unreadable[name]))
        self._unreadable = unreadable
        return cached

    def _mark_prizes(self, tx: Tx, running: list[CachedCampaign], clock_ms: int) -> None:
        """Add what their code sets say of the prizes of running campaigns."""
        sets = load_sets(tx, {name for each in running for name in prize_sets(each.rules)}, lock=False)
        available = self._stocktaker.judge(tx, sets.values(), clock_ms)
        dates = {name: CodeDates.of(each) for name, each in sets.items() if each.source == "generated"}
        for each in running:
            for prize in each.rules.prizes:
                if prize.code_set in dates:
                    each.code_dates[prize.id] = dates[prize.code_set]
                if is_out_of_codes(prize, available):
                    each.sold_out.add(prize.id)
