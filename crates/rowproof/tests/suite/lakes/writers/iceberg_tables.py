"""Iceberg tables, by pyiceberg and Sail. Deletes that neither writes are committed with pyiceberg's manifest writers."""

import datetime as dt
import gzip
import json
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from common import all_types, numbered, plain_types
from pyiceberg import manifest, transforms, types
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.table.refs import SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

DATA, POSITIONS, EQUALITIES = manifest.DataFileContent
PATH_ID, POSITION_ID = 2147483546, 2147483545


class DeleteManifest(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def create(catalog, path, schema, partitions=(), **properties):
    table = catalog.create_table(f"n.{path.name}", schema, location=str(path), properties=properties)
    with table.update_spec() as spec:
        for column in partitions:
            spec.add_identity(column)
    return table


def file(table, content, columns, partition=(), **facts):
    """`columns` gives the values of each field id. Small row groups put the deleted rows in several."""
    arrays = [pa.array(values) for values in columns.values()]
    fields = [pa.field(f"f{n}", it.type, metadata={"PARQUET:field_id": str(n)}) for n, it in zip(columns, arrays)]
    path = Path(table.location()) / f"{uuid.uuid4()}.parquet"
    pq.write_table(pa.table(arrays, pa.schema(fields)), path, row_group_size=2)
    facts = {"file_format": manifest.FileFormat.PARQUET, "record_count": len(arrays[0])} | facts
    facts |= {"equality_ids": list(columns)} if content == EQUALITIES else {}
    return manifest.DataFile.from_args(
        content=content,
        file_path=str(path),
        partition=Record(*partition),
        file_size_in_bytes=path.stat().st_size,
        **facts,
    )


def commit(table, *files):
    """A file without a partition is of the table's first spec."""
    parent, number = table.current_snapshot(), table.metadata.next_sequence_number()
    manifests = parent.manifests(table.io) if parent else []

    def output():
        return table.io.new_output(f"{table.location()}/metadata/{uuid.uuid4()}.avro")

    for one in files:
        kind = manifest.ManifestWriterV2 if one.content == DATA else DeleteManifest
        spec = table.spec() if len(one.partition) else table.specs()[0]
        with kind(spec, table.schema(), output(), number, "null") as writer:
            added = manifest.ManifestEntryStatus.ADDED
            writer.add_entry(manifest.ManifestEntry.from_args(status=added, snapshot_id=number, data_file=one))
        manifests.append(writer.to_manifest_file())
    listing, parent_id = output(), parent and parent.snapshot_id
    with manifest.write_manifest_list(2, listing, number, parent_id, number, "null") as writer:
        writer.add_manifests(manifests)
    snapshot = Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent_id,
        sequence_number=number,
        manifest_list=listing.location,
        summary=Summary(Operation.OVERWRITE),
        schema_id=table.schema().schema_id,
    )
    head = SetSnapshotRefUpdate(ref_name="main", type=SnapshotRefType.BRANCH, snapshot_id=number)
    table._do_commit((AddSnapshotUpdate(snapshot=snapshot), head), ())


def amend(table, facts):
    path = Path(table.metadata_location)
    path.write_text(json.dumps(json.loads(path.read_text()) | facts))


def by_pyiceberg(out, catalog):
    rows = all_types().append_column("clock", pa.array([dt.time(23, 59, 59, 999999), dt.time(0), None]))
    rows = rows.append_column("fixed", pa.array([b"ab", b"\0\0", None], pa.binary(2)))
    create(catalog, out.lakes / "iceberg_types", rows.schema).append(rows)
    out.expect("iceberg_types", rows)

    create(catalog, out.lakes / "iceberg_empty", numbered([]).schema)
    out.expect("iceberg_empty", numbered([]))

    table = create(catalog, out.lakes / "iceberg_first_format", numbered([]).schema, **{"format-version": "1"})
    table.append(numbered(range(10)))
    table.delete("id < 3")
    out.expect("iceberg_first_format", numbered(range(3, 10)))

    # As in a table that was Hive's, the files hold neither ids nor their partitions' columns.
    rows = plain_types()
    table = create(catalog, out.lakes / "iceberg_partitions", rows.schema, rows.column_names[1:])
    counts = {"day": pa.int32(), "wall": pa.int64(), "instant": pa.int64()}
    columns = [rows[name].cast(counts.get(name, rows[name].type)).to_pylist() for name in rows.column_names]
    commit(table, *(file(table, DATA, {1: [key]}, partition) for key, *partition in zip(*columns)))
    out.expect("iceberg_partitions", rows)

    # Each append is under another spec. Avro does not allow the first one's name.
    rows = plain_types().rename_columns({"words": "some words"})
    rows = rows.append_column("key", pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes, None], pa.uuid()))
    table = create(catalog, out.lakes / "iceberg_transforms", rows.schema, ["some words"])
    table.append(rows)
    with table.update_spec() as spec:
        spec.remove_field("some words").add_field("instant", transforms.DayTransform())
        spec.add_field("id", transforms.BucketTransform(4)).add_field("day", transforms.MonthTransform())
    table.append(rows)
    out.expect("iceberg_transforms", pa.concat_tables([rows, rows]))

    table = create(catalog, out.lakes / "iceberg_imported", numbered([]).schema)
    pq.write_table(numbered([1, 2]), out.lakes / "iceberg_imported/plain.parquet")
    table.add_files([str(out.lakes / "iceberg_imported/plain.parquet")])
    table.update_schema().rename_column("v", "renamed").commit()
    out.expect("iceberg_imported", numbered([1, 2]).rename_columns(["id", "renamed"]))

    table = create(catalog, out.cases / "iceberg_history", numbered([]).schema)
    table.append(numbered(range(10)))
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
    table.append(numbered(range(10, 20)))
    table.update_schema().rename_column("v", "renamed").commit()
    compressed = out.cases / "iceberg_compressed.gz.metadata.json"
    compressed.write_bytes(gzip.compress(Path(table.metadata_location).read_bytes()))


