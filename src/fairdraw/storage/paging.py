"""Reads a table a page at a time."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column

from fairdraw.storage.transactions import Tx


def newest_first(
    tx: Tx, query: Any, order: Column[int], before: int | None, size: int
) -> tuple[Sequence[Any], int | None]:
    """One page of the rows whose `order` is below `before`, and the `before` of the next page, if this one is full."""
    if before is not None:
        query = query.where(order < max(0, min(before, 2**62)))
    rows = tx.execute(query.order_by(order.desc()).limit(size)).all()
    return rows, rows[-1]._mapping[order] if len(rows) == size else None
