"""Wires the parts together. This is the library's entry point."""

import os
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Self

from msgspec.structs import replace

from fairdraw.access.accounts import Accounts
from fairdraw.access.actions import LOCAL, ActionPage, Caller, list_actions, record, record_alone, write_once
from fairdraw.access.keys import Keys
from fairdraw.access.names import names_of
from fairdraw.access.permissions import without_codes
from fairdraw.access.staff import Staff
from fairdraw.audit.check import CheckReport, check
from fairdraw.audit.export import Exported, export_audit
from fairdraw.cache.redis import SharedCache
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.campaigns.seeds import Seeds
from fairdraw.campaigns.service import Campaigns
from fairdraw.codes.pool import Pool
from fairdraw.codes.service import Codes, CodeSets
from fairdraw.drawings.relays import Relays
from fairdraw.drawings.service import Drawings
from fairdraw.draws.grants import Grant, commit_grants, exchange_request, grant_request
from fairdraw.draws.messages import Draw, PlayerView, draw_request
from fairdraw.draws.refunds import refund
from fairdraw.draws.transaction import commit_draws
from fairdraw.events.service import Events
from fairdraw.files.sheets import Output, SheetFormat
from fairdraw.guards.blocks import subject_of
from fairdraw.guards.service import Blocks
from fairdraw.guards.suspects import SuspectPage, list_suspects
from fairdraw.players.erasure import Erased, erase, erasure_dry_run
from fairdraw.players.export import export_player
from fairdraw.players.history import PlayerFile, player_file
from fairdraw.players.retention.command import Retained, apply_retention
from fairdraw.players.retention.periods import Periods
from fairdraw.players.views import ViewRequest, player_view
from fairdraw.reports.service import Reports
from fairdraw.settings import Settings, load_settings
from fairdraw.storage import Tx
from fairdraw.storage.batches import commit_alone
from fairdraw.storage.databases import Databases
from fairdraw.storage.win_rows import WinStatus
from fairdraw.values.fields import check_label, optional_label
from fairdraw.values.times import Clock
from fairdraw.wins.export import write_wins
from fairdraw.wins.service import Wins


