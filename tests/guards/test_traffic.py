import pytest

from bench.traffic import kinds, report
from bench.traffic.replay import mix, replay
from fairdraw.rules.guards import GuardRules

UNCAUGHT = (kinds.fresh_identities, kinds.human_pace)
PARTLY_CAUGHT = (kinds.one_address, kinds.sleep_loop)


@pytest.fixture(scope="module")
def tallies():
    return replay(mix(seed=3, groups=30, runs=3), GuardRules())


@pytest.mark.parametrize("name", kinds.PEOPLE)
def test_people_get_in(tallies, name):
    assert len(tallies[name].accounts) >= 30
    assert not tallies[name].refused_accounts


@pytest.mark.parametrize("name", kinds.SCRIPTS)
def test_scripts_are_stopped_as_far_as_the_docs_say(tallies, name):
    share = tallies[name].stopped / tallies[name].requests
    if kinds.SCRIPTS[name] in UNCAUGHT:
        assert share == 0
    else:
        assert share > (0 if kinds.SCRIPTS[name] in PARTLY_CAUGHT else 0.9)


def test_people_are_counted_as_refused_under_harsh_rules():
    tallies = replay(mix(seed=3, groups=5, runs=0), GuardRules(accounts_per_device=1))
    assert tallies["A family on one tablet"].refused_accounts


def test_the_seed_decides_the_traffic():
    assert mix(3, 2, 0) == mix(3, 2, 0) != mix(4, 2, 0)


def test_the_report_has_a_row_for_every_kind():
    text = report(3, 1, 1)
    assert all(f"| {name} |" in text for name in kinds.PEOPLE | kinds.SCRIPTS)
