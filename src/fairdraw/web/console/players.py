"""One player's page, for a support call. Its address has a handle, so that the `user_id` stays out of logs."""

from typing import Annotated, Literal

from litestar import Response, get, post
from litestar.params import PathParameter, QueryParameter

from fairdraw.access.permissions import redact
from fairdraw.api.downloads import player_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker
from fairdraw.codes.browsing import StoredCode
from fairdraw.errors import NotFound
from fairdraw.players.handles import make_handle, user_id_of
from fairdraw.players.history import PlayerFile
from fairdraw.server.worker import Worker
from fairdraw.web.console.codes import page_of, page_with
from fairdraw.web.console.guards import SPANS
from fairdraw.web.console.wins import facts_of_wins
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, id_in, page, session_caller, signed_in, signed_in_as

Handle = Annotated[str, PathParameter()]


@get("/console/players", **signed_in("players.read"))
async def ask_for_player(
    request: AnyRequest, erased: Annotated[Literal["all", "but_block"] | None, QueryParameter()] = None
) -> Response[bytes]:
    return page(request, "console/players.html", erased=erased)


@post("/console/players", **signed_in("players.read"))
async def look_up(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    return await _redirect_to(worker, id_in(await form_of(request), "user_id"))


@get("/console/wins/{id:str}/player", **signed_in("players.read"))
async def go_to_winner(worker: ThisWorker, id: PathId) -> Response[bytes]:
    win = await worker.call(worker.app.wins.get, id)
    if win.user_id is None:
        raise NotFound("This win's player was erased.")
    return await _redirect_to(worker, win.user_id)


async def _redirect_to(worker: Worker, user_id: str) -> Response[bytes]:
    return redirect(f"/console/players/{await worker.call(make_handle, worker.app.storage, user_id)}")


@get("/console/players/{handle:str}", **signed_in("players.read"))
async def show_player(request: AnyRequest, worker: ThisWorker, handle: Handle) -> Response[bytes]:
    user_id = await worker.call(user_id_of, worker.app.storage, handle)
    file = await worker.call(worker.app.player_file, user_id, caller=session_caller(request))
    file = redact(signed_in_as(request), file)
    wins = [win for part in file.campaigns for win in part.wins]
    return page(
        request,
        "console/player.html",
        file=file,
        code_pages=_code_pages(request, file),
        spans=SPANS,
        is_erased=any(win.user_id is None for win in wins),
        **await facts_of_wins(worker, wins, [part.campaign for part in file.campaigns]),
    )


def _code_pages(request: AnyRequest, file: PlayerFile) -> dict[str, str]:
    """The page of each code or use, by its id, where this person may open it."""
    if not signed_in_as(request).may("codes.support"):
        return {}
    caller = session_caller(request)
    pages = {}
    for code in file.codes:
        if code.code and caller.may_use(code.code_set):
            pages[code.id] = page_of(request, StoredCode(code.row, code.code))
    for use in file.uses:
        if use.code and caller.may_use(use.code_set):
            pages[use.id] = f"{page_with(request, use.id, use.code)}#use-{use.id}"
    return pages


@get("/console/players/{handle:str}/export", **signed_in("players.read"))
async def export_player(request: AnyRequest, worker: ThisWorker, handle: Handle) -> Response[bytes]:
    user_id = await worker.call(user_id_of, worker.app.storage, handle)
    return await player_download(worker, signed_in_as(request), user_id)


@get("/console/players/{handle:str}/erase", **signed_in("players.erase"))
async def ask_to_erase(request: AnyRequest, worker: ThisWorker, handle: Handle) -> Response[bytes]:
    user_id = await worker.call(user_id_of, worker.app.storage, handle)
    outlook = await worker.call(worker.app.erase, user_id, dry_run=True)
    file = await worker.call(worker.app.player_file, user_id, caller=session_caller(request))
    return page(request, "console/player_erase.html", file=file, handle=handle, outlook=outlook)


@post("/console/players/{handle:str}/erase", **signed_in("players.erase"))
async def erase(request: AnyRequest, worker: ThisWorker, handle: Handle) -> Response[bytes]:
    user_id = await worker.call(user_id_of, worker.app.storage, handle)
    erased = await worker.call(worker.app.erase, user_id, caller=session_caller(request))
    return redirect(f"/console/players?erased={'but_block' if erased.block_kept else 'all'}")


HANDLERS = [ask_for_player, look_up, go_to_winner, show_player, export_player, ask_to_erase, erase]
