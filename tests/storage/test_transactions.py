import pytest
from sqlalchemy import text

from fairdraw.errors import Busy
from fairdraw.storage import LostRace
from fairdraw.storage.transactions import ATTEMPTS_MAX
from tests.support.campaigns import apply, sql


@pytest.mark.parametrize(
    ("fault", "seen", "tries"), [(LostRace, Busy, ATTEMPTS_MAX), (KeyError, KeyError, 1)]
)
def test_failed_work_is_tried_a_bounded_number_of_times_and_leaves_nothing(app, fault, seen, tries):
    apply(app)
    deleted = []

    def work(tx):
        deleted.append(tx.execute(text("DELETE FROM prizes")).rowcount)
        raise fault

    with pytest.raises(seen):
        app.storage.write(work)
    assert deleted == [1] * tries
    assert len(sql(app, "SELECT id FROM prizes")) == 1
