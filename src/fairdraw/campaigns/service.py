"""What an operator does with campaigns."""

import builtins
import os
import secrets
from datetime import date, tzinfo
from functools import partial
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import func, insert, select

from fairdraw.access.actions import LOCAL, Caller, record, write_once
from fairdraw.access.limits import ids_within
from fairdraw.campaigns import drawings, log
from fairdraw.campaigns.code_sets import Declarations
from fairdraw.campaigns.conditions import Conditions, conditions_of
from fairdraw.campaigns.copying import Wanted, load_original, plan_copy
from fairdraw.campaigns.deletion import Deleted, delete_rehearsal, unused_number
from fairdraw.campaigns.drawing_warnings import rule_warnings
from fairdraw.campaigns.file import read_file
from fairdraw.campaigns.limits import check_within_limit
from fairdraw.campaigns.records import load_campaign, load_campaigns, load_given, rehearsal_of, save_campaigns
from fairdraw.campaigns.seeds import Seeds
from fairdraw.campaigns.versions import add_version, check_format, load_rules
from fairdraw.campaigns.views import CampaignView, view_of
from fairdraw.codes.sets import DATES, OFFER, record_changes
from fairdraw.errors import (
    Busy,
    Fault,
    Forbidden,
    InvalidDocument,
    InvalidRequest,
    LimitReached,
    NotOpen,
    Remedy,
    StaleVersion,
    UnreadableCampaign,
)
from fairdraw.logs import get_logger
from fairdraw.rules import drawing_terms
from fairdraw.rules.difference import difference
from fairdraw.rules.edits import edit_faults, restore_moments, schedule_faults
from fairdraw.rules.file import parse_toml
from fairdraw.rules.formats import newest_format
from fairdraw.rules.model import HOME, Rules
from fairdraw.rules.schedules import plans_for, prepare_calendar
from fairdraw.rules.state import Campaign, Status, Tally
from fairdraw.rules.writing import write_file
from fairdraw.storage import Storage, Tx, outbox, schema, tables
from fairdraw.storage.databases import Databases
from fairdraw.storage.outbox import Event, stock_events
from fairdraw.storage.placements import claim_here, placed_elsewhere
from fairdraw.storage.stored_rules import load_version
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.text import shown

logger = get_logger(__name__)

PAGE_SIZE = 100
CAMPAIGNS_MAX = 5_000

_STATUS_AFTER: dict[str, Status] = {"pause": "paused", "resume": "open", "close": "closed"}


class Applied(Struct, frozen=True):
    campaign: CampaignView
    created: bool
    changes: list[str]
    warnings: list[str] = []
    redated: dict[str, list[str]] = {}  # the changes of dates, by code set
    new_offers: dict[str, list[str]] = {}  # the changes of worth and metadata, likewise
    dry_run: bool = False  # nothing was stored


class _RolledBack(Exception):
    def __init__(self, applied: Applied) -> None:
        self.applied = applied


