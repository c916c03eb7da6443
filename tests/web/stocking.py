"""Things for the lists to show."""

import json

from tests.api.shop import campaign_toml, new_id
from tests.web.browsing import AWKWARD


def awkward_campaign(shop, **rules):
    """Every draw wins, and the campaign and its prize have awkward names."""
    name = json.dumps(AWKWARD, ensure_ascii=False)
    text = campaign_toml(new_id(), **rules).replace('"Sale"', name).replace('"10 off"', name)
    return shop.campaigns.apply_toml(text).campaign.id
