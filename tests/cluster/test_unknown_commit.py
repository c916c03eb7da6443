"""The connection breaks after PostgreSQL has committed, and before it has said so."""

import pytest

from tests.api.shop import Shop, draw, refusal
from tests.support.cutter import Cutter


@pytest.fixture
def cutter(postgres):
    with Cutter(postgres.port) as cutter:
        yield cutter


def test_unknown_commit_is_no_loss_and_its_retry_spends_nothing(postgres, postgres_url, cutter, serve):
    with Shop(postgres_url) as shop:
        campaign = shop.new_campaign(top='when_busy = "no_prize"')
        server = serve(postgres_url.replace(f":{postgres.port}/", f":{cutter.port}/"))
        client = server.client(shop.secrets["admin"])

        cutter.cut_next_commit("alice")
        assert refusal(draw(client, campaign, "alice")) == (503, "busy")
        [stored] = shop.player(campaign, "alice").draws
        assert draw(client, campaign, "alice").json()["code"] == stored.code
        assert shop.campaigns.get(campaign).draws == 1

        def redeem():
            body = {"code": stored.code, "reference": "order-1"}
            return client.post("/v1/redemptions", json=body, headers={"Idempotency-Key": "order-1"})

        cutter.cut_next_commit("order-1")
        assert refusal(redeem()) == (503, "busy")
        assert shop.codes.check(stored.code).state == "redeemed"
        assert redeem().json()["status"] == "redeemed"
