"""The sample campaign and what to try with it."""

from itertools import count
from pathlib import Path

import msgspec

from fairdraw.app import Fairdraw
from fairdraw.campaigns.file import read_file
from fairdraw.errors import NotFound

_KEY_NAME = "made by fairdraw demo"


def prepare_demo(fairdraw: Fairdraw, url: str) -> str:
    """Each run makes new keys and revokes those of the run before."""
    campaign_id = _demo_campaign(fairdraw)
    for key in fairdraw.keys.active().values():
        if key.name == _KEY_NAME:
            fairdraw.keys.revoke(key.id)
    draw_key, admin_key = (fairdraw.keys.create(role, _KEY_NAME).secret for role in ("draw", "admin"))
    campaign = f"{url}/v1/campaigns/{campaign_id}"
    return f"""
fairdraw is serving a sample campaign. Draw as the player "alice":

  curl {campaign}/draws -H 'Authorization: Bearer {draw_key}' -H 'Content-Type: application/json' \
-d '{{"user_id": "alice"}}'

See its stock, with the admin key:

  curl {campaign} -H 'Authorization: Bearer {admin_key}'

Or open the pages:

  Operator's console  {url}/console#key={admin_key}
  Player's wheel      {url}/play/{campaign_id}
  Cashier's till      {url}/redeem#key={admin_key}

API docs: {url}/docs
Ctrl-C stops the server.
"""


def _demo_campaign(fairdraw: Fairdraw) -> str:
    """The earlier run's campaign as the user left it, or a new one if that is over."""
    rules = read_file(Path(__file__).with_name("demo.toml"))
    for number in count(2):
        try:
            if fairdraw.campaigns.get(rules.id).state not in ("closed", "ended"):
                break
        except NotFound:
            fairdraw.campaigns.apply(rules)
            break
        rules = msgspec.structs.replace(rules, id=f"demo-{number}")
    return rules.id
