"""Each format stands still while the campaign file moves on."""

import json
import re
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairdraw import Fairdraw, verify_audit
from fairdraw.errors import AuditFailed, InvalidDocument
from fairdraw.rules import file, formats, odds, replay
from fairdraw.rules.formats import v1
from fairdraw.rules.formats.faults import Invalid
from fairdraw.rules.model import Rules
from fairdraw.rules.play_texts import TEXTS
from fairdraw.values import fields
from tests.audit.history import EVERY_KEY, apply_every_key, bodies_of, rechained
from tests.support.campaigns import (
    CAMPAIGN,
    all_rows,
    apply,
    draw_batch,
    formats_up_to,
    players,
    prize,
    rules,
)


@pytest.fixture
def app(sqlite_url, clock):
    with Fairdraw(sqlite_url, clock=clock) as app:
        yield app


def closed_file(app, path, campaign=CAMPAIGN):
    app.campaigns.close(campaign)
    app.export_audit(campaign, path)
    return path


def rules_entry(stated):
    return msgspec.json.encode({"seq": 2, "at": 0, "type": "rules", "version": 1, "rules": stated}).decode()


class GrownRules(Rules, frozen=True, kw_only=True, omit_defaults=True):
    confetti: bool = False


def grown(plain):
    stated = {name: getattr(plain, name) for name in Rules.__struct_fields__}
    return GrownRules(**stated, confetti=True)


def keys_in(kind):
    """The path of every key of a type."""
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield field.name
            yield from (f"{field.name}.{key}" for key in keys_in(field.type))
    elif isinstance(kind, msgspec.inspect.VarTupleType):
        yield from keys_in(kind.item_type)


def test_the_newest_format_knows_every_key_of_the_campaign_file():
    """If this fails, a key was added without a new format."""
    paths = [*keys_in(msgspec.inspect.type_info(Rules)), *(f"play.texts.en.{name}" for name in TEXTS["en"])]
    assert "prizes.pace_stock" in paths
    for path in paths:
        document = 0
        for key in reversed(path.split(".")):
            is_list = key in ("prizes", "code_sets", "exchanges")
            document = {key: [document] if is_list else document}
        formats.newest_format().check_rule_keys(json.dumps(document))


def test_a_log_stays_valid_when_the_campaign_file_gets_stricter(app, tmp_path, monkeypatch):
    apply_every_key(app)
    draw_batch(app, players(20))
    path = closed_file(app, tmp_path / "audit.jsonl")
    monkeypatch.setattr(file, "PRIZES_MAX", 2)
    monkeypatch.setattr(fields, "TEXT_CHARS_MAX", 3)
    monkeypatch.setattr(odds, "_RATIO", re.compile(r"([0-9]+)/([0-9]+)"))
    with pytest.raises(InvalidDocument, match=r"(?s)shorten it to 3.*at most 2.*is not odds"):
        apply_every_key(app)
    assert verify_audit(path).draws == 20
    assert app.check().problems == []


def test_a_key_that_the_rules_gain_is_still_unknown_to_the_format(app, tmp_path, monkeypatch):
    class GrownEntry(replay.Logged, frozen=True):
        rules: GrownRules | None = None

    monkeypatch.setattr(replay, "_decode_entry", msgspec.json.Decoder(GrownEntry).decode)
    apply(app)
    path = closed_file(app, tmp_path / "audit.jsonl")
    assert verify_audit(path).entries == 3
    lines = path.read_text().splitlines()
    bodies = [body.replace('"prizes"', '"confetti":true,"prizes"') for body in bodies_of(lines)]
    path.write_text("\n".join(rechained(lines[0], bodies)))
    with pytest.raises(AuditFailed, match=r"unknown key rules\.confetti, so it needs a newer verifier"):
        verify_audit(path)


def test_rules_that_the_format_cannot_hold_are_not_stored(app, monkeypatch):
    apply(app)
    before = all_rows(app)
    monkeypatch.setattr(fields, "TEXT_CHARS_MAX", 300)
    with pytest.raises(InvalidDocument, match=r"prizes\[0\]\.name: cannot be held .* format 2; change it"):
        apply(app, prize(name="x" * 300))
    with pytest.raises(InvalidDocument, match=r"confetti: cannot be held .* format 2; leave it out"):
        app.campaigns.apply(grown(rules(id="autumn")))
    assert all_rows(app) == before


def test_a_campaign_keeps_its_format_when_a_newer_one_comes(app, tmp_path):
    with formats_up_to(1):
        apply(app)
    apply(app, id="autumn")
    apply(app, name="Edited")
    with pytest.raises(InvalidDocument, match="format 1; leave it out, or start a campaign with a new id"):
        apply(app, prize(metadata={"sku": 1}))
    for campaign, number in ((CAMPAIGN, 1), ("autumn", 2)):
        path = closed_file(app, tmp_path / campaign, campaign)
        header, first = map(json.loads, path.read_text().splitlines()[:2])
        assert header["fairdraw_audit"] == first["entry"]["format"] == number
        assert verify_audit(path).campaign == campaign
    with formats_up_to(1):
        assert verify_audit(tmp_path / CAMPAIGN).entries == 4
        with pytest.raises(AuditFailed, match="line 1 is of format 2, so it needs a newer verifier"):
            verify_audit(tmp_path / "autumn")


