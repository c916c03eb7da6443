"""Dates at the two ends of the calendar, wherever a request can hold one."""

from datetime import datetime

import pytest

from fairdraw.guards.blocks import NewBlock, store_blocks
from fairdraw.values.times import to_ms
from tests.api.shop import campaign_toml, new_id, refusal
from tests.web.signing_in import sign_in

PAST_THE_END = "9999-12-31T23:59:59-05:00"
FAR = [PAST_THE_END, "0001-01-01T00:00:00+05:00", "0001-01-01T00:00:00Z"]


@pytest.mark.parametrize("far", FAR)
def test_a_far_expiry_is_refused_and_blocks_no_one(shop, far):
    name = new_id()
    post, path = shop.admin.post, "/v1/blocks/import"

    for answer in (
        post("/v1/blocks", json={"kind": "account", "value": name, "expires": far}),
        post(path, params={"kind": "account", "expires": far}, content=name),
        post(path, content=f"kind,value,expires\naccount,{name},{far}\n"),
    ):
        assert refusal(answer)[0] == 400 and "expires" in answer.text
    assert not shop.blocks.among([("account", name)])


def test_the_last_second_in_utc_is_an_expiry(shop):
    block = {"kind": "account", "value": new_id(), "expires": "9999-12-31T23:59:59Z"}

    assert shop.admin.post("/v1/blocks", json=block).json()["expires"] == block["expires"]


def test_a_stored_block_that_ends_past_the_calendar_lists_and_lifts(each_shop):
    shop, name = each_shop, new_id()
    block = NewBlock(f"account:{name}", "", to_ms(datetime.fromisoformat(PAST_THE_END)))
    shop.storage.write(lambda tx: store_blocks(tx, [block]))

    listed = {each["value"]: each["expires"] for each in shop.admin.get("/v1/blocks").json()["blocks"]}
    assert listed[name].startswith("9999-12-31T23:59:59")
    assert name in sign_in(shop.server, shop.secrets["admin"]).get("/console/guards").text
    assert shop.admin.post("/v1/blocks/remove", json={"kind": "account", "value": name}).status_code == 200


@pytest.mark.parametrize("far", [*FAR, "9999-12-31T23:59:59.9999999Z"])
def test_other_dates_refuse_the_same_values(shop, far):
    grant = {"user_id": "alice", "reference": "order", "expires": far}
    answers = [
        shop.admin.post(f"/v1/campaigns/{shop.new_campaign()}/grants", json=grant),
        *(
            shop.admin.post("/v1/code-sets", json={"id": new_id(), key: far})
            for key in ("valid_from", "expires")
        ),
        *(
            shop.admin.post(
                "/v1/campaigns",
                content=campaign_toml(new_id(), top=f"{key} = {far}"),
                headers={"content-type": "application/toml"},
            )
            for key in ("starts", "ends")
        ),
    ]

    assert [refusal(answer)[0] for answer in answers] == [400] * 5
