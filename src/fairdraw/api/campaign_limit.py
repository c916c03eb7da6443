"""Holds a key or a person to the campaigns that they are limited to, before any route or page runs."""

from typing import Any

from litestar import Request
from msgspec.structs import replace

from fairdraw.access.permissions import Permission, Principal
from fairdraw.campaigns.limits import own_sets
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.codes.sets import unknown_set
from fairdraw.server.worker import Worker


async def hold_to_limit(
    request: Request[Any, Any, Any], principal: Principal, permission: Permission
) -> Principal:
    """Refuse a path that names another's campaign, win or code set, just as if there were none.

    For a route about codes, the principal comes back with its sets. A list or a search must filter by itself.
    """
    if principal.campaigns is None:
        return principal
    path = request.scope["path_template"]
    named = request.path_params.get("id", "")
    if "/wins/{id}" in path:
        named = named.rpartition(".")[0]
    if ("/campaigns/{id}" in path or "/wins/{id}" in path) and not principal.covers(named):
        raise unknown_campaign(named)
    is_of_set = "/code-sets/{id}" in path
    if is_of_set or permission.startswith(("code_sets.", "codes.", "players.")):
        worker: Worker = request.app.state.worker
        sets = await worker.call(own_sets, worker.app.databases, principal.campaigns)
        if is_of_set and named not in sets:
            raise unknown_set(named)
        return replace(principal, code_sets=sets)
    return principal
