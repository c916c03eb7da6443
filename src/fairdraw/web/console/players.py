"""One player's history, for a support call. The `user_id` is posted, so that it stays out of proxies' logs."""

from litestar import Response, get, post

from fairdraw.access.permissions import redact
from fairdraw.api.routes.base import AnyRequest, ThisWorker
from fairdraw.web.console.metadata_lines import as_lines
from fairdraw.web.session import form_of, page, signed_in, signed_in_as


@get("/console/players", **signed_in("players.read"))
async def ask_for_player(request: AnyRequest) -> Response[bytes]:
    return page(request, "console/player.html", file=None)


@post("/console/players", **signed_in("players.read"))
async def show_player(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    file = await worker.call(worker.app.player_file, form.get("user_id", ""))
    zone_of = worker.app.campaigns.zone_of
    zones = {part.campaign: await worker.call(zone_of, part.campaign) for part in file.campaigns}
    shown = redact(signed_in_as(request), file)
    return page(request, "console/player.html", file=shown, zones=zones, as_lines=as_lines)


HANDLERS = [ask_for_player, show_player]
