"""The API's reference names the roles that the server admits."""

import re

from fairdraw.access.permissions import ROLES
from tests.access.routes import ADMITTED
from tests.docs.pages import DOCS, prose

API = prose(DOCS / "reference/api.md")


def roles_in(cell):
    """A cell of the column "Roles besides `admin`", in the words of roles.txt."""
    if cell == "No key needed":
        return {"anyone"}
    if cell == "Only a token":
        return {"player"}
    return {"admin", *re.findall(r"`(\w+)`", cell.replace("a token", "`player`"))}


def test_each_route_is_listed_with_its_roles():
    listed = {}
    for routes, cell in re.findall(r"^\| (`[A-Z]+ /.*?) \|(.*?)\|", API, re.MULTILINE):
        listed |= dict.fromkeys(re.findall(r"`(.*?)`", routes), roles_in(cell.strip()))
    served = {route for route in ADMITTED if " /v1/" in route}

    assert listed == {route: ADMITTED[route] - {"unlimited"} for route in served | set(listed)}


def test_each_role_is_explained():
    section = API.partition("## Roles\n")[2].partition("\n#")[0]
    explained = re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)

    assert set(ROLES) - set(explained) == {"player"}  # its row is "A player token"
