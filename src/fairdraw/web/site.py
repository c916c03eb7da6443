"""All the pages, as one router for the server."""

from litestar import Router

from fairdraw.web import login
from fairdraw.web.console import code_sets, editor, guards, keys, launch, players, wins
from fairdraw.web.pages import static_file
from fairdraw.web.play import routes as play
from fairdraw.web.session import show_error
from fairdraw.web.till import routes as till


def build_site(*, demo: bool) -> Router:
    """Demo players exist only with `demo`."""
    handlers = [
        static_file,
        login.show_login,
        login.log_in,
        login.log_out,
        *launch.HANDLERS,
        *editor.HANDLERS,
        *till.HANDLERS,
        *(play.DEMO_HANDLERS if demo else play.HANDLERS),
        *code_sets.HANDLERS,
        *wins.HANDLERS,
        *players.HANDLERS,
        *guards.HANDLERS,
        *keys.HANDLERS,
    ]
    return Router(
        "/", route_handlers=handlers, include_in_schema=False, exception_handlers={Exception: show_error}
    )
