"""A campaign in Berlin, with every kind of end typed as 31 March."""

import re
from datetime import UTC, datetime

from tests.support.campaigns import apply, prize

LAST_DAY = "2091-03-31 24:00 CEST"


def berlin_campaign(app, id):
    """Returns the win of its one player, whose user_id is the campaign's id."""
    apply(
        app,
        prize(code_set=id, claim_days=14),
        id=id,
        timezone="Europe/Berlin",
        ends="2091-03-31",
        public_proof=True,
        limits={"draws_per_user": 1},
        code_sets=[{"id": id, "expires": "2091-03-31"}],
        drawings=[{"id": "grand", "prizes": [{"id": "car", "count": 1}]}],
    )
    win = app.draw(id, id)
    app.grant(id, id, "order-1", expires=datetime(2091, 3, 30, 22, tzinfo=UTC))
    return win


def zones_in(text):
    """What follows each date and time."""
    return set(re.findall(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)? ?([A-Z]*)", text))
