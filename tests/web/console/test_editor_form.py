"""The campaign form's fields against the rules, with no browser."""

import re
from datetime import UTC, datetime, timedelta
from typing import get_args, get_type_hints

import pytest
from msgspec import Struct

from fairdraw.rules.edits import hide_moments
from fairdraw.rules.file import parse_rules, parse_toml
from fairdraw.rules.model import Rules
from fairdraw.rules.play_texts import TEXTS
from fairdraw.web.console.editor.fields import CAMPAIGN, LANGUAGES, LEFT_TO_THE_FILE, LISTS, fields_in
from fairdraw.web.console.editor.form import form_from, read_form, tidied
from tests.api.shop import new_id
from tests.support.beacon import every_newer_rule
from tests.support.campaigns import formats_up_to
from tests.web.console.editing import Editor
from tests.web.console.test_editor import FULL
from tests.web.signing_in import sign_in

# The keys that the form holds under another name.
MOVED = {"prizes.consolation": "prizes.kind", "play.pictures": "prizes.picture", "play.texts": "texts.tag"}


@pytest.fixture(scope="module")
def admin(shop):
    return sign_in(shop.server, shop.secrets["admin"])


def keys_of(struct, prefix=""):
    for name, kind in get_type_hints(struct).items():
        inner = [
            each for each in (kind, *get_args(kind)) if isinstance(each, type) and issubclass(each, Struct)
        ]
        if inner:
            yield from keys_of(inner[0], f"{prefix}{name}.")
        else:
            yield prefix + name


def test_each_key_of_the_rules_has_a_field_or_is_left_to_the_file_on_purpose():
    fields = {field.key for field in fields_in(CAMPAIGN)}
    for rows in LISTS:
        fields |= {f"{rows.key}.{field.key}" for field in fields_in(rows.groups)}
        if rows.inner:
            fields |= {f"{rows.key}.{rows.inner.key}.{field.key}" for field in fields_in(rows.inner.groups)}

    keys = [key for key in keys_of(Rules) if key.partition(".")[0] not in LEFT_TO_THE_FILE]

    assert "drawings.prizes.claim_days" in keys and "code_sets.worth.amount" in keys
    assert [key for key in keys if MOVED.get(key, key) not in fields] == []
    assert {field.key for field in fields_in(LANGUAGES.groups)} == {"tag", *TEXTS["en"]}


def odd_rules(id):
    """Values that a form would be apt to tidy."""
    sets = [
        {"id": f"{id}-a", "source": "generated", "alphabet": "digits", "check_digit": False, "prefix": ""},
        {"id": f"{id}-b", "worth": {}, "metadata": {}, "timezone": "Asia/Tokyo", "valid_from": "2090-01-01"},
        {"id": f"{id}-c", "worth": {"amount": "1.250", "currency": "KWD"}, "timezone": "UTC"},
        {"id": f"{id}-d", "source": "partner", "metadata": {"a:b": None, "n": 1.0, "t": "1"}},
    ]
    prize = {"id": "order", "name": "\u200bx ", "odds": " 0,5 % ", "odds_by_segment": {"play": " 1 in 1,000"}}
    play = {
        "game": "grid",
        "language": "pt-br",
        "segments": ["#abc"],
        "terms": "a\n\n b\u200b",
        "banner": "data:image/png;base64,AAAA",
        "pictures": {"order": " 🎁", "hat": "🎩"},
        "texts": {"pt-br": {"spin": " Gire ", "terms": "<b>"}},
    }
    hat = {"closes": "2090-01-01T10:00:00.250", "prizes": [{"id": "hat"}, {"id": "order"}]}
    return {
        "id": id,
        "code_sets": sets,
        "prizes": [prize | {"value": 1.125, "label": "x"}, {"id": "tiny", "guaranteed_by": 1, "value": 1e-9}],
        "drawings": [{"id": "one", **hat}, {"id": "two", **hat}],
        "play": play,
    }


