import base64
import random
import re
import time

import msgspec
import pytest

from fairdraw.errors import InvalidDocument
from fairdraw.rules.file import parse_rules
from fairdraw.rules.play import PICTURES_CHARS_MAX, Play
from fairdraw.web.play.colours import ink_on
from fairdraw.web.play.page import choose_language, texts_in
from tests.api.shop import as_player, new_id

PRIZES = [{"id": f"p{n}", "name": f"Prize number {n}", "odds": "1%"} for n in range(20)]


def rules_with(play):
    return parse_rules({"id": new_id(), "prizes": PRIZES, "play": play})


def test_play_survives_a_trip_through_json_and_is_left_out_when_empty():
    rules = rules_with(
        {"language": "FR", "segments": ["#F00"], "pictures": {"p1": "☕"}, "texts": {"fr": {"spin": "Jouer"}}}
    )
    assert rules.play.segments == ("#ff0000",)
    encoded = msgspec.json.encode(rules)
    assert msgspec.json.encode(parse_rules(msgspec.json.decode(encoded))) == encoded
    assert msgspec.json.decode(encoded, type=type(rules)) == rules
    assert b"play" not in msgspec.json.encode(rules_with({"texts": {"en": {}}, "pictures": {}}))


@pytest.mark.parametrize(
    ("play", "fault"),
    [
        ({"game": "slots"}, "play.game"),
        ({"accent": "red"}, 'play.accent: "red" is not a colour'),
        ({"banner": "https://shop.example/a.png"}, "is not a picture"),
        ({"banner": "data:image/png;base64," + "A" * PICTURES_CHARS_MAX}, "shrink them"),
        ({"pictures": {"bike": "🚲"}}, "play.pictures.bike: unknown key"),
        ({"language": "fr"}, "add [play.texts.fr]"),
        ({"texts": {"spin": "Go"}}, "needs a language"),
        ({"texts": {"en": {"spinn": "Go"}}}, 'did you mean "spin"'),
        ({"texts": {"en": {"won": "{name}!"}}}, "write {prize}"),
        ({"terms": "a\x1b"}, "control character"),
    ],
)
def test_a_wrong_value_is_refused_with_its_remedy(play, fault):
    with pytest.raises(InvalidDocument, match=re.escape(fault)):
        rules_with(play)


def test_a_label_is_short_and_reaches_the_public_view(shop):
    voucher = {"id": "voucher", "name": "满500元减100元全场通用优惠券", "odds": "1%"}
    with pytest.raises(InvalidDocument, match=r"prizes\[0\]\.label: has 25 characters; shorten it to 24"):
        parse_rules({"id": "a", "prizes": [voucher | {"label": "x" * 25}]})
    rules = parse_rules({"id": new_id(), "prizes": [voucher | {"label": "减100元"}]})
    shop.campaigns.apply(rules)
    shop.server.client().get(f"/play/{rules.id}")  # which finds a campaign however new it is
    view = shop.server.client().get(f"/v1/campaigns/{rules.id}/public").json()
    assert view["prizes"][0]["label"] == "减100元"


def test_the_address_chooses_the_language_before_the_campaign_and_the_browser():
    assert choose_language(Play(language="zh"), "en", "zh") == "en"
    assert choose_language(Play(language="zh"), "xx", "en") == "zh"
    assert choose_language(Play(), "", "de, zh-TW;q=0.8, en;q=0.5") == "zh"
    assert choose_language(Play(), "", "de") == "en"


def test_ink_turns_from_white_to_black_where_black_reads_better():
    assert [ink_on(each) for each in ("#0000ff", "#757575", "#767676")] == ["#ffffff", "#ffffff", "#000000"]


def test_the_page_with_the_most_pictures_and_terms_is_under_100_kb(shop):
    noise = random.Random(1)  # which no compression shrinks
    picture = f"data:image/png;base64,{base64.b64encode(noise.randbytes(30_000)).decode()}"[
        :PICTURES_CHARS_MAX
    ]
    terms = "".join(chr(noise.randrange(0x4E00, 0x9FA5)) for _ in range(5_000))
    rules = rules_with({"banner": picture, "terms": terms, "language": "zh"})
    shop.campaigns.apply(rules)
    anyone = shop.server.client()
    page = anyone.get(f"/play/{rules.id}").raise_for_status()
    assets = [anyone.get(path).raise_for_status() for path in re.findall(r'"(/static/[^"]+)"', page.text)]
    assert len(assets) == 1
    assert sum(each.num_bytes_downloaded for each in (page, *assets)) < 100_000
    assert "set-cookie" not in page.headers


@pytest.mark.parametrize(("game", "other"), [("wheel", "grid"), ("grid", "wheel")])
def test_a_visitor_downloads_one_script_and_only_their_own_game(shop, game, other):
    rules = rules_with({"game": game})
    shop.campaigns.apply(rules)
    page = shop.server.client().get(f"/play/{rules.id}").text
    [path] = re.findall(r'"(/static/[^"]+)"', page)
    script = shop.server.client().get(path).text
    assert f"class {game.title()} " in script
    assert f"class {other.title()} " not in script
    assert f"#{other} " not in page


def test_a_qr_code_needs_a_token_for_that_campaign(shop):
    campaign = shop.new_campaign()
    statuses = [
        shop.server.client().post(f"/play/{campaign}/qr", json={"code": "1234"}, headers=headers).status_code
        for headers in ({}, as_player("another"), as_player(campaign))
    ]
    assert statuses == [401, 403, 200]


def test_only_a_qr_code_takes_a_token_that_expired_lately(shop):
    campaign, anyone = shop.new_campaign(), shop.server.client()
    yesterday = int(time.time()) - 86_400
    lately = as_player(campaign, exp=yesterday)
    forged = {"Authorization": lately["Authorization"][:-4] + "AAAA"}

    statuses = [
        anyone.post(f"/play/{campaign}/qr", json={"code": "1234"}, headers=headers).status_code
        for headers in (lately, as_player(campaign, exp=1), as_player("another", exp=yesterday), forged)
    ]

    assert statuses == [200, 401, 403, 401]
    assert anyone.get(f"/v1/campaigns/{campaign}/me", headers=lately).status_code == 401


@pytest.mark.parametrize(
    "path", ["/play", "/play/", "/Play/spring", "/play/spring/token=a.b.c", "/play/spring)."]
)
def test_a_link_that_was_cut_short_or_ran_on_gets_the_players_page(shop, path):
    answer = shop.server.client().get(path)

    assert answer.status_code == 404 and "We cannot find this draw" in answer.text
    assert shop.server.client().get("/player").json()["reason"] == "not_found"


def test_a_campaigns_own_words_stand_in_for_texts_that_it_does_not_replace():
    own = {"no_chances": "Achetez pour jouer", "pack_needed": "Votre code ?"}

    texts = texts_in("fr", Play(texts={"fr": own}))

    assert (texts["no_chances_yet"], texts["pack_needed"]) == tuple(own.values())