def test_rules_that_gathered_megabytes_of_secret_moments_verify(app, tmp_path):
    """No file is that large, but each edit may keep the lists before it."""
    moments = ["2027-03-27T20:00:00.001+01:00"] * 5_000
    lists = [{"id": f"prize-{number}", "moments": moments} for number in range(12)]
    apply(app, *lists, ends="2027-04-01", timezone="Europe/Paris")
    path = closed_file(app, tmp_path / "audit.jsonl")
    assert path.stat().st_size > 2_000_000
    assert verify_audit(path).entries == 3


_ODDS = st.from_regex(r"[ \xa0]?[0-9０.,]{1,6} ?([%％]|(/|in|IN|／) ?[0-9,]{1,6})", fullmatch=True)
_INSTANTS = st.datetimes().map(lambda at: at.isoformat())
_STATED = st.one_of(
    st.fixed_dictionaries({"name": st.text()}),
    st.fixed_dictionaries({"ends": _INSTANTS, "timezone": st.timezone_keys(allow_prefix=False)}),
    st.fixed_dictionaries(
        {"hours": st.from_regex(r"[0-2]?[0-4]:[03]0 ?[-~][12][0-4]:[03]0", fullmatch=True)}
    ),
    st.fixed_dictionaries({"guards": st.fixed_dictionaries({"gateways": st.ip_addresses().map(str)})}),
    st.fixed_dictionaries({"play": st.dictionaries(st.sampled_from(["terms", "banner"]), st.text())}),
    st.builds(lambda text, cost: {"prizes": [prize(odds=text, value=cost)]}, _ODDS, st.floats(0, 1e12)),
)


@settings(max_examples=150)
@given(_STATED)
def test_whatever_the_campaign_file_takes_the_newest_format_holds(stated):
    with suppress(InvalidDocument):
        taken = file.parse_rules({"id": "a", "prizes": [prize()]} | stated)
        formats.newest_format().check_entry(rules_entry(taken))
        assert v1.read_odds(taken.prizes[0].odds) == odds.parse_odds(taken.prizes[0].odds)


ENDS = {"ends": "2027-04-01T00:00:00Z"}
MOMENT = "2027-03-01T00:00:00Z"


@pytest.mark.parametrize(
    ("path", "prizes", "others"),
    [
        ("prizes", [], {}),
        ("prizes", [{"odds": "1%"}, {"odds": "1%", "id": "p0"}], {}),
        ("prizes", [{"odds": "51%"}, {"odds": "1/2"}], {}),
        ("prizes", [{"consolation": True}] * 2, {}),
        ("prizes", [{"odds": "0%"}] * 101, {}),
        ("prizes[0]", [{}], {}),
        ("prizes[0]", [{"odds": "1%", "consolation": True}], {}),
        ("prizes[0]", [{"odds": "1%", "pace": "day", "stock": 1}], {}),
        ("prizes[0]", [{"moments": "random"}], ENDS),
        ("prizes[0].odds", [{"odds": "1/0"}], {}),
        ("prizes[0].odds", [{"odds": "1,000%"}], {}),
        ("prizes[0].stock", [{"odds": "1%", "stock": True}], {}),
        ("prizes[0].stock", [{"moments": [MOMENT], "stock": 2}], ENDS),
        ("prizes[0].pace", [{"odds": "1%", "pace_stock": 1}], {}),
        ("prizes[0].moments", [{"moments": "secret", "stock": 1}], ENDS),
        ("prizes[0].moments", [{"moments": ["2027-03-02T00:00:00Z", MOMENT], "stock": 2}], ENDS),
        ("prizes[0].moments", [{"moments": [ENDS["ends"]], "stock": 1}], ENDS),
        ("ends", [{"odds": "1%"}], {"starts": ENDS["ends"], **ENDS}),
        ("ends", [{"odds": "1%"}], {"ends": "2027-04-01T00:00:00"}),
        ("ends", [{"odds": "1%"}], {"ends": "9999-12-31T23:59:59-12:00"}),
        ("hours", [{"odds": "1%"}], {"hours": "21:00-09:00"}),
        ("timezone", [{"odds": "1%"}], {"timezone": "../UTC"}),
        ("name", [{"odds": "1%"}], {"name": EVERY_KEY["name"] + "\x1b"}),
    ],
)
@pytest.mark.parametrize("log_format", formats.FORMATS.values(), ids=formats.FORMATS)
def test_rules_that_could_never_have_been_stored_are_invalid(log_format, path, prizes, others):
    named = [{"id": f"p{at}", "name": "p"} | each for at, each in enumerate(prizes)]
    with pytest.raises(Invalid) as caught:
        log_format.check_entry(rules_entry({"id": "a", "name": "a", "prizes": named} | others))
    assert caught.value.path == f"rules.{path}"