def a_year_of_drawings(id):
    prizes = [{"id": "hat", "name": "帽子" * 10}]
    return {
        "id": id,
        "ends": "2090-01-01",
        "drawings": [{"id": f"d{n}", "prizes": prizes} for n in range(400)],
    }


@pytest.mark.parametrize("make", [None, every_newer_rule, odd_rules, a_year_of_drawings])
def test_an_untouched_form_changes_nothing(shop, admin, make):
    campaign = new_id()
    shop.campaigns.apply(parse_rules(make(campaign)) if make else parse_toml(FULL.format(id=campaign)))

    editor = Editor(admin, campaign)

    assert "file" not in editor.fields and "12:34" not in editor.text
    assert editor.preview().changes == []
    if make is not a_year_of_drawings:
        assert editor.switch().preview().changes == []
        assert Editor(admin, campaign, "?paste=1").switch().preview().changes == []


def test_a_campaign_of_format_1_is_edited_and_told_what_it_cannot_hold(shop, admin):
    with formats_up_to(1):
        campaign = shop.new_campaign(stock=10)
    editor = Editor(admin, campaign)
    assert editor.preview().changes == []
    assert editor.type({"prizes[0].stock": "11"}).preview().apply().status == 303

    editor = Editor(admin, campaign).type({"play.game": "grid", "prizes[0].claim_days": "3"}).preview()
    assert editor.marked == {"play.game", "prizes[0].claim_days"}, editor.faults


def test_rules_too_many_for_the_form_open_as_a_file(shop, admin):
    campaign, prizes = new_id(), [{"id": f"p{n}"} for n in range(100)]
    drawings = [{"id": f"d{n}", "prizes": prizes} for n in range(16)]
    shop.campaigns.apply(parse_rules({"id": campaign, "ends": "2090-01-01", "drawings": drawings}))
    editor = Editor(admin, campaign)
    assert "too many prizes and drawings for the form" in editor.text
    assert editor.preview().changes == []


def edited(rules, changes, without="?"):
    form = {
        name: text for name, text in form_from(hide_moments(rules)).items() if not name.startswith(without)
    }
    typed = read_form(tidied(form | changes), rules)
    assert typed.faults == []
    return parse_rules(typed.document)


@pytest.mark.parametrize(
    ("zone", "ends", "shown"),
    [
        ("Asia/Shanghai", "2027-03-07", "2027-03-07"),
        ("Asia/Shanghai", "2027-03-07T10:00:00Z", "2027-03-07 18:00"),
        ("America/Santiago", "2024-09-07", "2024-09-07"),  # the next day has no midnight
        ("Europe/Berlin", "2027-10-31T02:30:00+01:00", "2027-10-31 02:30+01:00"),
        ("UTC", "2027-03-07T10:00:00.250", "2027-03-07 10:00:00.250000"),
    ],
)
def test_end_reads_back_as_the_same_instant(zone, ends, shown):
    rules = parse_rules({"id": "a", "timezone": zone, "ends": ends, "prizes": [{"id": "p", "odds": "1%"}]})
    assert form_from(rules)["ends"] == shown
    assert edited(rules, {}) == rules


def test_dates_stay_as_typed_when_the_zone_changes():
    rules = edited(parse_toml(FULL.format(id="a")), {"timezone": "Asia/Tokyo", "starts": "2090-11-05"})
    assert rules.ends.isoformat() == "2090-11-21T00:00:00+09:00"
    assert rules.code_sets[0].expires.isoformat() == "2091-01-02T00:00:00+09:00"


def test_what_names_a_row_follows_it_to_a_new_id():
    changes = {"prizes[0].id": "cup", "code_sets[0].id": "new"}
    rules = edited(parse_toml(FULL.format(id="a")), changes, without="prizes[3]")
    assert rules.play.pictures == {"cup": "☕"}
    assert rules.prizes[0].carry_over is False
    assert (rules.prizes[2].code_set, rules.exchanges[0].code_set) == ("new", "new")
    assert (
        edited(parse_rules(every_newer_rule("a")), {"prizes[0].id": "cup"}).drawings[1].prizes[1].leftover_of
        == "cup"
    )