class Campaigns:
    def __init__(self, databases: Databases, seeds: Seeds) -> None:
        self._seeds = seeds
        self._databases = databases

    def apply_file(
        self, path: str | os.PathLike[str], *, if_version: int | None = None, dry_run: bool = False
    ) -> Applied:
        apply = self.dry_run if dry_run else self.apply
        return apply(read_file(path), source=os.fspath(path), if_version=if_version)

    def apply_toml(
        self, text: str | bytes, *, if_version: int | None = None, dry_run: bool = False
    ) -> Applied:
        apply = self.dry_run if dry_run else self.apply
        return apply(parse_toml(text), if_version=if_version)

    def apply(
        self, rules: Rules, *, source: str = "", if_version: int | None = None, caller: Caller = LOCAL
    ) -> Applied:
        """Create or edit. With `if_version`, change only that version; 0 stands for no campaign."""
        prepare_calendar(rules)

        def work(tx: Tx) -> Applied:
            check_within_limit(tx, caller, rules, source)
            applied = _apply(self._seeds, rules, source, if_version, tx, for_real=True)
            record(tx, caller, "campaign.apply", rules.id)
            for set_id, changes in (*applied.redated.items(), *applied.new_offers.items()):
                record_changes(tx, caller, set_id, changes)
            return applied

        storage = self._storage_for(rules, source)
        return write_once(storage, caller.scoped_key("campaign.apply", rules.id, rules), work, Applied)

    def dry_run(
        self, rules: Rules, *, source: str = "", if_version: int | None = None, caller: Caller = LOCAL
    ) -> Applied:
        """What `apply` would answer or raise. It does the same work, and rolls it back."""
        prepare_calendar(rules)

        def work(tx: Tx) -> Applied:
            if tx.storage.is_older:  # the migration is rolled back too, so an older server can go on
                schema.upgrade(tx.backend, tx.connection)
            check_within_limit(tx, caller, rules, source)
            raise _RolledBack(_apply(self._seeds, rules, source, if_version, tx, for_real=False))

        try:
            return self._storage_for(rules, source).write_unmigrated(work)
        except _RolledBack as undone:
            return replace(undone.applied, dry_run=True)

    def export(self, campaign_id: str) -> str:
        """The text of a campaign's file. Applying it changes nothing."""
        return write_file(self.get(campaign_id).rules)

    def copy(
        self,
        campaign_id: str,
        new_id: str,
        *,
        starts: date | str | None = None,
        ends: date | str | None = None,
        rehearsal: bool = False,
        caller: Caller = LOCAL,
    ) -> Applied:
        """Create a campaign like this one, with its dates moved and with code sets of its own."""
        if not caller.covers(new_id):
            raise Forbidden(f"{shown(new_id)} is not one of your campaigns; ask an admin to add it")
        wanted = Wanted(new_id, starts, ends, rehearsal)
        storage = self._databases.of_campaign(campaign_id)
        original = storage.read(partial(load_original, campaign_id))
        if rehearsal:
            storage = self._databases.home
        copy = storage.read(partial(plan_copy, original, wanted))
        prepare_calendar(copy.rules)

        def work(tx: Tx) -> Applied:
            if load_campaigns(tx, [new_id], lock=True) or placed_elsewhere(tx, "campaign", [new_id]):
                raise _taken(new_id, rehearsal)
            applied = _apply(self._seeds, copy.rules, "the copy", 0, tx, for_real=True, is_copy=True)
            record(
                tx, caller, "campaign.rehearse" if rehearsal else "campaign.copy", new_id, f"of {campaign_id}"
            )
            return replace(applied, warnings=[*copy.warnings, *applied.warnings])

        return write_once(storage, caller.scoped_key("campaign.copy", campaign_id, wanted), work, Applied)

    def delete(self, campaign_id: str, *, caller: Caller = LOCAL) -> Deleted:
        """Delete a rehearsal, with its code sets and all that it stored. A real campaign is refused."""
        return delete_rehearsal(self._databases.of_campaign(campaign_id), campaign_id, caller)

    def conditions(self, rules: Rules) -> Conditions:
        """The time, the codes and the counts that these rules would find. It changes nothing."""
        return self._storage_for(rules, "").read(partial(conditions_of, rules))

    def get(self, campaign_id: str) -> CampaignView:
        return self._databases.of_campaign(campaign_id).read(
            lambda tx: view_of(tx, load_campaign(tx, campaign_id, lock=False))
        )

    def is_rehearsal(self, campaign_id: str) -> bool:
        if not ID_PATTERN.fullmatch(campaign_id):
            return False
        return self._databases.home.read(lambda tx: rehearsal_of(tx, campaign_id)) is not None

    def zone_of(self, campaign_id: str) -> tzinfo:
        """The time zone in which a campaign's times are shown."""
        return self._databases.of_campaign(campaign_id).read(
            lambda tx: load_rules(tx, load_campaign(tx, campaign_id, lock=False)).zone
        )

    def pause(self, campaign_id: str, *, caller: Caller = LOCAL) -> CampaignView:
        return self._change_status(campaign_id, "pause", caller)

    def resume(self, campaign_id: str, *, caller: Caller = LOCAL) -> CampaignView:
        return self._change_status(campaign_id, "resume", caller)

    def close(self, campaign_id: str, *, caller: Caller = LOCAL) -> CampaignView:
        """Closing is final."""
        return self._change_status(campaign_id, "close", caller)

    def list(self, after: str = "", *, caller: Caller = LOCAL) -> builtins.list[CampaignView]:
        """One page, in order of id. It leaves out a campaign that cannot be read, and logs the cause."""
        if not after.isprintable():
            raise InvalidRequest("`after` is not a campaign's id; give the last id of the page before")
        views = self._databases.gather(partial(_page, after, caller.campaigns))
        return sorted(views, key=lambda view: view.id)[:PAGE_SIZE]

    def _storage_for(self, rules: Rules, source: str) -> Storage:
        if rules.rehearsal and rules.database:
            message = "is not for a rehearsal, which is always in the home database; leave it out"
            raise InvalidDocument(source, [Fault("database", message)])
        if rules.database is None or rules.database in self._databases.others:
            return self._databases.named(rules.database or HOME)
        message = f'"{rules.database}" is not in FAIRDRAW_DATABASES; add {rules.database}=URL there, on every server'
        raise InvalidDocument(source, [Fault("database", message)])

    def _change_status(self, campaign_id: str, verb: str, caller: Caller) -> CampaignView:
        def work(tx: Tx) -> CampaignView:
            campaign = load_campaign(tx, campaign_id, lock=True)
            if campaign.status != _STATUS_AFTER[verb]:
                if campaign.status == "closed":
                    raise _closed(campaign)
                if verb == "close":
                    drawings.require_drawn(tx, campaign, load_rules(tx, campaign))
                campaign.status = _STATUS_AFTER[verb]
                log.append(tx, campaign, verb)
                save_campaigns(tx, [campaign])
                if verb == "close":
                    closed = Event("campaign.closed", campaign.log_ms, campaign.id, ())
                    outbox.append_unless_rehearsal(tx, campaign.number, [closed])
            record(tx, caller, f"campaign.{verb}", campaign_id)
            return view_of(tx, campaign)

        key = caller.scoped_key(f"campaign.{verb}", campaign_id)
        return write_once(self._databases.of_campaign(campaign_id), key, work, CampaignView)


