"""What one server process keeps running around its installation."""

import asyncio
from collections.abc import Mapping
from functools import partial

from fairdraw.access.actions import Caller
from fairdraw.access.authenticator import Authenticator
from fairdraw.access.permissions import PlayerToken, Principal
from fairdraw.access.staff import is_person
from fairdraw.access.tokens import Tokens
from fairdraw.app import Fairdraw
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.codes.messages import CodeRequest, UseRequest
from fairdraw.codes.registry import Elsewhere
from fairdraw.draws.grants import Grant, exchange_request
from fairdraw.draws.messages import USER_AGENT_MAX
from fairdraw.errors import FairdrawError, SetupError
from fairdraw.guards.guards import Guards
from fairdraw.players.views import ViewRequest
from fairdraw.server import reports, retention, wins
from fairdraw.server.database_runtime import DatabaseRuntime
from fairdraw.server.draw_pipeline import DirectPlayer
from fairdraw.server.drawings import schedule
from fairdraw.server.drawings.counting import Counting
from fairdraw.server.jobs import JobRunner, check_health, prune, store_statistics
from fairdraw.server.live_statistics import INTERVAL_MS, LiveStatistics
from fairdraw.server.metrics import Metrics
from fairdraw.server.readiness import WriteProbe
from fairdraw.server.writer.messages import CodeOutcome
from fairdraw.settings import Settings
from fairdraw.storage import pruning
from fairdraw.storage.campaign_database import CampaignDatabase
from fairdraw.storage.databases import PlacementKey
from fairdraw.values.addresses import Address, Ranges, client_address, parse_range
from fairdraw.values.times import Clock, system_clock

REFILL_EVERY_S = 0.5
HEALTH_EVERY_S = 0.5
FOLLOW_EVERY_S = 0.3
FLUSH_EVERY_S = 0.5