def test_tiers_leave_with_the_odds():
    [prize] = edited(parse_rules(every_newer_rule("a")), {"prizes[0].kind": "consolation"}).prizes
    assert (prize.odds_by_segment, prize.guaranteed_by, prize.claim_days) == (None, None, 14)


def test_an_emptied_worth_is_taken_from_the_set(shop, admin):
    campaign = new_id()
    shop.campaigns.apply_toml(FULL.format(id=campaign))
    empty = {f"code_sets[0].worth.{name}": "" for name in ("percent", "currency", "max_discount")}
    Editor(admin, campaign).type(empty).preview().apply()
    assert shop.code_sets.get(f"{campaign}-codes").worth is None


def row(path, **fields):
    return {f"{path}.{name.replace('__', '.')}": text for name, text in fields.items()}


def test_five_fields_make_a_campaign_and_ids_come_from_names(shop, admin):
    campaign = new_id()
    editor = Editor(admin).type({"id": f" {campaign} ", "name": "Tea"})
    editor.type(row("prizes[0]", name="Thé vert!", odds="5%", stock="5,000"))
    editor.type(row("prizes[7]", name="") | row("prizes[3]", name="满500元减100元", odds="1%", value="4,99"))
    editor.type(
        row("prizes[5]", name="thé vert", guaranteed_by="3", odds_by_segment="gold: 0,5%, vip = 1 in 1,000")
    )
    assert editor.preview().apply().status == 303

    prizes = shop.campaigns.get(campaign).rules.prizes
    assert [prize.id for prize in prizes] == ["the-vert", "prize-2", "the-vert-2"]
    assert (prizes[0].stock, prizes[1].value) == (5000, 4.99)
    assert prizes[2].odds_by_segment == {"gold": "0,5%", "vip": "1 in 1,000"}


def test_a_campaign_may_have_only_a_drawing(shop, admin):
    campaign = new_id()
    editor = Editor(admin).type({"id": campaign, "ends": "2090-01-01", "drawings[0].prizes[0].name": "Car"})
    editor.preview().apply()
    rules = shop.campaigns.get(campaign).rules
    assert (rules.prizes, rules.drawings[0].prizes[0].id) == ((), "car")


