"""Codes follow no pattern, in their digits or from one to the next."""

import io
import os
import random
from collections import Counter
from itertools import pairwise

import pytest
from sqlalchemy import select

from fairdraw.storage.tables import codes as codes_table

COUNT = 6_000
LOW, SPAN = 10**11, 9 * 10**11
# With 8 or 9 degrees of freedom, chance passes this about once in a million times.
CHI_SQUARED_MAX = 45


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def seeded(app, monkeypatch):
    app.code_sets.create("s")
    monkeypatch.setattr(os, "urandom", random.Random(7).randbytes)
    # SystemRandom, which orders the runs, keeps a reference of its own.
    monkeypatch.setattr(random, "_urandom", random.Random(8).randbytes)
    return app


def patterns(codes):
    """The names of the checks that these codes fail."""
    assert len(codes) == COUNT
    steps = [(after - before) % SPAN for before, after in pairwise(map(int, codes))]
    samples = {
        **{f"digit {at}": ([int(code[at]) for code in codes], range(at == 0, 10)) for at in range(12)},
        "size of step": ([step * 10 // SPAN for step in steps], range(10)),
        "last digit of step": ([step % 10 for step in steps], range(10)),
    }
    return {name for name, sample in samples.items() if chi_squared(*sample) > CHI_SQUARED_MAX}


def chi_squared(values, bins):
    counts, expected = Counter(values), len(values) / len(bins)
    return sum((counts[each] - expected) ** 2 / expected for each in bins)


def test_issued_codes_show_no_pattern(seeded):
    assert patterns([code for _ in range(COUNT // 1000) for code in seeded.codes.issue("s", 1000)]) == set()


def test_export_hides_the_order_that_generated_codes_are_stored_in(seeded):
    seeded.code_sets.generate("s", COUNT)
    seeded.code_sets.export("s", stream := io.BytesIO())
    codes = [line[:12] for line in stream.getvalue().decode().splitlines()[1:]]
    in_stored_order = select(codes_table.c.code).order_by(codes_table.c.id)

    assert patterns(codes) == set()
    assert patterns(sorted(codes)) == {"size of step"}
    assert "size of step" in patterns(
        seeded.storage.read(lambda tx: tx.execute(in_stored_order).scalars().all())
    )


@pytest.mark.parametrize("stride", [1, 556_230_589_873])
def test_counter_is_caught_even_with_a_large_stride(stride):
    found = patterns([str(LOW + n * stride % SPAN) for n in range(COUNT)])

    assert found >= {"size of step", "last digit of step"}
    assert stride > 1 or "digit 0" in found
