"""Delta tables, by deltalake and Sail. What neither can commit is added to the log here."""

import datetime as dt
import json
import shutil
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from common import INSTANT, all_types, numbered, plain_types
from deltalake import DeltaTable, write_deltalake


def actions(path, kind):
    lines = (line for file in sorted(path.glob("_delta_log/*.json")) for line in file.read_text().splitlines())
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def commit(path, *new):
    version = len(list(path.glob("_delta_log/*.json")))
    (path / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, new)))


def cut(path, version, lines, without="none"):
    file = path / f"_delta_log/{version:020}.json"
    file.write_text("\n".join(file.read_text().replace(without, "other").splitlines()[:lines]))


def alter(path, change, **facts):
    metadata = actions(path, "metaData")[-1]
    schema = json.loads(metadata["schemaString"])
    change(schema["fields"])
    metadata["configuration"]["delta.columnMapping.maxColumnId"] = "200"
    commit(path, {"metaData": metadata | facts | {"schemaString": json.dumps(schema)}})


def add(path, name, rows, partition=None, **options):
    pq.write_table(rows, path / name, **options)
    size = (path / name).stat().st_size
    file = {"path": name, "partitionValues": partition or {}, "size": size, "modificationTime": 0}
    commit(path, {"add": file | {"dataChange": True, "stats": json.dumps({"numRecords": len(rows)})}})


def create(sail, path, columns, **properties):
    settings = ", ".join(f"'delta.{name.replace('_', '.')}' = '{value}'" for name, value in properties.items())
    sail.run(f"CREATE TABLE {path.name} ({columns}) USING delta LOCATION '{path}' TBLPROPERTIES ({settings})")


def by_deltalake(out):
    write_deltalake(out.lakes / "delta_types", all_types())
    out.expect("delta_types", all_types())

    rows = plain_types().append_column("raw", pa.array([b"\x00\xff", b"a", None]))
    write_deltalake(out.lakes / "delta_partitions", rows, partition_by=rows.column_names[1:])
    out.expect("delta_partitions", rows)

    DeltaTable.create(out.lakes / "delta_empty", numbered([]).schema)
    out.expect("delta_empty", numbered([]))

    path = out.lakes / "delta_checkpoint"
    write_deltalake(path, numbered(range(10)))
    DeltaTable(path).delete("id < 3")
    DeltaTable(path).create_checkpoint()
    write_deltalake(path, numbered([10]).append_column("added", [[7]]), mode="append", schema_mode="merge")
    for version in range(2):
        (path / f"_delta_log/{version:020}.json").unlink()
    out.expect("delta_checkpoint", numbered(range(3, 11)).append_column("added", [[None] * 7 + [7]]))

    for name in ("delta_history", "delta_vacuumed"):
        path = out.cases / name
        write_deltalake(path, numbered(range(10)))
        write_deltalake(path, numbered(range(10, 20)), mode="append")
        DeltaTable(path).update({"v": "'new'"}, predicate="id = 15")
    DeltaTable(path).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


def as_spark_writes(out):
    """Times in INT96, and a partition's without a zone."""
    at = [dt.datetime(2500, 7, 1, 12, tzinfo=dt.UTC)]
    rows = pa.table({"id": [1], "at": pa.array(at, INSTANT)})
    rows = rows.replace_schema_metadata({"org.apache.spark.version": "3.5.0"})
    old = {"use_deprecated_int96_timestamps": True}
    DeltaTable.create(out.lakes / "delta_int96", rows.schema)
    add(out.lakes / "delta_int96", "a.parquet", rows, **old)
    out.expect("delta_int96", rows)
    DeltaTable.create(out.cases / "delta_zoneless", rows.schema, partition_by=["at"])
    add(out.cases / "delta_zoneless", "a.parquet", rows.select(["id"]), {"at": "2020-07-01 14:00:00"})


def with_vectors(out, sail):
    path = out.lakes / "delta_vectors"
    create(sail, path, "id BIGINT, v STRING", enableDeletionVectors="true")
    add(path, "groups.parquet", numbered(range(3000)), row_group_size=700)
    sail.run(
        "INSERT INTO delta_vectors SELECT id, concat('v', id) FROM range(3000, 4000, 1, 1)",
        "DELETE FROM delta_vectors WHERE id % 3 = 0 OR id BETWEEN 600 AND 1500",
        "UPDATE delta_vectors SET v = 'x' WHERE id % 10 = 1",
    )
    assert any(file.get("deletionVector") for file in actions(path, "add"))
    kept = (n for n in range(4000) if n % 3 and not 600 <= n <= 1500)
    out.expect("delta_vectors", numbered(kept, lambda n: "x" if n % 10 == 1 else f"v{n}"))


