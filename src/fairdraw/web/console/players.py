"""One player's history, for a support call. The `user_id` is posted, so that it stays out of proxies' logs."""

from litestar import Response, get, post

from fairdraw.api.routes.base import AnyRequest, ThisWorker
from fairdraw.web.session import form_of, page, signed_in


@get("/console/players", **signed_in("players.read"))
async def ask_for_player(request: AnyRequest) -> Response[bytes]:
    return page(request, "console/player.html", file=None)


@post("/console/players", **signed_in("players.read"))
async def show_player(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    return page(
        request,
        "console/player.html",
        file=await worker.call(worker.app.player_file, form.get("user_id", "")),
    )


HANDLERS = [ask_for_player, show_player]