def evolved(out, catalog):
    point = pa.struct([("x", pa.float32()), ("y", pa.string()), ("gone", pa.string())])
    before = {
        "id": pa.array([1], pa.int32()),
        "a": ["was a"],
        "b": ["was b"],
        "again": ["dropped"],
        "f": pa.array([0.1], pa.float32()),
        "m": pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
        "s": pa.array([{"x": 0.1, "y": "dropped", "gone": "dropped"}], point),
        "pairs": pa.array([[("k", {"x": 0.5, "y": "kept"})]], pa.map_(pa.string(), point)),
    }
    table = create(catalog, out.lakes / "iceberg_evolved", pa.table(before).schema)
    table.append(pa.table(before))
    with table.update_schema() as schema:
        schema.rename_column("a", "c").rename_column("b", "a").rename_column("pairs.value.y", "why")
        schema.delete_column("again").delete_column("s.y").delete_column("s.gone")
        schema.update_column("id", types.LongType()).update_column("m", types.DecimalType(20, 2))
        schema.update_column("f", types.DoubleType()).update_column("s.x", types.DoubleType())
    with table.update_schema() as schema:
        schema.add_column("again", types.StringType()).add_column(("s", "y"), types.StringType())
        schema.add_column("since", types.DateType(), default_value=dt.date(2020, 1, 2))
        schema.add_column(("s", "n"), types.LongType(), default_value=7)
        schema.rename_column("c", "b").move_first("s.n")
    # Defaults belong to format 3, which pyiceberg does not write.
    amend(table, {"format-version": 3, "next-row-id": 0})
    wide, nothing = 0.10000000149011612, pa.array([None], pa.string())
    entry = pa.struct([("x", pa.float32()), ("why", pa.string()), ("gone", pa.string())])
    after = before | {"a": ["was b"], "b": ["was a"], "again": nothing, "f": [wide], "since": [dt.date(2020, 1, 2)]}
    after["s"] = pa.StructArray.from_arrays([[7], [wide], nothing], ["n", "x", "y"])
    after["pairs"] = pa.array([[("k", {"x": 0.5, "why": "kept"})]], pa.map_(pa.string(), entry))
    out.expect("iceberg_evolved", pa.table(after))


def with_deletes(out, catalog):
    schema = pa.schema([("id", pa.int32()), ("v", pa.string()), ("p", pa.int32()), ("mark", pa.string())])
    table = create(catalog, out.lakes / "iceberg_deletes", schema, ["p"])

    def data(p, ids, words, marks=None):
        marks = pa.array(marks or [None] * len(ids), pa.string())
        return file(table, DATA, {1: pa.array(ids, pa.int32()), 2: words, 4: marks}, [p])

    first = data(1, [1, 2, 3, 4, 5, 6, 7], ["a", "a", None, "a", "a", "a", "a"], [None] * 6 + ["bad"])
    second = data(2, [1, 2, 3, 4], ["b", "b", None, "b"])
    # A position delete applies within its own commit.
    commit(table, first, second, file(table, POSITIONS, {PATH_ID: [first.file_path], POSITION_ID: [4]}, [1]))
    table.update_schema().update_column("id", types.LongType()).update_column("p", types.LongType()).commit()
    # An upsert: the delete spares its own commit's row, and the other partition's.
    commit(table, file(table, EQUALITIES, {1: [1]}, [1]), data(1, [1], ["upserted"]))
    # Without a partition, a delete is for all. Both columns must match, and NULL matches NULL.
    commit(table, file(table, EQUALITIES, {1: [3, 4], 2: [None, "b"]}))
    # These are by a column that only the partition gives, and by one that is then dropped.
    commit(table, file(table, EQUALITIES, {1: [2], 3: [2]}), file(table, EQUALITIES, {4: ["bad"]}))
    commit(table, data(2, [4], ["b"]))
    table.update_schema().delete_column("mark").commit()
    rows = {"id": [1, 2, 4, 6, 1, 4], "v": ["upserted", "a", "a", "a", "b", "b"], "p": [1, 1, 1, 1, 2, 2]}
    out.expect("iceberg_deletes", pa.table(rows))


