from fairdraw.access.actions import LOCAL, Caller
from fairdraw.wins.search import campaigns_with_wins, search
from tests.support.beacon import launch, seal_and_draw
from tests.support.campaigns import CAMPAIGN, apply, prize


def found(app, text, caller=LOCAL):
    return {win.id for win in search(app.databases, app.wins, text, caller, by_code=True)}


def test_one_text_finds_the_wins_of_a_player_and_of_a_code_even_a_replacement(app):
    apply(app, prize(code_set="mugs"), code_sets=[{"id": "mugs"}])
    first = app.draw(CAMPAIGN, "ann")
    replacement = app.codes.replace(first.code).code
    second = app.draw(CAMPAIGN, replacement)
    [issued] = app.codes.issue("mugs", user_id="ann")

    assert found(app, replacement) == {first.id, second.id}
    assert found(app, first.code) == found(app, "ann") == found(app, first.id) == {first.id}
    assert found(app, issued) == found(app, "Ann") == set()
    assert found(app, replacement, Caller(campaigns=("autumn",))) == set()


def test_a_campaign_is_listed_once_a_draw_or_a_drawing_has_given_a_win(app, clock):
    launch(app, clock, prizes=[prize(odds="1/1000000000")])
    apply(app, id="autumn")
    app.draw(CAMPAIGN, "ann")

    def listed(after="", caller=LOCAL):
        return [each.id for each in campaigns_with_wins(app.databases, after, caller)]

    assert listed() == []
    app.draw("autumn", "bob")
    [winner] = seal_and_draw(app, clock).winners

    assert listed() == ["autumn", CAMPAIGN]
    assert listed("autumn") == listed(caller=Caller(campaigns=(CAMPAIGN,))) == [CAMPAIGN]
    assert found(app, "ann") == {winner.win}