def _page(after: str, limit: tuple[str, ...] | None, tx: Tx) -> list[CampaignView]:
    column = tables.campaigns.c.id
    views: list[CampaignView] = []
    # A short page says that the list has ended, so one that is left out must be made up for.
    while len(views) < PAGE_SIZE:
        query = select(column).where(column > after).order_by(column).limit(PAGE_SIZE - len(views))
        if limit is not None:
            query = query.where(column.in_(ids_within(limit)))
        ids = tx.column(query)
        if not ids:
            break
        after = ids[-1]
        for campaign in load_campaigns(tx, ids, lock=False):
            try:
                views.append(view_of(tx, campaign))
            except UnreadableCampaign as refusal:
                logger.warning("a list leaves out a campaign", cause=str(refusal))
    return views


def _apply(
    seeds: Seeds,
    rules: Rules,
    source: str,
    if_version: int | None,
    tx: Tx,
    *,
    for_real: bool,
    is_copy: bool = False,
) -> Applied:
    found = load_campaigns(tx, [rules.id], lock=True)
    if not found and (place := placed_elsewhere(tx, "campaign", [rules.id]).get(rules.id)):
        remedy = "leave this out" if place == HOME else f'write database = "{place}"'
        message = f'the campaign is in the database "{place}", and cannot move; {remedy}, or use a new id'
        raise InvalidDocument(source, [Fault("database", message)])
    campaign = found[0] if found else _create(tx, seeds, rules.id, rules.rehearsal)
    old = load_rules(tx, campaign) if found else None
    new = restore_moments(old, rules)
    changes = difference(old, new) if old else []
    if if_version not in (None, campaign.version) and (if_version or changes):
        raise _stale(campaign)
    is_change = bool(changes or not old)
    declarations = Declarations(tx, old, new, lock=is_change)
    if is_copy and not declarations.are_all_new:
        raise Busy("an id that the copy needs was taken just now; try again")
    if is_change:
        _change_rules(tx, campaign, old, new, declarations, source)
        # Last, since an id that is claimed from another database stays claimed. The sets come first:
        # if a rival apply creates one meanwhile, this one runs again, and may then be refused.
        if for_real:
            declarations.store()
            claim_here(tx, "campaign", rules.id)
    view = view_of(tx, campaign, declarations.sets)
    opened = [new.drawing(each.id) for each in view.drawings if each.state == "open"]
    of_drawings = [warning for drawing in opened for warning in rule_warnings(new, drawing)]
    return Applied(
        view,
        created=not found,
        changes=declarations.with_set_changes(changes),
        warnings=[*declarations.warnings(), *of_drawings, *view.warnings],
        redated=declarations.changes_of(DATES),
        new_offers=declarations.changes_of(OFFER),
    )