def mapped(out, sail, mode):
    def fresh(name, number):
        mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
        return {"name": name, "type": "string", "nullable": True, "metadata": mapping}

    def change(fields):
        _, a, b, _, nested, part = fields
        a["name"], b["name"], part["name"] = "b", "a", "region"
        fields[3] = fresh("again", 101)
        x, _ = nested["type"]["elementType"]["fields"]
        nested["type"]["elementType"]["fields"] = [fresh("y", 102), x | {"name": "z"}]

    name = f"delta_mapped_{mode}"
    columns = "id BIGINT, a STRING, b STRING, again STRING, n ARRAY<STRUCT<x: INT, y: STRING>>, p INT"
    sail.run(
        f"CREATE TABLE {name} ({columns}) USING delta PARTITIONED BY (p) LOCATION '{out.lakes / name}' "
        f"TBLPROPERTIES ('delta.columnMapping.mode' = '{mode}')",
        f"INSERT INTO {name} VALUES (1, 'was a', 'was b', 'dropped', "
        "array(named_struct('x', 5, 'y', 'dropped'), NULL), 9)",
    )
    alter(out.lakes / name, change, partitionColumns=["region"])
    nested = pa.array([[{"z": 5}, None]], pa.list_(pa.struct([("y", pa.string()), ("z", pa.int32())])))
    nothing = pa.array([None], pa.string())
    out.expect(
        name, pa.table({"id": [1], "b": ["was a"], "a": ["was b"], "again": nothing, "n": nested, "region": [9]})
    )


def widened(out, sail):
    path = out.lakes / "delta_widened"
    columns = "id INT, f FLOAT, n INT, m DECIMAL(5, 2), k INT, d DATE, t TIMESTAMP_NTZ"
    create(sail, path, columns, enableTypeWidening="true")
    sail.run("INSERT INTO delta_widened VALUES (1, 0.1, 3, 1.5, 4, DATE '2020-01-02', NULL)")
    wider = {"id": "BIGINT", "f": "DOUBLE", "n": "DOUBLE", "m": "DECIMAL(9, 4)", "k": "DECIMAL(20, 2)"}
    wider["d"] = "TIMESTAMP_NTZ"
    sail.run(*(f"ALTER TABLE delta_widened ALTER COLUMN {name} TYPE {kind}" for name, kind in wider.items()))
    sail.run("INSERT INTO delta_widened VALUES (5000000000, 0.1, 0.5, 0.0001, 0.25, NULL, NULL)")
    rows = {
        "id": [1, 5000000000],
        "f": [0.10000000149011612, 0.1],
        "n": [3.0, 0.5],
        "m": [Decimal("1.5"), Decimal("0.0001")],
        "k": [Decimal(4), Decimal("0.25")],
        "d": [dt.datetime(2020, 1, 2), None],
        "t": pa.array([None, None], pa.timestamp("us")),
    }
    out.expect("delta_widened", pa.table(rows))


def refused(out, sail):
    create(sail, out.cases / "delta_variant", "id INT, v VARIANT", appendOnly="false")
    for feature in ("somethingNew", "catalogManaged"):
        path = out.cases / f"delta_{feature}"
        create(sail, path, "id BIGINT, v STRING", enableInCommitTimestamps="true")
        features = {"readerFeatures": [feature], "writerFeatures": [feature, "inCommitTimestamp"]}
        commit(path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features})
    path = out.cases / "delta_misfit"
    DeltaTable.create(path, numbered([]).schema)
    add(path, "a.parquet", pa.table({"id": ["1"], "v": ["v1"]}))
    path = out.cases / "delta_cut"
    write_deltalake(path, numbered([1]))
    commit(path)
    shutil.copytree(path, out.cases / "delta%20escaped")
    for name, version, lines in [("delta_emptied", 1, 0), ("delta_no_add", 1, 1), ("delta_no_remove", 2, 2)]:
        cut(shutil.copytree(out.cases / "delta_history", out.cases / name), version, lines)
    # Only its checksum file counts its files.
    cut(shutil.copytree(out.lakes / "delta_widened", out.cases / "delta_unmeasured"), 8, 1, without="numAddedFiles")
    path = out.cases / "delta_gap"
    for n in range(3):
        write_deltalake(path, numbered([n]), mode="append")
    (path / f"_delta_log/{1:020}.json").unlink()


def write(out, sail):
    by_deltalake(out)
    as_spark_writes(out)
    with_vectors(out, sail)
    mapped(out, sail, "name")
    mapped(out, sail, "id")
    widened(out, sail)
    create(sail, out.lakes / "delta_sidecars", "id BIGINT, v STRING", checkpointPolicy="v2", checkpointInterval=2)
    sail.run(*(f"INSERT INTO delta_sidecars VALUES ({n}, 'v{n}')" for n in range(3)))
    out.expect("delta_sidecars", numbered(range(3)))
    refused(out, sail)
