"""What the forms for keys and for staff share: a role, a limit to campaigns, and faults shown in place."""

from collections.abc import Iterable, Mapping
from typing import cast

from fairdraw.access.limits import Limit, unknown_in
from fairdraw.access.permissions import Role
from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.errors import InvalidRequest

ROLE_SUMMARIES: dict[str, str] = {
    "admin": "Everything, including staff and keys",
    "marketer": "Campaigns, code sets and reports. Sees no live code and no player",
    "support": "Players, wins, single codes and blocks. Changes no rules",
    "fulfil": "Winners and their claims, to deliver prizes. Sees no code",
    "read": "Sees campaigns, winners, reports and actions. Changes nothing, and sees no code",
    "redeem": "Checks and redeems codes, at the till or from a checkout",
    "draw": "For a shop’s server: draws, grants chances and passes on claims",
    "issue": "For a shop’s server: issues codes, and voids its own",
}


def role_in(form: Mapping[str, str]) -> Role:
    return cast(Role, form.get("role", ""))  # keys and staff each check it


def ids_in(form: Mapping[str, str], field: str) -> list[str] | None:
    return form.get(field, "").replace(",", " ").split() or None


def faults_of(error: InvalidRequest) -> dict[str, str]:
    """A refusal's words, by the field that it is about. One about no field is raised, for the error page."""
    if "field" not in error.facts:
        raise error
    message = error.worded_for("console")
    return {error.facts["field"]: message[0].upper() + message[1:]}


async def unknown_campaigns(request: AnyRequest, limits: Iterable[Limit]) -> set[str]:
    distinct = set(limits)
    worker = worker_of(request)
    return await worker.call(
        worker.app.storage.read, lambda tx: {name for limit in distinct for name in unknown_in(tx, limit)}
    )
