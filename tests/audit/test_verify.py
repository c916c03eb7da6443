import gzip
import json
from random import Random

import pytest

from fairdraw.audit.verify import verify_audit
from fairdraw.campaigns import service
from fairdraw.errors import AuditFailed, NotOpen
from fairdraw.rules.formats import FORMATS
from tests.audit import second_verifier
from tests.audit.history import bodies_of, entries_of, play_at_random, rechained
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, formats_up_to, players, prize

TYPES = {
    "create",
    "rules",
    "draw",
    "grant",
    "revoke_grant",
    "revoke_win",
    "pause",
    "resume",
    "shortage",
    "close",
}


def export(app, path):
    app.export_audit(CAMPAIGN, path)
    return path.read_text().splitlines()


def failure(path, lines, **trusted):
    path.write_text("\n".join(lines))
    with pytest.raises(AuditFailed) as caught:
        verify_audit(path, **trusted)
    return caught.value


def single_line_changes(lines, random):
    """Each with the number of the first line that is wrong."""
    for at, line in enumerate(lines):
        before, after, place = lines[:at], lines[at + 1 :], random.randrange(len(line))
        altered = line[:place] + random.choice([c for c in '01af"x' if c != line[place]]) + line[place + 1 :]
        yield at + 1, [*before, altered, *after]
        yield at + 1, [*before, *after]
        yield at + 2, [*before, line, line, *after]
        yield at + 1, [*before, line[:place]]
        if after:
            yield at + 1, [*before, after[0], line, *after[1:]]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_campaign_verifies_and_no_single_line_can_change(app, clock, tmp_path, monkeypatch, seed):
    random, path = Random(f"{seed} {app.storage.read(lambda tx: tx.backend.name)}"), tmp_path / "audit.jsonl"
    monkeypatch.setattr(service.secrets, "token_bytes", Random(seed).randbytes)
    with formats_up_to(1 + seed % len(FORMATS)):
        draws = play_at_random(app, clock, random, tmp_path)
    assert app.check().problems == []
    lines = export(app, path)
    assert verify_audit(path).draws == len(draws) > 15
    assert {entry["type"] for entry in entries_of(lines)} >= TYPES
    assert all(json.loads(lines[int(d.id.split(".")[1])])["receipt"] == d.receipt for d in draws)
    private = ["player-", "order-", "203.0.113.9", *(draw.code for draw in draws if draw.code)]
    assert not [text for text in private if text in path.read_text()]
    assert second_verifier.verify(lines) > 0
    for number, changed in single_line_changes(lines, random):
        assert failure(path, changed).facts["line"] == number


@pytest.fixture
def lines(app, tmp_path):
    apply(app, prize(stock=1))
    draw_batch(app, players(2))
    app.campaigns.close(CAMPAIGN)
    return export(app, tmp_path / "audit.jsonl")


def test_a_forgery_with_sound_hashes_fails_at_its_lie(lines, tmp_path):
    assert rechained(lines[0], bodies_of(lines)) == lines
    for seq, old, new, line, problem in [
        (4, '"n":1', '"n":1,"prize":"mug"', 5, "gives mug, but the rules give a loss"),
        (3, ',"prize":"mug"', "", 4, "gives a loss, but the rules give mug"),
        (4, '"n":1', '"n":2', 5, "draw 1, not 2"),
        (4, '"n":1', '"n":1,"prize":"mug","prize":null', 5, "as fairdraw writes it"),
        (4, '"player":"', '"player":"0', 5, "as fairdraw writes it"),
        (2, "100%", "0%", 4, "the rules give a loss"),
        (2, "100%", "200%", 3, "not valid"),
        (2, '"id":"spring"', '"id":"autumn"', 3, "another campaign"),
        (5, "close", "pause", 7, "closes the campaign is missing"),
    ]:
        bodies = bodies_of(lines)
        bodies[seq - 1] = bodies[seq - 1].replace(old, new)
        error = failure(tmp_path / "forged", rechained(lines[0], bodies))
        assert error.facts["line"] == line
        assert problem in str(error)


def test_a_log_in_which_a_rehearsal_becomes_real_fails(app, tmp_path):
    for name in ("One", "Two"):
        apply(app, name=name, rehearsal=True)
    app.campaigns.close("spring")
    app.export_audit("spring", tmp_path / "audit.jsonl")
    lines = (tmp_path / "audit.jsonl").read_text().splitlines()
    bodies = bodies_of(lines)
    bodies[2] = bodies[2].replace(',"rehearsal":true', "")

    assert "whether the campaign is a rehearsal" in str(
        failure(tmp_path / "forged", rechained(lines[0], bodies))
    )


def test_a_header_that_names_another_campaign_is_the_line_at_fault(lines, tmp_path):
    assert failure(tmp_path / "forged", [lines[0].replace("spring", "autumn"), *lines[1:]]).facts["line"] == 1


def test_only_a_trusted_head_exposes_a_consistent_forgery(lines, tmp_path):
    bodies, path = bodies_of(lines), tmp_path / "forged"
    bodies[3] = bodies[3].replace('"n":1', '"n":1,"blocked":true')
    assert "never had" in str(failure(path, rechained(lines[0], bodies), head=json.loads(lines[-1])["head"]))
    assert verify_audit(path).draws == 2


def test_gzip_holds_the_same_lines_and_a_cut_is_found(app, lines, tmp_path):
    path = tmp_path / "audit.jsonl.gz"
    head = app.export_audit(CAMPAIGN, path).head
    assert gzip.decompress(path.read_bytes()).decode().splitlines() == lines
    assert verify_audit(path).head == head
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(AuditFailed, match="cut off"):
        verify_audit(path)


def test_export_writes_nothing_until_the_campaign_is_closed(app, tmp_path):
    apply(app)
    for change in (app.campaigns.pause, app.campaigns.resume):
        change(CAMPAIGN)
        with pytest.raises(NotOpen, match="closed first"):
            app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl")
    assert not (tmp_path / "audit.jsonl").exists()
