"""Pages write an end as it was typed, and times in their campaign's zone."""

from tests.api.shop import new_id
from tests.support.berlin import LAST_DAY, berlin_campaign, zones_in
from tests.web.signing_in import sign_in


def test_pages_show_ends_as_typed_and_times_in_the_campaigns_zone(shop):
    campaign = new_id()
    win = berlin_campaign(shop, campaign)
    client = sign_in(shop.server, shop.secrets["admin"])
    home = f"/console/campaigns/{campaign}"
    before = f"?after={campaign[:-1]}"

    def send(path, **form):
        return client.post(path, data={"csrf": client.csrf, **form}, follow_redirects=True).text

    for listing in ("/console", "/console/code-sets"):
        assert LAST_DAY in client.get(listing + before).text, listing
    with_ends = [home, f"{home}/drawings/grand", f"/console/code-sets/{campaign}", f"/proof/{campaign}"]
    for path in [*with_ends, f"{home}/wins", f"/console/wins/{win.id}"]:
        text = client.get(path).text
        assert zones_in(text) and zones_in(text) <= {"CET", "CEST"}, path
        assert (LAST_DAY in text) or path not in with_ends, path
    player = send("/console/players", user_id=campaign)
    assert "2091-03-30 24:00 CEST" in player and zones_in(player) <= {"CET", "CEST"}
