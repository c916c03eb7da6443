"""Every route and page that a server has, and who should reach each."""

import warnings
from pathlib import Path

from litestar.routes import HTTPRoute

from fairdraw.api.framework import build_framework
from fairdraw.web.site import build_site


def _read_table():
    admitted = {}
    for block in Path(__file__).with_name("roles.txt").read_text().split("\n\n")[1:]:
        roles, *routes = block.strip().splitlines()
        admitted |= {route.strip(): set(roles.removesuffix(":").split()) for route in routes}
    return admitted


ADMITTED = _read_table()  # the roles, by route


def framework(worker, site):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Litestar's own
        return build_framework(worker, site)


def declared_routes(*, demo=False):
    """The permission that each one declares, by such names as "GET /v1/campaigns/{id}"."""
    return {
        f"{method} {route.path_format}": handler.opt.get("permission", "nothing")
        for route in framework(None, build_site(demo=demo).router).routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        for method in handler.http_methods - {"OPTIONS"}
    }


def is_page(route):
    """Whether it takes a session, and no key."""
    return route.split()[1].startswith(("/console", "/redeem"))
