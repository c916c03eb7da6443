"""The `staff` commands."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from cyclopts import App, Parameter
from msgspec.structs import replace

from fairdraw.access.staff import Invitation, Member
from fairdraw.cli.serve import PORT_DEFAULT
from fairdraw.cli.terminal import DEFAULTS, Common, cell, table, tell, warn
from fairdraw.errors import InvalidRequest

app = App(name="staff")

StaffRole = Literal["admin", "marketer", "support", "fulfil", "read", "redeem"]
Campaigns = Annotated[
    list[str] | None,
    Parameter(help="Limit them to this campaign. May be repeated. Without it, they have all."),
]
Url = Annotated[str, Parameter(env_var="FAIRDRAW_URL", help="Where staff reach the server, for the link.")]

URL_DEFAULT = f"http://127.0.0.1:{PORT_DEFAULT}"


@app.command
def invite(
    email: str,
    /,
    *,
    role: StaffRole,
    campaign: Campaigns = None,
    url: Url = URL_DEFAULT,
    common: Common = DEFAULTS,
) -> None:
    """Print a one-time link with which a person sets their password. Inviting someone again resets them."""
    origin = _origin_of(url)
    with common.open() as fairdraw:
        invitation = fairdraw.staff.invite(email, role, campaigns=campaign)
    _show_link(invitation, origin, common)


@app.command
def reset(email: str, /, *, url: Url = URL_DEFAULT, common: Common = DEFAULTS) -> None:
    """End a person's password and sessions, and print a new link. It also enables someone who was disabled."""
    origin = _origin_of(url)
    with common.open() as fairdraw:
        invitation = fairdraw.staff.reset(email)
    _show_link(invitation, origin, common)


@app.command
def change(email: str, /, *, role: StaffRole, campaign: Campaigns = None, common: Common = DEFAULTS) -> None:
    """Set a person's role and campaigns. They stay signed in."""
    with common.open() as fairdraw:
        member = fairdraw.staff.change(email, role, campaigns=campaign)
    common.show(member, _access_of(member))
    warn(member.warnings)


@app.command(name="list")
def list_staff(*, common: Common = DEFAULTS) -> None:
    """List the staff."""
    with common.open() as fairdraw:
        members = fairdraw.staff.list()
    rows = [
        (m.id, m.email, m.role, m.campaigns and ",".join(m.campaigns), m.state, m.signed_in, m.name or None)
        for m in members
    ]
    common.show(members, table(("ID", "EMAIL", "ROLE", "CAMPAIGNS", "STATE", "SIGNED IN", "NAME"), rows))
    warn(warning for member in members for warning in member.warnings)


@app.command
def disable(email: str, /, *, common: Common = DEFAULTS) -> None:
    """End a person's sessions, password and link, on every server at once."""
    with common.open() as fairdraw:
        member = fairdraw.staff.disable(email)
    common.show(member, f"Disabled {member.email}.")


def _origin_of(url: str) -> str:
    fault = InvalidRequest("--url must be the server's address, such as https://draws.example.com")
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise fault from None
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise fault
    return f"{parts.scheme}://{parts.netloc}"


def _show_link(invitation: Invitation, origin: str, common: Common) -> None:
    tell(_access_of(invitation))
    tell(
        f"Send them this link. It works once, until {cell(invitation.link_expires)}, and cannot be shown again."
    )
    if invitation.signed_in:
        tell("Their old password and sessions have ended.")
    if origin == URL_DEFAULT:
        tell("If they reach the server at another address, put that in the link, or set FAIRDRAW_URL.")
    link = origin + invitation.link
    common.show(replace(invitation, link=link), link)
    warn(invitation.warnings)


def _access_of(member: Member) -> str:
    campaigns = ", ".join(member.campaigns or ["every campaign"])
    return f"{member.email} has the role {member.role}, for {campaigns}."