def by_sail(out, sail):
    modes = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("delete", "merge"))
    for version, deletes in [(2, ["equality-delete-*", "delete-*"]), (3, ["*.puffin"])]:
        name = f"iceberg_sail_{version}"
        sail.run(
            f"CREATE TABLE {name} (id BIGINT, v STRING) USING iceberg LOCATION 'file://{out.lakes / name}' "
            f"TBLPROPERTIES ('format-version' = '{version}', {modes})",
            f"INSERT INTO {name} SELECT id, concat('v', id) FROM range(0, 1000, 1, 1)",
            f"DELETE FROM {name} WHERE id % 3 = 0",
            f"MERGE INTO {name} t USING (SELECT id FROM range(100)) s ON t.id = s.id "
            "WHEN MATCHED THEN UPDATE SET v = 'x' WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, 'x')",
        )
        assert all(any((out.lakes / name / "data").glob(pattern)) for pattern in deletes)
        kept = (n for n in range(1000) if n % 3 or n < 100)
        out.expect(name, numbered(kept, lambda n: "x" if n < 100 else f"v{n}"))


def refused(out, catalog, sail):
    def table(name):
        return create(catalog, out.cases / f"iceberg_{name}", numbered([]).schema)

    for name, facts in [
        ("orc", {"file_format": manifest.FileFormat.ORC}),
        ("encrypted", {"key_metadata": b"key"}),
        ("miscounted", {"record_count": 2}),
    ]:
        made = table(name)
        commit(made, file(made, DATA, {1: [1]}, **facts))

    made = table("unmapped")
    listed = file(made, DATA, {1: [1]})
    pq.write_table(numbered([1]), listed.file_path)
    commit(made, listed)

    made = table("crowded")
    commit(made, file(made, DATA, {1: [1]}))
    commit(made, file(made, EQUALITIES, {1: [1]}, record_count=10_000_001))

    made = table("expired")
    for n in range(3):
        made.append(numbered([n]))
    _, middle, _ = made.snapshots()
    made.maintenance.expire_snapshots().by_id(middle.snapshot_id).commit()
    Path(made.location(), "expired_millis").write_text(str(middle.timestamp_ms))

    made = table("cut")
    made.append(numbered([1]))
    listing = Path(made.current_snapshot().manifest_list)
    whole = listing.read_bytes()
    # Avro ends its header, and each block, with the same 16 bytes.
    listing.write_bytes(whole[: whole.index(whole[-16:]) + 16])

    # As a list of two blocks is when the second is cut off.
    made = table("halved")
    made.append(numbered([1]))
    made.append(numbered([2]))
    shutil.copy(*(snapshot.manifest_list for snapshot in made.snapshots()))

    made = table("raced")
    made.append(numbered([1]))
    shutil.copy(made.metadata_location, f"{made.location()}/metadata/00001-{uuid.uuid4()}.metadata.json")

    table("dropped").append(numbered([1]))
    catalog.drop_table("n.iceberg_dropped")
    table("dropped")

    made = table("hinted")
    made.append(numbered([1]))
    Path(made.location(), "metadata/version-hint.text").write_text("0")

    amend(table("future"), {"format-version": 9})

    location = f"LOCATION 'file://{out.cases}/iceberg_variant' TBLPROPERTIES ('format-version' = '3')"
    sail.run(f"CREATE TABLE iceberg_variant (id INT, v VARIANT) USING iceberg {location}")


def write(out, sail):
    catalog = InMemoryCatalog("tests", warehouse=str(out.cases))
    catalog.create_namespace("n")
    by_pyiceberg(out, catalog)
    evolved(out, catalog)
    with_deletes(out, catalog)
    by_sail(out, sail)
    refused(out, catalog, sail)
    # A hint tells a reader of the folder what the catalog has committed.
    for folder in out.lakes.parent.glob("*/iceberg_*/metadata"):
        if not (folder / "version-hint.text").exists():
            (folder / "version-hint.text").write_text(max(folder.glob("*.metadata.json")).name)
    unconfirmed = shutil.copytree(out.lakes / "iceberg_first_format", out.cases / "iceberg_unconfirmed")
    (unconfirmed / "metadata/version-hint.text").unlink()
