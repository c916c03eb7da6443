"""A short run of every fault. Only `make faults` judges how soon service is back."""

import pytest

from tests.faults.cluster import Cluster
from tests.faults.injections import FAULTS
from tests.faults.trial import Plan, run_trial
from tests.support.disk import NoSmallDisk

SHORT = Plan(seed=1, seconds=0.1, clients=8, requests=40)
SABOTAGED = Plan(
    seed=1, seconds=0.1, clients=48, requests=40
)  # a slow commit needs larger batches to get anywhere
CRASHES_MAX = 5


def problems_of(cluster):
    names = [name for name, fault in FAULTS.items() if fault.needs_small_disk == bool(cluster.disk)]
    results = [run_trial(cluster, name, SHORT) for name in names]
    assert all(result.draws and result.redemptions for result in results)
    return {result.fault: result.problems for result in results if result.problems}


def test_no_fault_of_a_server_or_a_store_breaks_a_promise():
    with Cluster() as cluster:
        assert problems_of(cluster) == {}


def test_full_disk_breaks_no_promise():
    try:
        with Cluster(small_disk=True) as cluster:
            assert problems_of(cluster) == {}
    except NoSmallDisk as error:
        pytest.skip(f"a small disk {error}")


def test_answers_sent_before_a_slowed_commit_are_found_lost():
    with Cluster(sabotage="answer-first") as cluster:
        # A crash can fall between two transactions, where it takes nothing back.
        trials = (run_trial(cluster, "postgres-crash", SABOTAGED) for _ in range(CRASHES_MAX))
        assert any("lost or changed" in problem for trial in trials for problem in trial.problems)
