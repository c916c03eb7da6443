"""Connections, transactions, tables and migrations. They know no business rules."""

from fairdraw.storage.batch_sql import BatchChange, BatchInsert, BatchQuery, BatchUpdate, pipelined
from fairdraw.storage.transactions import LostRace, Storage, Tx

__all__ = [
    "BatchChange",
    "BatchInsert",
    "BatchQuery",
    "BatchUpdate",
    "LostRace",
    "Storage",
    "Tx",
    "pipelined",
]