class Worker:
    """One server process: a runtime for each database, the guards, the keys in memory and the jobs."""

    def __init__(self, app: Fairdraw, loop: asyncio.AbstractEventLoop, clock: Clock = system_clock) -> None:
        self.app = app
        self.metrics = Metrics()
        self.statistics = LiveStatistics()
        self.guards = Guards(app.settings, app.redis, clock) if app.settings.guards == "on" else None
        self.runtimes = {
            storage.name: DatabaseRuntime(app, storage, self.guards, self.statistics, self.metrics, loop)
            for storage in app.databases.all
        }
        self.home = home = self.runtimes[app.storage.name]
        self.call = home.call
        tokens, self.proxies = edge_of(app.settings)
        self.access = Authenticator(
            lambda: loop.run_in_executor(home.background, app.keys.active), tokens, self.test_secret_of
        )
        self.write_probe = WriteProbe(app.storage, loop)
        self._stop_delivery = app.events.start_delivery()
        sealing = asyncio.Lock()
        self._counting = {name: Counting(app, runtime, sealing) for name, runtime in self.runtimes.items()}
        self._schedules = [
            schedule.Schedule(app, runtime, self._counting[name]) for name, runtime in self.runtimes.items()
        ]
        self._jobs = JobRunner(loop)
        self._schedule_jobs()

    def _schedule_jobs(self) -> None:
        jobs = self._jobs
        for runtime in self.runtimes.values():
            storage = runtime.storage
            running_time = pruning.RunningTime()
            jobs.every_in(runtime.job_thread, pruning.EVERY_S, partial(prune, storage, running_time))
            look_after_wins = partial(wins.look_after_wins, self.app.pool, storage, running_time)
            jobs.every_in(runtime.job_thread, wins.EVERY_S, look_after_wins)
            jobs.every(
                reports.EVERY_S, partial(reports.keep_tallies, self.app.reports, storage, runtime.job_thread)
            )
            if self.app.periods.are_set:
                remove = partial(retention.remove_old_data, self.app.periods, runtime, running_time)
                jobs.every(retention.EVERY_S, remove)
            if self.app.pool:
                jobs.every_in(runtime.job_thread, REFILL_EVERY_S, partial(self.app.pool.refill, storage))
            if isinstance(storage, CampaignDatabase):
                jobs.every(HEALTH_EVERY_S, partial(check_health, storage, runtime.background))
        for each in self._schedules:
            jobs.every(schedule.EVERY_S, each.start_due)
        home = self.home
        store = partial(store_statistics, self.statistics, self.metrics, home.batcher)
        jobs.every(INTERVAL_MS / 1000, store, aligned=True)
        if self.guards:
            jobs.every_in(
                home.background, FOLLOW_EVERY_S, partial(self.guards.blocklist.follow, home.storage)
            )
            jobs.every_in(home.job_thread, FLUSH_EVERY_S, partial(self.guards.verdicts.flush, home.storage))
            jobs.every_in(home.job_thread, FLUSH_EVERY_S, partial(self.guards.hits.flush, home.storage))

    def runtime_of(self, campaign_id: str) -> DatabaseRuntime:
        """Return the runtime of a campaign's database, as far as memory knows it."""
        name = self.home.campaign_cache.elsewhere.get(campaign_id)
        if name is None:
            return self.home
        return self.runtimes[self.app.databases.named(name).name]

    async def runtime_at(self, placement: PlacementKey) -> DatabaseRuntime:
        """Return the runtime of the database that holds a campaign or a code set."""
        databases = self.app.databases
        storage = databases.remembered(placement) or await self.call(databases.at, placement)
        return self.runtimes[storage.name]

    async def counting_for(self, campaign_id: str) -> Counting:
        """Return what counts and seals the drawings of a campaign's database."""
        runtime = await self.runtime_at(("campaign", campaign_id))
        return self._counting[runtime.storage.name]

    async def find_campaign(self, campaign_id: str, *, latest: bool = False) -> CachedCampaign | None:
        """Look a campaign up in memory. With `latest`, one made a moment ago is found too."""
        runtime = self.runtime_of(campaign_id)
        campaigns = runtime.campaigns.peek()
        if campaigns is None or (latest and campaign_id not in campaigns):
            campaigns = await runtime.campaigns.latest()
        if campaign_id in campaigns:
            return campaigns[campaign_id]
        if self.runtime_of(campaign_id) is not runtime:  # the load showed that it is in another database
            return await self.find_campaign(campaign_id, latest=latest)
        runtime.campaign_cache.refuse_if_unreadable(campaign_id)
        return None

    async def campaign(self, campaign_id: str) -> CachedCampaign:
        """Return a campaign, however new it is, or raise NotFound."""
        campaign = await self.find_campaign(campaign_id, latest=True)
        if campaign is None:
            raise unknown_campaign(campaign_id)
        return campaign

    async def session_holder(self, key_id: str) -> Principal | None:
        """Return the person or the key that a session names, unless they were disabled or it was revoked."""
        if is_person(key_id):
            return await self.call(self.app.staff.principal, key_id)
        return await self.access.with_key_id(key_id)

    async def test_secret_of(self, campaign_id: str) -> str | None:
        """Return what signs a rehearsal's test players. It is read anew, since the id may have changed hands."""
        campaign = (await self.home.campaigns.latest()).get(campaign_id)
        return campaign.test_secret if campaign else None

    def direct_player(self, token: PlayerToken, peer: str, headers: Mapping[str, str]) -> DirectPlayer:
        """Describe a token's player by their connection, behind any trusted proxies."""
        address = client_address(peer, [headers.get("x-forwarded-for", "")], self.proxies)
        user_agent = headers.get("user-agent")
        if user_agent:
            user_agent = user_agent[:USER_AGENT_MAX]
        return DirectPlayer(token, address, user_agent)

    async def admit_reader(self, player: DirectPlayer, campaign_id: str) -> None:
        """Raise if the campaign is unknown, or the player asks too often for things other than draws."""
        campaign = await self.campaign(campaign_id)
        if self.guards:
            self.guards.admit_reader(campaign.policy, player.token.user_id, player.address)

    def own_view_request(
        self, player: DirectPlayer, campaign: CachedCampaign, before: int | None, only_wins: bool
    ) -> ViewRequest:
        """Admit a player's read of themselves, or raise. A block that passes for a loss is not looked up."""
        token = player.token
        subjects: tuple[str, ...] = ()
        if self.guards:
            self.guards.admit_reader(campaign.policy, token.user_id, player.address)
            if campaign.rules.when_blocked == "refuse":
                subjects = self.guards.block_candidates(
                    campaign.policy, token.user_id, player.address, token.device_id
                )
        return ViewRequest(campaign.rules.id, token.user_id, before, only_wins, token.segment, subjects)

    async def exchange(
        self, caller: Caller, campaign_id: str, user_id: str, code: str, address: Address | None
    ) -> Grant | FairdrawError:
        """Exchange a code for chances. A wrong code counts against the player and their address."""
        if address and (await self.campaign(campaign_id)).policy.is_gateway(address):
            address = None  # a crowd shares it, so its misses are no one guesser's
        request = exchange_request(self.app.settings, caller, campaign_id, user_id, code, address)
        runtime = await self.runtime_at(("campaign", campaign_id))
        return await runtime.batcher.submit(self.app.commit_grants, request)

    async def at_till(self, request: CodeRequest | UseRequest) -> CodeOutcome:
        """Return the answer or the refusal to a till's request, from the database that holds the code."""
        runtime = await self.runtime_at(request.set_number) if isinstance(request, UseRequest) else self.home
        answer = await runtime.redemptions.ask(request)
        if isinstance(answer, Elsewhere):
            return await self.ask_elsewhere(request, answer)
        return answer

    async def ask_elsewhere(self, request: CodeRequest | UseRequest, elsewhere: Elsewhere) -> CodeOutcome:
        """Take a till's request to the database that the home one named."""
        runtime = await self.runtime_at(elsewhere.database_number)
        return await runtime.redemptions.ask(request)

    async def close(self) -> None:
        self._stop_delivery()
        self._jobs.stop()
        self.write_probe.close()
        await asyncio.gather(*(each.close() for each in self._schedules))
        await asyncio.gather(*(runtime.close() for runtime in self.runtimes.values()))
        self.app.close()


def edge_of(settings: Settings) -> tuple[Tokens, Ranges]:
    """Return the checker of player tokens, and the trusted proxies."""
    try:
        proxies = Ranges(map(parse_range, settings.trusted_proxies.replace(",", " ").split()))
    except ValueError as error:
        raise SetupError(f"FAIRDRAW_TRUSTED_PROXIES: an entry {error}") from None
    return Tokens(settings.token_secret), proxies
