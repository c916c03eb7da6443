"""The vectors in the docs hold for fairdraw and for the second verifier."""

import json
import re
from pathlib import Path

import pytest

from fairdraw.audit.verify import verify_audit
from fairdraw.rules.decide import CompiledRules
from fairdraw.rules.schedules import Plan
from tests.audit import second_verifier
from tests.audit.history import bodies_of, rechained
from tests.support.campaigns import prize, rules


def block_in(language):
    text = (Path(__file__).parents[2] / "docs/reference/log.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


VECTORS = json.loads(block_in("json"))
SEED = bytes.fromhex(VECTORS["seed"])


@pytest.mark.parametrize("roll", VECTORS["rolls"])
def test_both_agree_on_a_roll(roll):
    alias, n, block = roll["alias"], roll["n"], int(roll["block0"], 16)
    compiled = CompiledRules(
        rules(*(prize(f"p{at}", odds) for at, odds in enumerate(VECTORS["odds"]))), SEED, {}
    )
    assert second_verifier.mac(SEED, alias, n, 0) == compiled.dice.block(alias, n, 0) == block
    assert second_verifier.lands(SEED, VECTORS["odds"], alias, n) == roll["lands"]
    assert [0, 1, 2, None][compiled.wheel.spin(compiled.dice.block, alias, n)] == roll["lands"]


def test_both_agree_on_the_moments():
    phone, dates, since = VECTORS["prize"], VECTORS["rules"], VECTORS["since"]
    [ours] = CompiledRules(
        rules({**phone, "moments": "random"}, **dates), SEED, {phone["id"]: Plan(since)}
    ).moments
    for k, at in enumerate(VECTORS["moments"]):
        assert second_verifier.moment(SEED, dates, phone, since, k) == ours.at(k) == at


def test_both_accept_the_example_file_and_the_second_refuses_a_forgery(tmp_path):
    (path := tmp_path / "audit.jsonl").write_text(block_in("jsonl"))
    lines = path.read_text().splitlines()
    assert (verify_audit(path).draws, second_verifier.verify(lines)) == (3, 1)
    with pytest.raises(AssertionError):
        second_verifier.verify(rechained(lines[0], [body.replace("1/2", "0%") for body in bodies_of(lines)]))
