"""Notes what became of a campaign's wins, for its report. Draws need no note, since they are stored in order."""

import random
from collections import defaultdict
from collections.abc import Iterable

from fairdraw.storage import BatchChange, Tx
from fairdraw.storage.tables import POSITION_BITS
from fairdraw.values.text import json_text

CHANGES_PER_ROW = 25

REDEEMED = 1
ROLLED_BACK = -1
TAKEN_BACK = 0

# A win's row, one of the three kinds above, and the use concerned: its code's row and its number, or zeros.
Change = tuple[int, int, int, int]

_APPEND = BatchChange.insert("report_changes", campaign="int", tag="int", changes="text")


def append(tx: Tx, changes: Iterable[Change]) -> None:
    """Store these changes with the transaction. With none, it costs no statement."""
    by_campaign: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        by_campaign[change[0] >> POSITION_BITS].append(change)
    rows = [
        (campaign, random.getrandbits(62), json_text(its[first : first + CHANGES_PER_ROW]))
        for campaign, its in by_campaign.items()
        for first in range(0, len(its), CHANGES_PER_ROW)
    ]
    _APPEND.send(tx, rows)
