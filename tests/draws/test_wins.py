import pytest

from fairdraw.draws import wins
from fairdraw.errors import AlreadyRedeemed, InvalidRequest, NotFound, NotOpen, Voided
from tests.support.campaigns import (
    CAMPAIGN,
    STICKER,
    all_rows,
    apply,
    draw_batch,
    log_types,
    outcomes,
    players,
    prize,
)


def with_codes(app, stock):
    apply(app, prize(stock=stock, code_set="mugs"), code_sets=[{"id": "mugs"}])
    return draw_batch(app, players(stock + 1))


def test_pages_and_filters_give_each_win_once(app, monkeypatch):
    monkeypatch.setattr(wins, "PAGE_SIZE", 2)
    monkeypatch.setattr(wins, "SCAN_MAX", 3)
    apply(app, prize(stock=3), STICKER)
    ids = [draw.id for draw in draw_batch(app, players(7))]
    app.wins.fulfil(ids[1])
    app.wins.fulfil(ids[6])
    app.wins.revoke(ids[6], "fraud")

    def listed(**filters):
        return [win.id for win in app.wins.all(CAMPAIGN, **filters)]

    assert [win.user_id for win in app.wins.page(CAMPAIGN).wins] == players(2)
    assert (listed(), listed(prize="sticker")) == (ids, ids[3:])
    assert (listed(status="fulfilled"), listed(status="revoked")) == ([ids[1]], [ids[6]])
    assert listed(prize="mug", status="pending") == [ids[0], ids[2]]
    for wrong in ({"prize": "car"}, {"status": "sent"}, {"after": -1}):
        with pytest.raises(InvalidRequest):
            app.wins.page(CAMPAIGN, **wrong)


def test_revoking_voids_the_current_code_and_restocks_once(app):
    first, second, _ = with_codes(app, 2)
    replacement = app.codes.replace(first.code).code
    app.wins.revoke(second.id, "fraud")
    assert outcomes(draw_batch(app, ["a"])) == ["lost"]

    for _ in range(2):
        assert app.wins.revoke(first.id, "fraud", restock=True).restocked

    assert {app.codes.check(code).state for code in (replacement, second.code)} == {"voided"}
    assert outcomes(draw_batch(app, ["a", "b"])) == ["mug", "lost"]
    assert log_types(app).count("revoke_win") == 2
    assert app.check().problems == []


def test_refused_fulfilment_or_revocation_changes_nothing(app):
    redeemed, revoked, pending, lost = with_codes(app, 3)
    app.codes.redeem(redeemed.code)
    app.wins.revoke(revoked.id, "fraud")
    before = all_rows(app)
    with pytest.raises(AlreadyRedeemed):
        app.wins.revoke(redeemed.id, "fraud", restock=True)
    with pytest.raises(Voided):
        app.wins.fulfil(revoked.id)
    for unknown in (lost.id, "spring.999999999999", "spring", "autumn.1"):
        with pytest.raises(NotFound):
            app.wins.fulfil(unknown)
    assert all_rows(app) == before

    head = app.campaigns.close(CAMPAIGN).log_head
    with pytest.raises(NotOpen):
        app.wins.revoke(pending.id, "fraud", restock=True)
    assert app.wins.revoke(pending.id, "fraud").status == "revoked"
    assert app.campaigns.get(CAMPAIGN).log_head == head
    assert app.check().problems == []
