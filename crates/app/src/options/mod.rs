//! Every option of a job, declared once. Its flag, job-file key, help and JSON Schema all come from its line here.
//!
//! A line gives the field, its type, how its values are written (`syntax`), and the actions that take it.
//! `request` says what each one means to the engine.

mod request;
mod spec;
pub mod syntax;
#[cfg(test)]
mod tests;
mod written;

use std::path::PathBuf;
use std::time::Duration;

use rowproof_engine::{EpochUnit, Pipeline, SoftDelete};
use rowproof_model::{Ignore, Kind, Method, Mode, Sides, Triggers};

pub use self::spec::{Content, Form, Group, Spec};
use self::spec::{Field, options};
use self::syntax::*;
pub(crate) use self::written::Written;
use crate::{Action, Deadline, Format};

const ANY: &[Action] = Action::ALL;
const COMPARE: &[Action] = &[Action::Compare];
const REPAIR: &[Action] = &[Action::Repair];
const REFRESH: &[Action] = &[Action::Refresh];
const WRITES: &[Action] = &[Action::Repair, Action::Refresh];
const READS: &[Action] = &[Action::Compare, Action::Watch];
const WATCH: &[Action] = &[Action::Watch];
const ENDING: &[Action] = &[Action::Compare, Action::Repair, Action::Refresh];
const BY_ROW: &[Action] = &[Action::Compare, Action::Repair];

/// The most that a count can be, where it has no limit of its own.
const MANY: u64 = u64::MAX;

/// Which unfinished run to go on with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resume {
    Last,
    Run(String),
}

