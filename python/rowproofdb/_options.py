"""The options, for editors and type checkers. generate_options.py writes this file from the job's schema."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from os import PathLike
from typing import Literal, TypedDict

Text = str | PathLike[str]
Amount = int | float | Decimal | timedelta | str


class Options(TypedDict, total=False):
    """Each is the flag of the same name. None leaves it at its default."""

    allow_rounding: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Accept values that were rounded to fit a narrower float, time or date, in these columns or in '*'."""
    allow_row_security: bool | None
    """Go on although row-level security may hide rows."""
    batch_size: Amount | None
    """Rows in each transaction [default: 1000, or what --memory allows in a table without a key]."""
    columns: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Compare only these columns, and the key."""
    create: bool | None
    """Create the tables that the target lacks, with mapped types and the key."""
    csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Say how CSV files are written: separator, encoding, quote, escape, header, columns, footer, null,
    decimal, dates, years, bytes or types [default: worked out from the file]."""
    deadline: Amount | None
    """Stop after this long, or at this time of day, so that --resume can go on."""
    diff_db: Text | None
    """The database that holds that table, in any of the forms of SOURCE."""
    diff_dir: Text | None
    """Write a diff file into this folder, for each table that differs."""
    diff_table: Text | None
    """Add the differences to this DIFF table; it is created if absent."""
    empty_is_null: bool | None
    """Take empty text for NULL."""
    epoch: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Say that a column's numbers are times, counted from 1970 in days, s, ms, us or ns."""
    exact: bool | None
    """Require floats of two widths to have the very same value, except in a column that --allow-rounding
    names."""
    exclude: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Leave out these columns."""
    exclude_table: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Leave out tables: a name, a glob or @FILE."""
    fence_query: Text | None
    """A query for a heartbeat, a number or time that rises on the source and is replicated."""
    fence_wait: Amount | None
    """How long a recheck waits for the target to catch up [default: 30s]."""
    force: bool | None
    """Allow more than half of a table of over 100 rows to be deleted, or an undo on a target that has moved,
    or that the source may now follow."""
    format: Literal["text", "jsonl", "json", "csv", "junit", "markdown", "html"] | None
    """The report's form. Only a comparison has more than text and jsonl [default: text, or what --output's
    extension says]."""
    from_: Text | None
    """Read again only the keys that this stored comparison found. Give SOURCE and TARGET only to supply
    passwords."""
    ignore: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Accept the differences in structure of this kind, or of this name: column, default, primary_key,
    unique, foreign_key, check, index, view, trigger, routine or sequence."""
    insert_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """What repair inserts into a column that is not compared: the source's SQL, or DEFAULT."""
    keep_going: bool | None
    """Go on with the sound tables when others have problems; the exit status is still 2."""
    key: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Pair rows by these columns [default: the primary key, else a NOT NULL unique index, else all]."""
    live: bool | None
    """Recheck each difference, to tell rows in flight from lost ones. --retry-delay, --retry-max and the
    fence options imply it."""
    local_sort: bool | None
    """Sort rows here, even where the servers could deliver them in key order, as when an index may be
    corrupt."""
    map: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Pair two columns whose names differ."""
    max_changes: Amount | None
    """Write nothing if more rows than this would change."""
    max_differences: Amount | None
    """Stop a table after this many differences."""
    max_lag: Amount | None
    """Pause while a replica is further behind than this. A PostgreSQL primary shows that only to
    pg_read_all_stats."""
    max_query_time: Amount | None
    """Cancel a longer query and halve its range [default: 60s, or 80% of the server's own limit if that is
    less]."""
    max_rows_per_second: Amount | None
    """Read no faster than this from each side, counting the rows that a server hashes."""
    max_stored: Amount | None
    """The most differences that are stored of this run [default: 1000000]."""
    memory: Amount | None
    """Memory to stay within when rows must be sorted here [default: 256MB, or 48MB in a watch]."""
    method: Literal["auto", "stream", "digest"] | None
    """Fetch every row, or have the servers hash blocks first; the answer is the same [default: auto]."""
    mode: Literal["rows", "checksum", "keys", "count", "structure"] | None
    """What is asked: every difference, a verdict for each table, the keys alone, row counts, or only the
    structure [default: rows]."""
    no_progress: bool | None
    """Show no progress."""
    no_store: bool | None
    """Keep no record of this run."""
    no_undo: bool | None
    """Allow writes that cannot be undone. A refresh then empties each table, and reloads it in bulk."""
    only: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Repair only these kinds of difference."""
    output: Text | None
    """Write the report to this file, and the usual summary to the terminal."""
    partitions: Amount | None
    """Split each table into this many ranges [default: as many as keep each query short]."""
    pass_delay: Amount | None
    """How long to wait between those passes [default: 5s]."""
    passes: Amount | None
    """Compare checksums, then the rows of the tables that differ this many times, and tell lag from loss."""
    reconnect_for: Amount | None
    """How long to go on trying after a connection is lost; 0 fails at once [default: 2m]."""
    redact: bool | None
    """Keep row values, keys too, out of the output, the errors, the log and the store."""
    resume: bool | str | None
    """Go on with a run that did not finish [default: the last such run]."""
    retry_delay: Amount | None
    """How long a row waits for each recheck [default: 5s]."""
    retry_list_keys: Amount | None
    """The most keys that a recheck lists in one query [default: 1000]."""
    retry_max: Amount | None
    """How many times it is rechecked [default: 3]."""
    retry_range_fill: Amount | None
    """How much of such a range they must fill, in percent [default: 30]."""
    retry_range_keys: Amount | None
    """The fewest keys that are fetched as a range instead [default: 50]."""
    sample: Amount | None
    """List this many of each table's differences [default: all if there are up to 10, else one for each
    cause]."""
    script: Text | None
    """Write the fix as SQL for the target's own client, and its undo beside it."""
    sequences: bool | None
    """Move the target's sequences forward, past every value that either side has used."""
    slot: Text | None
    """Follow the source through this replication slot of yours, and so go on after a restart [default: a
    temporary one]."""
    source_csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the source alone."""
    source_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Read this in place of a column of the source, which need not exist; repair writes its value."""
    source_latest: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the source."""
    source_query: Text | None
    """Read this query in place of the source's table. With {table} or {table_name} in it, it serves many
    tables."""
    source_soft_delete: Text | None
    """The same for the source's."""
    source_where: Text | Sequence[Text] | None
    """A condition for the source alone."""
    structure: bool | None
    """Compare the structure too: columns, keys, indexes, views, triggers, routines and sequences."""
    summary: bool | None
    """Leave the differing rows out of the report, so that JSON has only the counts, causes and verdicts."""
    sweep_every: Amount | None
    """Also compare every table whole this often [default: daily where a log may miss writes, else never]."""
    target_csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the target alone."""
    target_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Read this in place of a column of the target, which need not exist."""
    target_latest: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The target keeps versions of its rows: take each key's newest, by these columns."""
    target_pipeline: Literal["fivetran", "airbyte", "debezium", "peerdb", "estuary", "sling"] | None
    """This pipeline writes the target: honour its deletes and versions, and leave out its columns."""
    target_query: Text | None
    """Read this query in place of the target's table, which then cannot be repaired."""
    target_slot: Text | None
    """The same for the target."""
    target_soft_delete: Text | None
    """This column marks the target's deleted rows. The values are plain text, and by default 0,1, or null,now
    for a time."""
    target_where: Text | Sequence[Text] | None
    """A condition for the target alone."""
    temp_dir: Text | None
    """Where sorts and queues spill to. The files hold rows unencrypted, and go when the run ends [default:
    the system's temporary folder]."""
    threads: Amount | None
    """Ranges or tables read at once, and so connections to each side [default: 2 to 4, by the cores]."""
    time_zone: Text | None
    """The zone of times that have none, where they meet instants, such as Europe/Berlin or +09:00 [default:
    UTC]."""
    tolerance: Amount | Sequence[Amount] | Mapping[str, Amount] | None
    """Let a column's numbers, or all floats, differ by up to this much."""
    triggers: Literal["fire", "skip"] | None
    """What to do about the target's triggers, if it has any."""
    trim: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Ignore trailing spaces in these columns."""
    trust_timers: bool | None
    """Write to a replica although no fence shows that it has caught up."""
    undo_dir: Text | None
    """Keep the undo journal, which holds row values, under this folder [default: ROWPROOF_HOME]."""
    where: Text | Sequence[Text] | None
    """Compare only rows that meet this SQL condition, on both sides."""
    write_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """What repair writes to a column that a target expression reads, in the source's SQL."""
    zero_date_is_null: bool | None
    """Take 0000-00-00 for NULL."""


