"""All the pages, gathered for the server."""

from functools import partial

from litestar import Router

from fairdraw.api.visit import Site
from fairdraw.web import login
from fairdraw.web.console import (
    account,
    actions,
    code_sets,
    codes,
    drawings,
    entrants,
    guards,
    keys,
    launch,
    players,
    rehearsal,
    reports,
    staff,
    upload,
    wins,
)
from fairdraw.web.console.editor import looks
from fairdraw.web.console.editor import routes as editor
from fairdraw.web.forms import keep_answers
from fairdraw.web.play import routes as play
from fairdraw.web.play.page import PlayPages
from fairdraw.web.proof import routes as proof
from fairdraw.web.session import show_error
from fairdraw.web.static_files import prepared_files, static_file
from fairdraw.web.till import routes as till


def build_site(*, demo: bool) -> Site:
    """Gather the console, the till, the player's page and the proof. Demo players exist only with `demo`."""
    handlers = [
        static_file,
        *login.HANDLERS,
        *launch.HANDLERS,
        *drawings.HANDLERS,
        *editor.HANDLERS,
        *rehearsal.HANDLERS,
        *looks.HANDLERS,
        *code_sets.HANDLERS,
        *codes.HANDLERS,
        *upload.HANDLERS,
        *entrants.HANDLERS,
        *wins.HANDLERS,
        *reports.HANDLERS,
        *players.HANDLERS,
        *guards.HANDLERS,
        *keys.HANDLERS,
        *staff.HANDLERS,
        *account.HANDLERS,
        *actions.HANDLERS,
    ]
    console_error = partial(show_error, template="console/error.html")
    console = Router(
        "/",
        route_handlers=handlers,
        before_request=rehearsal.note_rehearsal,
        exception_handlers={Exception: console_error},
        middleware=[keep_answers],
    )
    pages = PlayPages(demo=demo)
    player = play.build_router(pages, demo=demo)
    router = Router(
        "/", route_handlers=[console, till.router, player, proof.build_router()], include_in_schema=False
    )
    return Site(router, prepared_files(), pages.page_for, play.show_wrong_link)
