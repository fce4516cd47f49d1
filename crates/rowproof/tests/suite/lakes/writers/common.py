"""What the writers of both formats share."""

import datetime as dt
from decimal import Decimal

import adbc_driver_flightsql.dbapi as flight
import pyarrow as pa
import pyarrow.parquet as pq
from pysail.flight import FlightSqlServer

INSTANT = pa.timestamp("us", "UTC")


class Output:
    def __init__(self, folder):
        self.lakes, self.cases = folder / "lakes", folder / "cases"
        self.rows, self.half = folder / "rows", folder / "half"
        for made in (self.lakes, self.cases, self.rows, self.half):
            made.mkdir(parents=True)

    def expect(self, name, rows):
        pq.write_table(rows, self.rows / f"{name}.parquet")
        pq.write_table(rows.take(pa.array(range(0, len(rows), 2), pa.int64())), self.half / f"{name}.parquet")


class Sail:
    def __init__(self):
        self.server = FlightSqlServer("127.0.0.1", 0)
        self.server.start()
        host, port = self.server.listening_address
        self.connection = flight.connect(f"grpc://{host}:{port}", autocommit=True)

    def run(self, *statements):
        for sql in statements:
            with self.connection.cursor() as cursor:
                cursor.adbc_statement.set_sql_query(sql)
                pa.RecordBatchReader.from_stream(cursor.adbc_statement.execute_query()[0]).read_all()


def numbered(ids, word=lambda n: f"v{n}"):
    ids = list(ids)
    return pa.table({"id": pa.array(ids, pa.int64()), "v": pa.array([word(n) for n in ids], pa.string())})


def plain_types():
    """Edge values of each type that a table can be partitioned by, and a row of NULLs."""
    moments = [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(9999, 12, 31, 1, 2, 3, 4), None]
    return pa.table(
        {
            "id": pa.array([1, 2, 3], pa.int64()),
            "truth": [True, False, None],
            "small": pa.array([-(2**31), 2**31 - 1, None], pa.int32()),
            "large": pa.array([-(2**63), 2**63 - 1, None], pa.int64()),
            "amount": pa.array([Decimal("0.50"), Decimal("9" * 36 + ".99"), None], pa.decimal128(38, 2)),
            "words": ["a/b=c %20+é", "NULL", None],
            "day": [dt.date(1, 1, 1), dt.date(2024, 2, 29), None],
            "wall": pa.array(moments, pa.timestamp("us")),
            "instant": pa.array([at and at.replace(tzinfo=dt.UTC) for at in moments], INSTANT),
            "single": pa.array([0.1, -2.5, None], pa.float32()),
            "twice": pa.array([0.1, 1e10, None], pa.float64()),
        }
    )


def all_types():
    point = pa.struct([("x", pa.int32()), ("at", INSTANT)])
    more = {
        "raw": pa.array([b"\x00\xff", b"", None]),
        "list": pa.array([[1, None], [], None], pa.list_(pa.int64())),
        "point": pa.array([{"x": 1, "at": dt.datetime(2020, 1, 1, tzinfo=dt.UTC)}, {}, None], point),
        "pairs": pa.array([[("a", [1.5])], [], None], pa.map_(pa.string(), pa.list_(pa.float64()))),
    }
    rows = plain_types()
    for name, values in more.items():
        rows = rows.append_column(name, values)
    return rows
