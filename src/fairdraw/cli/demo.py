"""The `demo` command: a sample campaign, and what to try with it."""

import secrets
import tomllib
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from fairdraw.api import serve as serving
from fairdraw.app import Fairdraw
from fairdraw.cli.serve import PORT_DEFAULT, Port
from fairdraw.cli.terminal import DEFAULTS, Common
from fairdraw.errors import FairdrawError, NotFound
from fairdraw.rules.file import parse_rules
from fairdraw.rules.model import Rules
from fairdraw.web.site import build_site

_KEY_NAME = "made by fairdraw demo"
_PACKS = "demo-packs"
_PACK_CODES = 3
_RUNS_FOR = timedelta(days=7)


def prepare_demo(fairdraw: Fairdraw, url: str) -> str:
    """Set up the sample campaign, and return the text to print. New keys replace those of the run before."""
    rules = _demo_campaign(fairdraw)
    campaign_id = rules.id
    for key in fairdraw.keys.active().values():
        if key.name == _KEY_NAME:
            fairdraw.keys.revoke(key.id)
    draw_key = fairdraw.keys.create("draw", _KEY_NAME).secret
    admin_key = fairdraw.keys.create("admin", _KEY_NAME).secret
    campaign = f"{url}/v1/campaigns/{campaign_id}"
    return f"""
fairdraw is serving a sample campaign. Draw as the player "alice":

  curl {campaign}/draws -H 'Authorization: Bearer {draw_key}' -H 'Content-Type: application/json' \
-d '{{"user_id": "alice"}}'

See its stock, with the admin key:

  curl {campaign} -H 'Authorization: Bearer {admin_key}'

Or open the pages:

  Operator's console  {url}/console#key={admin_key}
  Player's game       {url}/play/{campaign_id}
  Cashier's till      {url}/redeem#key={admin_key}
{_extras(fairdraw, rules, url)}
API docs: {url}/docs
Ctrl-C stops the server.
"""


def _extras(fairdraw: Fairdraw, rules: Rules, url: str) -> str:
    """The lines on the proof page and on pack codes, unless the user has edited those away."""
    lines = ""
    if rules.public_proof:
        lines += f"  Auditor's proof     {url}/proof/{rules.id}\n"
    if any(exchange.code_set == _PACKS for exchange in rules.exchanges):
        with suppress(FairdrawError):  # the user may have voided the set
            codes = "  ".join(fairdraw.codes.issue(_PACKS, _PACK_CODES))
            lines += f"\nPack codes, to type on the player's page for more chances: {codes}\n"
    return lines


def _demo_campaign(fairdraw: Fairdraw) -> Rules:
    """The earlier run's campaign as the user left it, or a new one if that is over."""
    sample = tomllib.loads(Path(__file__).with_name("demo.toml").read_text("utf-8"))
    rules = parse_rules({**sample, "ends": (datetime.now(UTC) + _RUNS_FOR).date()})
    numbers = count(2)
    while True:
        try:
            earlier = fairdraw.campaigns.get(rules.id)
        except NotFound:
            # An earlier run's sets stay as they are, since a new campaign may not change another's.
            new_sets = tuple(spec for spec in rules.code_sets if not _has_set(fairdraw, spec.id))
            return fairdraw.campaigns.apply(replace(rules, code_sets=new_sets)).campaign.rules
        if earlier.state not in ("closed", "ended"):
            return earlier.rules
        rules = replace(rules, id=f"demo-{next(numbers)}")


def _has_set(fairdraw: Fairdraw, set_id: str) -> bool:
    try:
        fairdraw.code_sets.get(set_id)
    except NotFound:
        return False
    return True


def demo(*, port: Port = PORT_DEFAULT, common: Common = DEFAULTS) -> None:
    """Serve a sample campaign, and print keys and commands to try it with."""
    host = serving.free_address("127.0.0.1", port)
    with common.open() as fairdraw:
        banner = prepare_demo(fairdraw, serving.url_of(host, port))
    settings = common.settings()
    # Demo players are signed for by a secret that lasts as long as this process.
    settings = replace(settings, token_secret=settings.token_secret or secrets.token_hex(32))
    serving.serve(settings, partial(build_site, demo=True), host, port, 1, banner)