SOUND = {"id": "faulty", "prizes[0].name": "Mug", "prizes[0].odds": "5%"}
ENDING = {"ends": "2090-01-01", "starts": "2089-12-01"}
CAR = ENDING | {"drawings[0].prizes[0].name": "Car"}
BIG = "data:image/png;base64," + "A" * 21_000
FAULTS = [
    ("id", {"id": ""}),
    ("ends", {"ends": "31/3/2090"}),
    ("ends", {"ends": "2090-01-01", "starts": "2090-02-01"}),
    ("limits.draws", {"limits.draws": "4,99"}),
    ("origins", {"origins": "https://shop.example, shop"}),
    ("prizes", row("prizes[1]", odds="99%")),
    ("prizes[0].odds", {"prizes[0].odds": ""}),
    ("prizes[0].value", {"prizes[0].value": "1.250"}),
    ("prizes[0].stock", {"prizes[0].stock": "-1"}),
    ("prizes[0].pace", row("prizes[0]", pace="day", stock="5")),
    ("prizes[0].pace", ENDING | row("prizes[0]", pace="day", stock="500", pace_stock="1")),
    ("prizes[0].pace", ENDING | row("prizes[0]", pace="day", stock="500", stock_per_day="1")),
    ("prizes[0].kind", row("prizes[0]", kind="random", stock="5")),
    ("prizes[0].moments", ENDING | row("prizes[0]", kind="listed")),
    ("prizes[0].moments", ENDING | row("prizes[0]", kind="listed", moments="2091-01-01 10:00")),
    ("prizes[0].odds_by_segment", {"prizes[0].odds_by_segment": "gold"}),
    ("prizes[0].odds_by_segment", {"prizes[0].odds_by_segment": "gold: 10"}),
    ("prizes[0].claim_fields", {"prizes[0].claim_fields": "name, e-mail"}),
    ("prizes[0].metadata", {"prizes[0].metadata": "red"}),
    ("prizes[0].picture", {"prizes[0].picture": "mug.png"}),
    ("prizes[1].id", row("prizes[0]", id="a") | row("prizes[1]", id="a", odds="1%")),
    ("prizes[1].kind", row("prizes[0]", kind="consolation") | row("prizes[1]", kind="consolation")),
    ("drawings[0].closes", {"drawings[0].prizes[0].name": "Car"}),
    ("drawings[0].closes", CAR | {"starts": "", "drawings[0].closes": "2001-01-01"}),
    ("drawings[0].opens", CAR | {"drawings[0].opens": "2091-01-01"}),
    ("drawings[0].prizes", ENDING | {"drawings[0].name": "Grand"}),
    ("drawings[0]", CAR | {"drawings[0].prizes[0].count": "10,000"}),
    (
        "drawings[0].prizes[0].count",
        CAR | {"prizes[0].stock": "5"} | row("drawings[0].prizes[0]", count="1", leftover_of="Mug"),
    ),
    ("code_sets[0].id", row("code_sets[0]", uses="2")),
    ("code_sets[0].prefix", row("code_sets[0]", id="faulty", prefix="B")),
    ("code_sets[0].expires", row("code_sets[0]", id="a", valid_from="2090-02-01", expires="2090-01-01")),
    ("code_sets[0].worth.currency", row("code_sets[0]", id="a", worth__percent="5", worth__min_spend="5")),
    ("code_sets[0].worth.amount", row("code_sets[0]", id="a", worth__amount="5.000", worth__currency="EUR")),
    ("exchanges[0].code_set", row("exchanges[0]", chances="2")),
    ("play.language", {"play.language": "de"}),
    ("play.segments", {"play.segments": "#fff, red"}),
    ("play.banner", {"play.banner": BIG, "prizes[0].picture": BIG}),
    ("texts[0].tag", row("texts[0]", tag="German", spin="Los")),
    ("texts[0].tag", row("texts[0]", spin="Los")),
    ("texts[0].won", row("texts[0]", tag="DE", won="{Preis}")),
    ("players", {"segments": "", "draws_each": "1,000,000"}),
]
FILE_WORDS = re.compile(r"\[|\w_(?!size)\w| = |\bkey\b|\btable\b|the file|TOML|`|--|\dT\d|data:image")


@pytest.mark.parametrize(("place", "typed"), FAULTS, ids=[place for place, _ in FAULTS])
def test_a_fault_stands_at_its_field_in_the_forms_words_and_what_was_typed_stays(admin, place, typed):
    editor = Editor(admin).type(SOUND | typed).preview()

    assert editor.marked == {place}, editor.faults
    assert not FILE_WORDS.search(" ".join(editor.faults)), editor.faults
    assert editor.fields.items() >= typed.items()
    before = editor.text.partition(f'id="at-{place}"')[0]
    folds = []
    for tag in re.findall(r"</?details[^>]*>", before):
        folds = folds[:-1] if tag.startswith("</") else [*folds, tag]
    assert all(tag.endswith("open>") for tag in folds)


