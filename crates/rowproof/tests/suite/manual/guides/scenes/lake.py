"""Writes the lake guide's Delta table, with a row for each change to the orders of shop.sql, as Debezium shapes them."""

import datetime
import decimal
import itertools
from collections.abc import Iterable

import pyarrow as pa
from deltalake import write_deltalake

SCHEMA = pa.schema(
    [
        ("id", pa.int32()),
        ("customer_id", pa.int32()),
        ("status", pa.string()),
        ("total", pa.decimal128(10, 2)),
        ("placed", pa.date32()),
        ("__op", pa.string()),
        ("__deleted", pa.string()),
        ("__lsn", pa.int64()),
    ]
)
POSITIONS = itertools.count(1)


def change(order: int, status: str, operation: str) -> dict[str, object]:
    customer = (order - 1) % 1000 + 1
    placed = datetime.date(2026, 3, 1 if order <= 15_000 else 2)
    deleted = "true" if operation == "d" else "false"
    values = [order, customer, status, decimal.Decimal(customer) / 10, placed, operation, deleted, next(POSITIONS)]
    return dict(zip(SCHEMA.names, values, strict=True))


def land(changes: Iterable[dict[str, object]]) -> None:
    batch = pa.Table.from_pylist(list(changes), SCHEMA)
    write_deltalake("lake/shop/orders", batch, mode="append", partition_by=["placed"])


land(change(order, "paid", "r") for order in range(1, 20_001))
# The pipeline loses the update of order 12300.
updates = [change(order, "sent", "u") for order in range(100, 20_001, 100) if order != 12_300]
land(updates + [change(order, "paid", "d") for order in range(1, 21)])
land(change(order, "sent", "u") for order in range(19_901, 19_950))
