"""Two people edit one campaign."""

import pytest

from tests.api.shop import campaign_toml, new_id
from tests.web.console.editing import Editor
from tests.web.console.test_editor import FULL
from tests.web.signing_in import sign_in


@pytest.fixture(scope="module")
def admin(shop):
    return sign_in(shop.server, shop.secrets["admin"])


def test_only_ones_own_changes_apply_however_often_one_previews(shop, admin):
    campaign = shop.new_campaign(stock=10)
    mine = Editor(admin, campaign).type({"name": "Mine"})
    Editor(admin, campaign).type(
        {"prizes[0].stock": "99", "prizes[1].name": "Pen", "prizes[1].odds": "0%"}
    ).preview().apply()

    assert "Someone else changed" in mine.preview().text
    assert mine.fields["prizes[0].stock"] == "99"
    assert mine.changes == mine.preview().changes == ["Name: Sale → Mine"]
    mine.apply()

    rules = shop.campaigns.get(campaign).rules
    assert (rules.name, [prize.stock for prize in rules.prizes]) == ("Mine", [99, None])


def test_an_edit_between_preview_and_apply_is_shown_first(shop, admin):
    campaign = shop.new_campaign(stock=10)
    mine = Editor(admin, campaign).type({"name": "Mine"}).preview()
    shop.campaigns.apply_toml(campaign_toml(campaign, stock=99))
    assert mine.apply().status == 409
    assert shop.campaigns.get(campaign).name == "Sale"
    assert mine.apply().status == 303
    assert shop.campaigns.get(campaign).prizes[0].stock == 99


@pytest.mark.parametrize("query", ["", "?paste=1"], ids=["form", "file"])
@pytest.mark.parametrize(("side", "stock"), [("mine", 25), ("theirs", 99)])
def test_a_clash_stays_marked_until_a_side_is_chosen(shop, admin, query, side, stock):
    campaign = shop.new_campaign(stock=10)
    mine = Editor(admin, campaign, query)
    mine.type(
        {"file": campaign_toml(campaign, stock=25, odds="5%")}
        if query
        else {"prizes[0].stock": "25", "prizes[0].odds": "5%"}
    )
    shop.campaigns.apply_toml(campaign_toml(campaign, stock=99, guards="requests_per_ip = 7"))

    for _ in range(3):
        assert mine.preview().questions == ["Prize “10 off”, Stock Yours: 25 Theirs: 99"]
        assert mine.seal is None
        assert mine.marked == (set() if query else {"prizes[0].stock"})
    mine.type({mine.clashes[0]: side}).preview().apply()

    rules = shop.campaigns.get(campaign).rules
    assert (rules.prizes[0].stock, rules.prizes[0].odds, rules.guards.requests_per_ip) == (stock, "5%", 7)


def test_a_choice_outlasts_a_fault_and_a_switch_but_not_a_further_change_of_theirs(shop, admin):
    campaign = shop.new_campaign(stock=10)
    mine = Editor(admin, campaign).type({"prizes[0].stock": "25"})
    shop.campaigns.apply_toml(campaign_toml(campaign, stock=99))
    answer = {mine.preview().clashes[0]: "mine"}
    mine.type(answer | {"ends": "soon"}).preview().type({"ends": ""}).switch()
    assert mine.fields.items() >= answer.items()

    shop.campaigns.apply_toml(campaign_toml(campaign, stock=77))
    assert mine.preview().questions == ["Prize “10 off”, Stock Yours: 25 Theirs: 77"]


def test_each_kind_of_clash_is_asked_in_words_and_shows_no_stored_moment(shop, admin):
    campaign = new_id()
    text = FULL.format(id=campaign)
    shop.campaigns.apply_toml(text)
    mine = Editor(admin, campaign).remove("prizes[3]")
    mine.type({"ends": "2090-11-21", "texts[0].spin": "Mine", "code_sets[0].worth.percent": "16"})
    mine.type(
        {"prizes[1].kind": "listed", "prizes[1].moments": "2090-11-07 10:00", "prizes[0].picture": "🍵"}
    )
    theirs = {
        "11-20": "11-22",
        '"Go"': '"Theirs"',
        '"15"': '"17"',
        "12:34": "13:45",
        "value = 0": "value = 1",
        "☕": "🥛",
    }
    for old, new in theirs.items():
        text = text.replace(old, new)
    shop.campaigns.apply_toml(text)

    assert set(mine.preview().questions) == {
        "Ends Yours: 2090-11-21 Theirs: 2090-11-22",
        f"Code set “{campaign}-codes”, Worth Yours: 16% off, up to 20.00 EUR Theirs: 17% off, up to 20.00 EUR",
        "Prize “car”, Moments Yours: a list of moments Theirs: a list of moments",
        "Prize “pin” Yours: removed Theirs: kept, with its changes",
        "Picture of “mug” Yours: 🍵 Theirs: 🥛",
        "Text in “en”, Spin Yours: Mine Theirs: Theirs",
    }
    assert "13:45" not in mine.text
    mine.type(dict.fromkeys(mine.clashes, "theirs")).preview()
    assert "13:45" not in mine.text
    assert mine.changes == ["Prize “pin”, Picture: 📌 → empty"]


def test_two_sound_edits_that_are_unsound_together_can_be_mended_in_the_form(shop, admin):
    campaign = shop.new_campaign(odds="10%")
    mine = Editor(admin, campaign).type({"prizes[0].odds": "60%"})
    Editor(admin, campaign).type({"prizes[1].name": "Pen", "prizes[1].odds": "60%"}).preview().apply()
    assert mine.preview().marked == {"prizes"}
    assert len(mine.type({"prizes[1].odds": "40%"}).preview().changes) == 2
