"""A preview speaks as the form does, with its labels and the names that were typed."""

import pytest

from tests.api.shop import new_id
from tests.web.console.editing import Editor
from tests.web.console.test_editor import FULL
from tests.web.signing_in import sign_in


@pytest.fixture(scope="module")
def admin(shop):
    return sign_in(shop.server, shop.secrets["admin"])


@pytest.fixture
def editor(shop, admin):
    campaign = new_id()
    shop.campaigns.apply_toml(FULL.format(id=campaign))
    return Editor(admin, campaign)


def test_each_kind_of_change_is_told_in_the_forms_words(editor):
    codes = editor.fields["code_sets[0].id"]
    editor.remove("prizes[3]").type(
        {
            "ends": "2090-11-21",
            "limits.draws": "",
            "public_proof": "on",
            "play.game": "grid",
            "prizes[0].name": "<b>Mug</b>",
            "prizes[0].stock": "60",
            "drawings[0].name": "Große Verlosung",
            "drawings[0].prizes[0].name": "Trip",
            "drawings[0].prizes[0].count": "2",
            "code_sets[0].worth.percent": "16",
            "code_sets[0].expires": "2091-02-01",
            "exchanges[0].chances": "3",
            "texts[0].spin": "Play",
        }
    )
    assert editor.preview().changes == [
        "Ends: 2090-11-20 → 2090-11-21",
        "Draws in all: 9000 → No limit",
        "Public proof: no → yes",
        "Game: Wheel → Grid",
        "Prize “pin”: removed",
        "Prize “<b>Mug</b>”, Name: mug → <b>Mug</b>",
        "Prize “<b>Mug</b>”, Stock: 50 → 60",
        "Drawing “Große Verlosung”: added",
        "Drawing “Große Verlosung”, prize “Trip”: added (Winners: 2)",
        f"Pack code “{codes}”, Chances for a code: 2 → 3",
        "Language “en”, Spin: Go → Play",
        f"Code set “{codes}”, Valid through: 2091-01-01 24:00 EST → 2091-02-01 24:00 EST",
        f"Code set “{codes}”, Worth: 15% off, up to 20.00 EUR → 16% off, up to 20.00 EUR",
    ]


def test_a_change_of_moments_shows_none_of_them(editor):
    editor.type({"prizes[1].kind": "listed", "prizes[1].moments": "2090-11-07 10:00"})
    assert editor.preview().changes == ["Prize “car”, Moments: changed"]
    assert "12:34" not in editor.text


def test_a_file_keeps_its_own_keys(editor):
    editor.type({"prizes[0].stock": "60"}).switch()
    assert editor.preview().changes == ["prizes.mug.stock: 50 → 60"]


def test_the_forecast_calls_prizes_and_drawings_by_their_names(shop, admin):
    campaign = new_id()
    editor = Editor(admin).type({"id": campaign, "starts": "2090-03-01", "ends": "2090-03-31"})
    editor.type({"prizes[0].name": "Weiße Tasse", "prizes[0].odds": "1%", "prizes[0].stock": "900"})
    editor.type({"drawings[0].name": "Finale", "drawings[0].prizes[0].name": "Trip"})
    forecast = editor.preview().text.partition('id="forecast"')[2]
    assert "Weiße Tasse: about 900 of 900 will be left over" in forecast
    assert "in the drawing Finale" in forecast
    assert "weisse-tasse" not in forecast

    editor.apply()
    assert shop.campaigns.get(campaign).prizes[0].id == "weisse-tasse"