options! {
    Writing {
        /// Write the fix as SQL for the target's own client, and its undo beside it
        script: Option<PathBuf> = FILE, REPAIR;
        /// Repair only these kinds of difference
        only: Vec<Kind> = KINDS, REPAIR;
        /// Write nothing if more rows than this would change
        max_changes: Option<u64> = count::<_, 0, MANY>(), REPAIR;
        /// Create the tables that the target lacks, with mapped types and the key
        create: bool = SWITCH, REFRESH;
        /// Rows in each transaction [default: 1000, or what --memory allows in a table without a key]
        batch_size: Option<u32> = count::<_, 1, { u32::MAX as u64 }>(), WRITES;
        /// Allow more than half of a table of over 100 rows to be deleted, or an undo on a target that has moved, or
        /// that the source may now follow
        force: bool = SWITCH, WRITES;
        /// Allow writes that cannot be undone. A refresh then empties each table, and reloads it in bulk
        no_undo: bool = SWITCH, WRITES;
        /// What to do about the target's triggers, if it has any
        triggers: Option<Triggers> = TRIGGERS, WRITES;
        /// Write to a replica although no fence shows that it has caught up
        trust_timers: bool = SWITCH, WRITES;
        /// Move the target's sequences forward, past every value that either side has used
        sequences: bool = SWITCH, WRITES;
        /// Keep the undo journal, which holds row values, under this folder [default: ROWPROOF_HOME]
        undo_dir: Option<PathBuf> = FOLDER, WRITES;
    }
    Watching {
        /// Follow the source through this replication slot of yours, and so go on after a restart [default: a
        /// temporary one]
        slot: Option<String> = SLOT, WATCH;
        /// The same for the target
        target_slot: Option<String> = SLOT, WATCH;
        /// Also compare every table whole this often [default: daily where a log may miss writes, else never]
        sweep_every: Option<Duration> = POSITIVE_TIME, WATCH;
    }
    Selection {
        /// Leave out tables: a name, a glob or @FILE
        exclude_table: Vec<String> = TABLE, ANY;
        /// Pair rows by these columns [default: the primary key, else a NOT NULL unique index, else all]
        key: Vec<String> = COLUMNS, ANY;
        /// Compare only these columns, and the key
        columns: Vec<String> = COLUMNS, ANY;
        /// Leave out these columns
        exclude: Vec<String> = COLUMNS, ANY;
        /// Pair two columns whose names differ
        map: Vec<Sides<String>> = RENAMING, ANY;
        /// Compare only rows that meet this SQL condition, on both sides
        r#where: Vec<String> = CONDITION, ANY;
        /// A condition for the source alone
        source_where: Vec<String> = CONDITION, ANY;
        /// A condition for the target alone
        target_where: Vec<String> = CONDITION, ANY;
        /// Go on although row-level security may hide rows
        allow_row_security: bool = SWITCH, ANY;
        /// What is asked: every difference, a verdict for each table, the keys alone, row counts, or only the
        /// structure [default: rows]
        mode: Option<Mode> = MODE, READS;
        /// Compare the structure too: columns, keys, indexes, views, triggers, routines and sequences
        structure: bool = SWITCH, COMPARE;
        /// Accept the differences in structure of this kind, or of this name: column, default, primary_key, unique,
        /// foreign_key, check, index, view, trigger, routine or sequence
        ignore: Vec<Ignore> = IGNORE, READS;
        /// Stop a table after this many differences
        max_differences: Option<u64> = count::<_, 1, MANY>(), COMPARE;
        /// Read again only the keys that this stored comparison found. Give SOURCE and TARGET only to supply passwords
        from: Option<String> = RUN, BY_ROW;
    }
    Equality {
        /// Let a column's numbers, or all floats, differ by up to this much
        tolerance: Vec<(Option<String>, String)> = TOLERANCE, ANY;
        /// Ignore trailing spaces in these columns
        trim: Vec<String> = COLUMNS, ANY;
        /// Take empty text for NULL
        empty_is_null: bool = SWITCH, ANY;
        /// Take 0000-00-00 for NULL
        zero_date_is_null: bool = SWITCH, ANY;
        /// The zone of times that have none, where they meet instants, such as Europe/Berlin or +09:00 [default: UTC]
        time_zone: Option<String> = ZONE, ANY;
        /// Say that a column's numbers are times, counted from 1970 in days, s, ms, us or ns
        epoch: Vec<(String, EpochUnit)> = EPOCH, ANY;
        /// Accept values that were rounded to fit a narrower float, time or date, in these columns or in '*'
        allow_rounding: Vec<String> = COLUMNS, ANY;
        /// Require floats of two widths to have the very same value, except in a column that --allow-rounding names
        exact: bool = SWITCH, ANY;
    }
    Live {
        /// Recheck each difference, to tell rows in flight from lost ones. --retry-delay, --retry-max and the
        /// fence options imply it
        live: bool = SWITCH, ANY;
        /// How long a row waits for each recheck [default: 5s]
        retry_delay: Option<Duration> = TIME, ANY;
        /// How many times it is rechecked [default: 3]
        retry_max: Option<u32> = count::<_, 1, 100_000>(), ANY;
        /// A query for a heartbeat, a number or time that rises on the source and is replicated
        fence_query: Option<String> = CONDITION, ANY;
        /// How long a recheck waits for the target to catch up [default: 30s]
        fence_wait: Option<Duration> = TIME, ANY;
        /// The most keys that a recheck lists in one query [default: 1000]
        retry_list_keys: Option<usize> = count::<_, 1, 65_535>(), ANY;
        /// The fewest keys that are fetched as a range instead [default: 50]
        retry_range_keys: Option<usize> = count::<_, 2, { u32::MAX as u64 }>(), ANY;
        /// How much of such a range they must fill, in percent [default: 30]
        retry_range_fill: Option<u8> = count::<_, 1, 100>(), ANY;
        /// Compare checksums, then the rows of the tables that differ this many times, and tell lag from loss
        passes: Option<u32> = count::<_, 1, 100>(), COMPARE;
        /// How long to wait between those passes [default: 5s]
        pass_delay: Option<Duration> = TIME, COMPARE;
    }
    Output {
        /// The report's form. Only a comparison has more than text and jsonl [default: text, or what --output's
        /// extension says]
        format: Option<Format> = FORMAT, ANY;
        /// Write the report to this file, and the usual summary to the terminal
        output: Option<PathBuf> = FILE, ANY;
        /// List this many of each table's differences [default: all if there are up to 10, else one for each cause]
        sample: Option<usize> = count::<_, 0, MANY>(), ANY;
        /// Leave the differing rows out of the report, so that JSON has only the counts, causes and verdicts
        summary: bool = SWITCH, ENDING;
        /// Show no progress
        no_progress: bool = SWITCH, ANY;
        /// Write a diff file into this folder, for each table that differs
        diff_dir: Option<PathBuf> = FOLDER, COMPARE;
        /// Add the differences to this DIFF table; it is created if absent
        diff_table: Option<String> = TABLE_NAME, COMPARE;
        /// The database that holds that table, in any of the forms of SOURCE
        diff_db: Option<String> = ADDRESS, COMPARE;
    }
    Work {
        /// Fetch every row, or have the servers hash blocks first; the answer is the same [default: auto]
        method: Option<Method> = METHOD, ANY;
        /// Split each table into this many ranges [default: as many as keep each query short]
        partitions: Option<u64> = count::<_, 1, MANY>(), ANY;
        /// Ranges or tables read at once, and so connections to each side [default: 2 to 4, by the cores]
        threads: Option<usize> = count::<_, 1, 256>(), ANY;
        /// Memory to stay within when rows must be sorted here [default: 256MB, or 48MB in a watch]
        memory: Option<usize> = BYTES, ANY;
        /// Where sorts and queues spill to. The files hold rows unencrypted, and go when the run ends [default: the
        /// system's temporary folder]
        temp_dir: Option<PathBuf> = FOLDER, ANY;
        /// Sort rows here, even where the servers could deliver them in key order, as when an index may be corrupt
        local_sort: bool = SWITCH, ANY;
        /// Read no faster than this from each side, counting the rows that a server hashes
        max_rows_per_second: Option<u64> = count::<_, 1, MANY>(), ANY;
        /// Cancel a longer query and halve its range [default: 60s, or 80% of the server's own limit if that is less]
        max_query_time: Option<Duration> = POSITIVE_TIME, ANY;
        /// Pause while a replica is further behind than this. A PostgreSQL primary shows that only to
        /// pg_read_all_stats
        max_lag: Option<Duration> = TIME, ANY;
        /// Go on with the sound tables when others have problems; the exit status is still 2
        keep_going: bool = SWITCH, ANY;
    }
    LongRuns {
        /// Go on with a run that did not finish [default: the last such run]
        resume: Option<Resume> = RESUME, COMPARE;
        /// Stop after this long, or at this time of day, so that --resume can go on
        deadline: Option<Deadline> = DEADLINE, COMPARE;
        /// How long to go on trying after a connection is lost; 0 fails at once [default: 2m]
        reconnect_for: Option<Duration> = TIME, COMPARE;
    }
    Storage {
        /// Keep no record of this run
        no_store: bool = SWITCH, ANY;
        /// The most differences that are stored of this run [default: 1000000]
        max_stored: Option<u64> = count::<_, 0, MANY>(), ANY;
        /// Keep row values, keys too, out of the output, the errors, the log and the store
        redact: bool = SWITCH, ANY;
    }
    Transformations {
        /// Read this in place of a column of the source, which need not exist; repair writes its value
        source_expression: Vec<(String, String)> = EXPRESSION, ANY;
        /// Read this in place of a column of the target, which need not exist
        target_expression: Vec<(String, String)> = EXPRESSION, ANY;
        /// What repair writes to a column that a target expression reads, in the source's SQL
        write_expression: Vec<(String, String)> = EXPRESSION, ANY;
        /// What repair inserts into a column that is not compared: the source's SQL, or DEFAULT
        insert_expression: Vec<(String, String)> = EXPRESSION, ANY;
        /// This column marks the target's deleted rows. The values are plain text, and by default 0,1, or null,now
        /// for a time
        target_soft_delete: Option<SoftDelete> = SOFT_DELETE, ANY;
        /// The same for the source's
        source_soft_delete: Option<SoftDelete> = SOFT_DELETE, ANY;
        /// The target keeps versions of its rows: take each key's newest, by these columns
        target_latest: Vec<String> = COLUMNS, ANY;
        /// The same for the source
        source_latest: Vec<String> = COLUMNS, ANY;
        /// This pipeline writes the target: honour its deletes and versions, and leave out its columns
        target_pipeline: Option<Pipeline> = PIPELINE, ANY;
        /// Read this query in place of the source's table. With {table} or {table_name} in it, it serves many tables
        source_query: Option<String> = QUERY, ANY;
        /// Read this query in place of the target's table, which then cannot be repaired
        target_query: Option<String> = QUERY, ANY;
    }
    Csv {
        /// Say how CSV files are written: separator, encoding, quote, escape, header, columns, footer, null, decimal,
        /// dates, years, bytes or types [default: worked out from the file]
        csv: Vec<String> = CSV_SETTING, ANY;
        /// The same for the source alone
        source_csv: Vec<String> = CSV_SETTING, ANY;
        /// The same for the target alone
        target_csv: Vec<String> = CSV_SETTING, ANY;
    }
}