def test_what_the_first_draw_fixed_is_refused_in_the_forms_words_too(shop, admin):
    campaign = new_id()
    ends = datetime.now(UTC).date() + timedelta(days=30)
    prizes = [{"id": "mug", "odds": "1%", "code_set": campaign}, {"id": "pen", "odds": "1%"}]
    drawings = [{"id": "grand", "prizes": [{"id": "car", "count": 2}]}]
    sets = [{"id": campaign, "owner_only": True}]
    document = {"id": campaign, "ends": ends, "prizes": prizes, "drawings": drawings, "code_sets": sets}
    shop.campaigns.apply(parse_rules(document))
    shop.draw(campaign, "ann")

    editor = Editor(admin, campaign).remove("prizes[1]").type({"ends": "2090-01-01"})
    editor.type(
        row("drawings[0]", tickets="per_player", wait_minutes="90") | {"drawings[0].prizes[0].count": "1"}
    )
    editor.type(row("code_sets[0]", uses="2", uses_per_user="1", check_digit="on")).preview()

    assert editor.marked == {
        "prizes",
        *row("drawings[0]", closes="", tickets="", wait_minutes="", prizes=""),
        *row("code_sets[0]", uses="", uses_per_user="", check_digit=""),
    }
    assert not FILE_WORDS.search(" ".join(editor.faults)), editor.faults


def test_a_rehearsal_stays_one(shop, admin):
    campaign = shop.new_campaign()
    rehearsal = f"{campaign}-rehearsal"
    assert (
        admin.post(f"/console/campaigns/{campaign}/rehearsal", data={"csrf": admin.csrf}).status_code == 303
    )
    editor = Editor(admin, rehearsal).type({"name": "Trial"}).switch().switch().preview()
    assert editor.apply().status == 303
    assert shop.campaigns.get(rehearsal).rules.rehearsal


def test_a_marketer_is_told_at_the_field_that_a_campaign_is_not_theirs(shop):
    key = shop.keys.create("marketer", campaigns=[shop.new_campaign()])
    editor = Editor(sign_in(shop.server, key.secret)).type(SOUND | {"id": shop.new_campaign()}).preview()
    assert editor.marked == {"id"} and "not one of your campaigns" in editor.faults[0]


def test_looks_are_shown_for_an_empty_form_in_a_frame_of_the_console_alone(admin):
    shown = admin.post("/console/looks", data={"csrf": admin.csrf, "looks_language": "zh"})
    assert '<html lang="zh"' in shown.text and "Your campaign" in shown.text
    assert shown.headers["content-security-policy"].endswith("frame-ancestors 'self'")


def test_switching_to_the_file_and_back_keeps_the_work(shop, admin):
    campaign = shop.new_campaign(stock=10)
    editor = Editor(admin, campaign).type({"prizes[0].stock": "5,000"}).switch()
    assert parse_toml(editor.fields["file"]).prizes[0].stock == 5000
    assert editor.switch().fields["prizes[0].stock"] == "5,000"

    file = editor.switch().fields["file"] + "# mine\r\n[guards]\r\nrequests_per_ip = 7\r\n"
    editor.type({"file": file}).switch()
    assert editor.switch().fields["file"] == file
    assert editor.switch().type({"name": "Tea"}).preview().changes == [
        "Name: Sale → Tea",
        "Prize “10 off”, Stock: 10 → 5000",
        "Guards, requests per ip: 200 → 7",
    ]


def test_switching_keeps_work_that_has_faults(admin):
    editor = Editor(admin).type({"name": "Tea", "prizes[0].odds": "ten"}).switch()
    assert 'odds = "ten"' in editor.fields["file"]

    editor.type({"file": "half a ["}).switch()
    assert "The file has faults" in editor.text
    assert (editor.fields["name"], editor.fields["prizes[0].odds"]) == ("Tea", "ten")
    assert editor.switch().fields["file"] == "half a ["


def test_moments_that_were_typed_pass_between_file_and_form(admin):
    editor = Editor(admin, query="?paste=1").type({"file": FULL.format(id=new_id())}).switch()
    assert editor.fields["prizes[1].moments"] == "2090-11-06 12:34:56"
    assert "12:34:56" in editor.type({"name": "Other"}).switch().fields["file"]


@pytest.mark.parametrize(
    "sent", [{"version": "9"}, {"version": "x"}, {"kept": "["}, {"aside": "1", "switch": "1"}]
)
def test_a_form_that_no_page_would_send_is_refused(shop, admin, sent):
    editor = Editor(admin, shop.new_campaign()).type(sent).preview()
    assert editor.status == 400 and "cannot be read" in editor.text
