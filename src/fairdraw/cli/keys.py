"""The `keys` commands, and `actions`, which lists what keys and people did."""

from cyclopts import App

from fairdraw.access.actions import Action
from fairdraw.access.keys import Key
from fairdraw.access.permissions import Role
from fairdraw.cli.expiry import parse_expiry
from fairdraw.cli.terminal import DEFAULTS, Common, end_cell, table, tell, tell_next_page, warn

app = App(name="keys")


@app.command
def create(
    *,
    role: Role,
    name: str = "",
    code_set: list[str] | None = None,
    campaign: list[str] | None = None,
    expires: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Create a key and print it. It cannot be shown again.

    Args:
        role: What the key may do.
        name: A note on who holds it.
        code_set: Limit an issue or redeem key to this set. May be repeated.
        campaign: Limit a key of any other role but admin to this campaign. May be repeated.
        expires: A span such as 90d, or a date or time (UTC without an offset). By default it lasts.
    """
    with common.open() as fairdraw:
        key = fairdraw.keys.create(role, name, code_set, campaigns=campaign, expires=parse_expiry(expires))
    tell(f"Created the {role} key {key.id}. Keep it now: only its hash is stored.")
    common.show(key, key.secret)
    warn(key.warnings)


@app.command(name="list")
def list_keys(*, common: Common = DEFAULTS) -> None:
    """List the keys, without their secrets."""
    with common.open() as fairdraw:
        keys = fairdraw.keys.list()
    rows = [
        (key.id, key.role, key.created, key.revoked, end_cell(key.expires), _limit(key), key.name)
        for key in keys
    ]
    common.show(keys, table(("ID", "ROLE", "CREATED", "REVOKED", "EXPIRES", "LIMITED TO", "NAME"), rows))
    warn(warning for key in keys for warning in key.warnings)


def _limit(key: Key) -> str | None:
    return ",".join(key.code_sets or key.campaigns or ()) or None


@app.command
def revoke(id: str, /, *, common: Common = DEFAULTS) -> None:
    """Revoke a key. Running servers refuse it within a second."""
    with common.open() as fairdraw:
        key = fairdraw.keys.revoke(id)
    common.show(key, f"Revoked {key.id}.")


def actions(*, before: int | None = None, common: Common = DEFAULTS) -> None:
    """List who did what, newest first."""
    with common.open() as fairdraw:
        page = fairdraw.actions(before)
    rows = [
        (each.at, each.key_id, each.operation, _target_of(each), each.detail, each.key_name)
        for each in page.actions
    ]
    common.show(page, table(("AT", "KEY", "OPERATION", "TARGET", "DETAIL", "BY"), rows))
    tell_next_page(page.next_before)


def _target_of(action: Action) -> str:
    return f"{action.target} ({action.target_name})" if action.target_name else action.target
