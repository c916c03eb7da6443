"""What the forms for keys and for staff share: a role, a limit to campaigns, and faults shown in place."""

from collections.abc import Iterable, Mapping
from typing import cast

from fairdraw.access.permissions import Role
from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.errors import InvalidRequest
from fairdraw.storage.placements import databases_of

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


async def unknown_campaigns(request: AnyRequest, limits: Iterable[tuple[str, ...] | None]) -> set[str]:
    """The ids in these limits that no campaign has. One may be still to come, or be mistyped."""
    ids = {campaign_id for limit in limits for campaign_id in limit or ()}
    worker = worker_of(request)
    known = await worker.call(worker.app.storage.read, lambda tx: databases_of(tx, "campaign", ids))
    return ids - known.keys()
