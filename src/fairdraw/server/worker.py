"""What one server process keeps running around its installation."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from fairdraw.access.authenticator import Access
from fairdraw.access.tokens import Tokens
from fairdraw.app import Fairdraw
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.codes.redemption import CodeRequest, UseRequest, commit_redemptions
from fairdraw.codes.registry import Elsewhere
from fairdraw.errors import Busy, SetupError
from fairdraw.server import live_statistics
from fairdraw.server.database_runtime import DatabaseRuntime
from fairdraw.server.metrics import Metrics
from fairdraw.server.readiness import WriteProbe
from fairdraw.settings import Settings
from fairdraw.storage.databases import Place
from fairdraw.values.addresses import Ranges, parse_range
from fairdraw.values.times import system_clock

FLUSH_EVERY_S = 0.5
FOLLOW_EVERY_S = 0.3


class Worker:
    def __init__(self, app: Fairdraw, loop: asyncio.AbstractEventLoop) -> None:
        settings = app.settings
        self.app = app
        self.metrics = Metrics()
        self.guards = guards = app.guarded_draws() if settings.guards == "on" else None
        self.runtimes = {
            each.name: DatabaseRuntime(app, each, guards, self.metrics, loop) for each in app.databases.all
        }
        self.home = home = self.runtimes[app.storage.name]
        self.call = home.call
        tokens, self.proxies = edge_of(settings)
        self.access = Access(lambda: loop.run_in_executor(home.background, app.keys.active), tokens)
        self.write_probe = WriteProbe(app.storage, loop)
        self._stop_delivery = app.events.start_delivery()
        self.pulse = live_statistics.LiveStatistics()
        home.chores.append(loop.create_task(self._store_pulse()))
        if guards:
            home.every(FOLLOW_EVERY_S, partial(guards.blocklist.follow, app.storage), home.background)
            home.every(FLUSH_EVERY_S, partial(guards.verdicts.flush, app.storage), home.chore_thread)

    def runtime_of(self, campaign_id: str) -> DatabaseRuntime:
        """For a campaign whose listing was found."""
        name = self.home.directory.elsewhere.get(campaign_id)
        return self.runtimes[self.app.databases.named(name).name] if name else self.home

    async def runtime_at(self, place: Place) -> DatabaseRuntime:
        databases = self.app.databases
        return self.runtimes[(databases.remembered(place) or await self.call(databases.at, place)).name]

    async def listing(self, campaign_id: str, *, latest: bool = False) -> CachedCampaign | None:
        """With `latest`, a campaign made a moment ago is found too, by one load for all who ask."""
        runtime = self.runtime_of(campaign_id)
        listings = runtime.campaigns.peek()
        found = listings.get(campaign_id) if listings else None
        if found is None and (latest or listings is None):
            found = (await runtime.campaigns.latest()).get(campaign_id)
        if found is None and self.runtime_of(campaign_id) is not runtime:
            return await self.listing(campaign_id, latest=latest)
        if found is None:
            runtime.directory.refuse_if_unreadable(campaign_id)
        return found

    async def at_till(self, request: CodeRequest | UseRequest) -> Any:
        """The answer or the refusal, from the database that holds the code."""
        runtime = await self.runtime_at(request.set_number) if isinstance(request, UseRequest) else self.home
        answer = await runtime.batcher.submit(commit_redemptions, request)
        if isinstance(answer, Elsewhere):
            return await (await self.runtime_at(answer.database_number)).batcher.submit(
                commit_redemptions, request
            )
        return answer

    async def close(self) -> None:
        self._stop_delivery()
        self.write_probe.close()
        await asyncio.gather(*(runtime.close() for runtime in self.runtimes.values()))
        self.app.close()

    async def _store_pulse(self) -> None:
        while True:
            await asyncio.sleep(
                (live_statistics.BEAT_MS - system_clock() % live_statistics.BEAT_MS) / 1000 + 0.01
            )
            if beats := self._take_beats():
                with suppress(Busy):  # the live view shows a gap
                    await self.home.batcher.submit(live_statistics.commit_beats, beats)

    def _take_beats(self) -> dict[str, live_statistics.Beat]:
        beats = self.pulse.take()
        self.metrics.count_draws(beats.values())
        return beats


def edge_of(settings: Settings) -> tuple[Tokens, Ranges]:
    """The checker of player tokens, and the trusted proxies."""
    try:
        proxies = Ranges(map(parse_range, settings.trusted_proxies.replace(",", " ").split()))
    except ValueError as error:
        raise SetupError(f"FAIRDRAW_TRUSTED_PROXIES: an entry {error}") from None
    return Tokens(settings.token_secret), proxies