class TableOptions(TypedDict, total=False):
    """The options that can differ from table to table."""

    allow_rounding: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Accept values that were rounded to fit a narrower float, time or date, in these columns or in '*'."""
    allow_row_security: bool | None
    """Go on although row-level security may hide rows."""
    columns: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Compare only these columns, and the key."""
    csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Say how CSV files are written: separator, encoding, quote, escape, header, columns, footer, null,
    decimal, dates, years, bytes or types [default: worked out from the file]."""
    empty_is_null: bool | None
    """Take empty text for NULL."""
    epoch: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Say that a column's numbers are times, counted from 1970 in days, s, ms, us or ns."""
    exact: bool | None
    """Require floats of two widths to have the very same value, except in a column that --allow-rounding
    names."""
    exclude: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Leave out these columns."""
    insert_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """What repair inserts into a column that is not compared: the source's SQL, or DEFAULT."""
    key: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Pair rows by these columns [default: the primary key, else a NOT NULL unique index, else all]."""
    map: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Pair two columns whose names differ."""
    source_csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the source alone."""
    source_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Read this in place of a column of the source, which need not exist; repair writes its value."""
    source_latest: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the source."""
    source_query: Text | None
    """Read this query in place of the source's table. With {table} or {table_name} in it, it serves many
    tables."""
    source_soft_delete: Text | None
    """The same for the source's."""
    source_where: Text | Sequence[Text] | None
    """A condition for the source alone."""
    target_csv: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The same for the target alone."""
    target_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Read this in place of a column of the target, which need not exist."""
    target_latest: Text | Sequence[Text] | Mapping[str, Amount] | None
    """The target keeps versions of its rows: take each key's newest, by these columns."""
    target_pipeline: Literal["fivetran", "airbyte", "debezium", "peerdb", "estuary", "sling"] | None
    """This pipeline writes the target: honour its deletes and versions, and leave out its columns."""
    target_query: Text | None
    """Read this query in place of the target's table, which then cannot be repaired."""
    target_soft_delete: Text | None
    """This column marks the target's deleted rows. The values are plain text, and by default 0,1, or null,now
    for a time."""
    target_where: Text | Sequence[Text] | None
    """A condition for the target alone."""
    time_zone: Text | None
    """The zone of times that have none, where they meet instants, such as Europe/Berlin or +09:00 [default:
    UTC]."""
    tolerance: Amount | Sequence[Amount] | Mapping[str, Amount] | None
    """Let a column's numbers, or all floats, differ by up to this much."""
    trim: Text | Sequence[Text] | Mapping[str, Amount] | None
    """Ignore trailing spaces in these columns."""
    where: Text | Sequence[Text] | None
    """Compare only rows that meet this SQL condition, on both sides."""
    write_expression: Text | Sequence[Text] | Mapping[str, Amount] | None
    """What repair writes to a column that a target expression reads, in the source's SQL."""
    zero_date_is_null: bool | None
    """Take 0000-00-00 for NULL."""