def _change_rules(
    tx: Tx, campaign: Campaign, old: Rules | None, new: Rules, declarations: Declarations, source: str
) -> None:
    if campaign.status == "closed":
        raise _closed(campaign)
    given = load_given(tx, [campaign])[campaign.number]
    now_ms = campaign.time_at(tx.now_ms())
    old_plans = load_version(tx, campaign.number, campaign.version).decode_plans()
    plans = plans_for(old, old_plans, new, given, now_ms)
    faults = list(edit_faults(campaign, old, new, given, now_ms)) if old else []
    faults += drawing_terms.edit_faults(old, new, campaign.draws, drawings.begun(tx, campaign), now_ms)
    if faults := [*faults, *schedule_faults(new, plans), *declarations.faults()]:
        raise InvalidDocument(source, faults, declarations.remedy())
    check_format(tx, campaign, new, source)
    add_version(tx, campaign, new, plans, given, now_ms)
    drawings.store_rows(tx, campaign, new)
    save_campaigns(tx, [campaign])
    if old:
        _append_stock_events(tx, campaign, old, new, given)


def _append_stock_events(tx: Tx, campaign: Campaign, old: Rules, new: Rules, given: dict[str, Tally]) -> None:
    """An edit that lowers a stock can leave the prize low, or sold out."""
    stocks = {prize.id: prize.stock for prize in old.prizes}
    events: list[Event] = []
    for prize in new.prizes:
        if prize.id in stocks:
            subject, count = f"{campaign.id}.{campaign.log_length}.{prize.id}", given[prize.id].total
            events += stock_events(subject, campaign.log_ms, (stocks[prize.id], count), (prize.stock, count))
    outbox.append_unless_rehearsal(tx, campaign.number, events)


def _create(tx: Tx, seeds: Seeds, campaign_id: str, rehearsal: bool) -> Campaign:
    if tx.number(select(func.count()).select_from(tables.campaigns)) >= CAMPAIGNS_MAX:
        raise LimitReached(f"this database holds {CAMPAIGNS_MAX} campaigns already; use a new database")
    seed = secrets.token_bytes(32)
    commitment = sha256(seed).digest()
    counters = ("version", "log_length", "log_ms", "draws", "draws_today", "last_draw_ms", "blocked_draws")
    row = insert(tables.campaigns).values(
        id=campaign_id,
        status="open",
        rules_hash=b"",
        log_head=b"",
        dry_sets="",
        commitment=commitment,
        seed=seeds.seal(tx, seed),
        grants=0,
        alias_key=secrets.token_bytes(32),
        rehearsal=1 if rehearsal else None,
        **dict.fromkeys(counters, 0),
        **unused_number(tx),
    )
    campaign = Campaign(tx.execute(row.returning(tables.campaigns.c.number)).scalar_one(), campaign_id)
    log_format = newest_format().number
    log.append(tx, campaign, "create", format=log_format, campaign=campaign_id, commitment=commitment.hex())
    return campaign


def _taken(campaign_id: str, rehearsal: bool) -> InvalidDocument:
    remedy = "choose another id" + (", or if that is a rehearsal, delete it first" if rehearsal else "")
    return InvalidDocument("", [Fault("new_id", f'the campaign "{campaign_id}" exists already; {remedy}')])


def _closed(campaign: Campaign) -> NotOpen:
    return NotOpen(
        f"the campaign {campaign.id!r} is closed for good; start one with a new id", state="closed"
    )


def _stale(campaign: Campaign) -> StaleVersion:
    if not campaign.version:
        return StaleVersion(f"there is no campaign {campaign.id!r} to edit; create it without a version")
    return StaleVersion(
        f"the campaign {campaign.id!r} is at version {campaign.version}",
        Remedy(
            cli="read it again, and name that version in --if-version",
            api="read it again, and name that version in If-Match",
            console="open the editor again, and repeat the edit",
        ),
        version=campaign.version,
    )
