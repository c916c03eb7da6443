import io
import json

import pytest
from sqlalchemy import select, update

from fairdraw.codes import export
from fairdraw.codes.minting import NOBODY, mint
from fairdraw.codes.sets import load_set, save_counts
from fairdraw.errors import InvalidRequest, NotFound
from fairdraw.storage.tables import code_sets, codes


def exported(app, **options):
    stream = io.BytesIO()
    app.code_sets.export("s", stream, format="jsonl", **options)
    return {row["code"]: row for row in map(json.loads, stream.getvalue().splitlines())}


def states(app, **options):
    return {code: row["state"] for code, row in exported(app, **options).items()}


def mint_ready(tx):
    code_set = load_set(tx, "s", lock=True)
    minted = mint(tx, code_set, [NOBODY], None)
    save_counts(tx, [code_set])
    return minted[0][1]


def test_states_follow_the_clock_and_ready_codes_must_be_asked_for(app, clock):
    app.code_sets.create("s", expires="2027-03-07")
    live, held, spent, void = app.codes.issue("s", 4)
    app.codes.hold(held)
    app.codes.redeem(spent)
    app.codes.void(void)
    ready = app.storage.write(mint_ready)

    assert states(app) == {live: "issued", held: "held", spent: "redeemed", void: "voided"}
    assert states(app, states=["ready", "held"]) == {ready: "ready", held: "held"}
    clock.advance(days=9)
    assert states(app, states=["expired"]) == {live: "expired", held: "expired"}


def test_times_are_written_and_read_in_the_sets_zone(app, clock):
    app.code_sets.create("s", uses=3, timezone="Asia/Shanghai", expires="2027-03-07")
    app.codes.issue("s")
    clock.set("2027-03-03T00:00+08:00")
    (code,) = app.codes.issue("s", user_id="=ann")

    assert list(exported(app, issued_since="2027-03-03").values()) == [
        {
            "code": code,
            "state": "issued",
            "uses_left": 3,
            "user_id": "=ann",
            "reference": None,
            "expires": "2027-03-08T00:00:00+08:00",
            "issued_at": "2027-03-03T00:00:00+08:00",
        }
    ]


def test_only_generated_sets_are_shuffled_and_always_the_same_way(app, monkeypatch):
    monkeypatch.setattr(export, "WAVE", 250)
    monkeypatch.setattr(export, "BATCH", 60)
    app.code_sets.create("s", length=4)  # small, so that collisions leave positions empty
    app.code_sets.generate("s", 600)
    stored = app.storage.read(
        lambda tx: list(tx.execute(select(codes.c.code).order_by(codes.c.id)).scalars())
    )

    shuffled = list(exported(app))

    assert app.code_sets.export("s", io.BytesIO()) == 600
    assert shuffled == list(exported(app)) != stored
    assert sorted(shuffled) == sorted(stored)
    app.storage.write(lambda tx: tx.execute(update(code_sets).values(source="imported")))
    assert list(exported(app)) == stored


def test_bad_request_writes_nothing(app):
    stream = io.BytesIO()
    with pytest.raises(NotFound):
        app.code_sets.export("s", stream)
    app.code_sets.create("s")
    for options in ({"states": ["lost"]}, {"issued_since": "soon"}, {"format": "pdf"}):
        with pytest.raises(InvalidRequest):
            app.code_sets.export("s", stream, **options)

    assert stream.getvalue() == b""
