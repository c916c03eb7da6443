"""What the proof page says of a drawing that is not sealed."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from fairdraw import Fairdraw
from fairdraw.web.proof.texts import TEXTS
from tests.api.shop import new_id
from tests.support import beacon
from tests.support.campaigns import apply

IN_2020_MS = 1_577_836_800_000


@pytest.mark.parametrize(
    ("opens_h", "closes_h", "label", "is_overdue"),
    [
        (5, 9, "Not open yet", False),
        (-5, 9, TEXTS["en"]["open"], False),
        (-5, -1, "Closed, not yet sealed", False),
        (-5, -3, "Closed, not yet sealed", True),
    ],
)
def test_label_follows_the_clock_and_warns_once_the_round_is_due(shop, opens_h, closes_h, label, is_overdue):
    campaign = new_id()
    now = datetime.now(UTC)
    dates = {"opens": now + timedelta(hours=opens_h), "closes": now + timedelta(hours=closes_h)}
    drawing = {"id": "grand", "wait_minutes": 120, "prizes": [{"id": "car"}], **dates}
    with Fairdraw(shop.url, clock=lambda: IN_2020_MS) as earlier, beacon.unseen_by_servers():
        apply(earlier, id=campaign, public_proof=True, drawings=[drawing])

    html = shop.server.client().get(f"/proof/{campaign}").text

    assert re.findall(r'class="state">([^<]*)', html) == [label]
    assert (f'class="verdict wrong">{TEXTS["en"]["overdue"][:20]}' in html) == is_overdue