class Fairdraw:
    """One installation. It may be shared between threads, and used beside running servers.

    What is not passed in comes from the FAIRDRAW_* variables. `clock` replaces the database's clock.
    """

    def __init__(
        self, database_url: str | None = None, *, clock: Clock | None = None, settings: Settings | None = None
    ) -> None:
        settings = settings or load_settings()
        self.settings = replace(settings, database_url=database_url or settings.database_url)
        self.periods = Periods(settings.retention_days, settings.winner_retention_days)
        self.redis = SharedCache(self.settings.redis_url) if self.settings.redis_url else None
        self.databases = Databases(self.settings, clock)
        self.storage = self.databases.home
        self.events = Events(self.databases, self.redis, self.settings)
        self.seeds = Seeds(self.settings.secret)
        self.campaigns = Campaigns(self.databases, self.seeds)
        self.blocks = Blocks(self.storage)
        self.keys = Keys(self.databases)
        self.staff = Staff(self.storage)
        self.accounts = Accounts(self.storage)
        size = self.settings.code_pool_size
        self.pool = Pool(self.redis, size) if self.redis and size else None
        self.wins = Wins(self.databases, self.seeds, self.pool)
        self.code_sets = CodeSets(self.databases, self.pool)
        self.codes = Codes(self.databases, self.pool, self.settings)
        self.drawings = Drawings(self.databases, self.pool, Relays(self.settings.beacon_urls))
        self.reports = Reports(self.databases)
        self.rules_cache = RulesCache(self.seeds)
        self.commit_grants = partial(commit_grants, self.rules_cache)
        self.commit_draws = partial(commit_draws, self.rules_cache, self.pool)

    def draw(
        self,
        campaign_id: str,
        user_id: str,
        idempotency_key: str | None = None,
        *,
        segment: str | None = None,
    ) -> Draw:
        """Draw once. The result is on disk when this returns. Of the guards, only a block on the account applies."""
        request = draw_request(campaign_id, user_id, idempotency_key, segment)
        request.subjects = (subject_of("account", user_id),)
        return commit_alone(self.databases.of_campaign(campaign_id), self.commit_draws, request)

    def suspects(self, before: int | None = None) -> SuspectPage:
        return self.storage.report(lambda tx: list_suspects(tx, before))

    def player(
        self,
        campaign_id: str,
        user_id: str,
        *,
        before: int | None = None,
        only_wins: bool = False,
        segment: str | None = None,
    ) -> PlayerView:
        """A player's chances, their odds in `segment`, and a page of their draws with numbers below `before`."""
        check_label("user_id", user_id)
        request = ViewRequest(campaign_id, user_id, before, only_wins, optional_label("segment", segment))
        return self.databases.of_campaign(campaign_id).read(
            lambda tx: player_view(tx, self.rules_cache, request)
        )

    def grant(
        self,
        campaign_id: str,
        user_id: str,
        reference: str,
        count: int = 1,
        *,
        expires: datetime | None = None,
    ) -> Grant:
        """Give a player chances. The same reference again gives nothing more."""
        request = grant_request(LOCAL, campaign_id, user_id, reference, count, expires)
        return commit_alone(self.databases.of_campaign(campaign_id), self.commit_grants, request)

    def revoke_grant(
        self,
        campaign_id: str,
        reference: str,
        count: int | None = None,
        *,
        idempotency_key: str | None = None,
        caller: Caller = LOCAL,
    ) -> Grant:
        """Take back a grant's unspent chances: up to `count`, or all. Counts add up, so retry with a key."""

        def work(tx: Tx) -> Grant:
            grant = refund(self.rules_cache, campaign_id, reference, count, tx)
            record(tx, caller, "grant.revoke", grant.id, f"took {grant.taken} of {grant.count} chances")
            return grant

        if idempotency_key is not None:
            caller = Caller(caller.key_id, idempotency_key)
        # Keys that the first release stored name the reference alone.
        key = caller.scoped_key(
            "grant.revoke", campaign_id, reference if count is None else (reference, count)
        )
        revoked = write_once(self.databases.of_campaign(campaign_id), key, work, Grant)
        return revoked.with_reference(reference)

    def exchange(
        self, campaign_id: str, user_id: str, code: str, idempotency_key: str | None = None
    ) -> Grant:
        """Redeem a code for the chances that the campaign gives for its set."""
        request = exchange_request(
            self.settings, Caller(LOCAL.key_id, idempotency_key), campaign_id, user_id, code
        )
        return commit_alone(self.databases.of_campaign(campaign_id), self.commit_grants, request)

    def player_file(self, user_id: str, *, caller: Caller = LOCAL) -> PlayerFile:
        """Everything about one player, in all campaigns. Long lists are cut; `export_player` has them whole."""
        return player_file(self.databases, self.rules_cache, user_id, caller)

    def export_player(
        self,
        user_id: str,
        output: Output,
        *,
        with_codes: bool = True,
        with_answers: bool = True,
        caller: Caller = LOCAL,
    ) -> dict[str, int]:
        """Write all that is held about a player as JSON, and record who asked. Returns a count of each kind."""
        seeds = self.seeds if with_answers else None
        return export_player(self.databases, user_id, output, caller, seeds, with_codes=with_codes)

    def erase(self, user_id: str, *, dry_run: bool = False, caller: Caller = LOCAL) -> Erased:
        """Remove a player's personal data, or with `dry_run` only warn. Audits still verify, and no limit is reset."""
        if dry_run:
            return erasure_dry_run(self.databases, user_id)
        return erase(self.databases, user_id, caller)

    def apply_retention(
        self, *, dry_run: bool = False, again: bool = False, caller: Caller = LOCAL
    ) -> Retained:
        """Remove the personal data that is past its period, as servers do. `again` rereads what was done."""
        return apply_retention(self.databases, self.periods, caller, dry_run=dry_run, again=again)

    def actions(self, before: int | None = None) -> ActionPage:
        """Who did what."""
        return self.storage.report(lambda tx: list_actions(tx, before))

    def names(self, ids: Iterable[str | None]) -> dict[str, str]:
        """The names of the keys and people with these ids."""
        return self.storage.read(partial(names_of, ids=list(ids)))

    def export_wins(
        self,
        campaign_id: str,
        output: Output,
        *,
        format: SheetFormat | None = None,
        bom: bool = False,
        prize: str | None = None,
        status: WinStatus | None = None,
        with_codes: bool = True,
        with_answers: bool = False,
        caller: Caller = LOCAL,
    ) -> int:
        """Write a campaign's wins to a path or a binary stream, and record who asked. Returns how many."""
        # A refusal comes before any output.
        self.wins.page(campaign_id, prize=prize, status=status, size=1, with_answers=with_answers)
        record_alone(
            self.storage, caller, "win.export_answers" if with_answers else "win.export", campaign_id
        )
        wins = self.wins.all(campaign_id, prize=prize, status=status, with_answers=with_answers)
        if not with_codes:
            wins = map(without_codes, wins)
        extras = self.wins.extras(campaign_id)
        if not with_answers:
            extras = replace(extras, claim_fields=())
        rehearsal = self.campaigns.is_rehearsal(campaign_id)
        return write_wins(wins, output, format, bom=bom, extras=extras, rehearsal=rehearsal)

    def export_audit(self, campaign_id: str, output: str | os.PathLike[str]) -> Exported:
        """Write a closed campaign's audit file; gzipped if its name ends in .gz."""
        return export_audit(self.databases.of_campaign(campaign_id), self.seeds, campaign_id, output)

    def check(self) -> CheckReport:
        """Recount the promises from stored rows."""
        return check(self.databases.complete(), self.seeds)

    def close(self) -> None:
        if self.redis:
            self.redis.close()
        self.databases.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
