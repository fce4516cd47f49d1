//! Internal to rowproof: values, tables and the connector traits. Nothing here does I/O.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod array_literal;
pub mod audit;
mod batch;
mod calendar;
mod cancel;
mod capability;
mod change_log;
mod checkpoint;
mod connector;
mod difference;
mod digest;
mod error;
mod explanation;
mod fallbacks;
#[cfg(test)]
mod fuzz;
mod history;
pub mod jdbc;
mod local_hash;
mod mismatch;
mod notation;
mod number;
mod numbered;
mod one_server;
mod outline;
mod pass_on;
mod plan_summary;
mod read;
mod repair;
mod replication;
mod report;
mod reporter;
mod row;
mod scan;
mod sides;
pub mod structure;
mod table;
mod topology;
mod value;
mod watch;
mod words;
mod write;

pub use audit::Audit;
pub use batch::Batch;
pub use calendar::{Date, DateTime, Interval, NANOS_PER_DAY, NANOS_PER_SECOND, Time};
pub use cancel::{Cancel, CancelFlag};
pub use capability::{Advice, Advisable, Fetched, Outlines, Pipelines, Queries, WriteMark, WriteMarks};
pub use change_log::{
    CatalogStamps, ChangeLog, ChangeLogs, Changes, Lack, LogCheck, LogOptions, LogPosition, LogProgress,
    LogStart, Logged, Watched,
};
pub use checkpoint::Checkpoints;
pub use connector::{Connection, Database, Server, Via, read_all};
pub use difference::{ByKind, Difference, Evidence, Heading, Kind, Persistence, Subject, Verdict};
pub use digest::{Blocks, DigestForm, Hashed, Hashing, LOCAL_SCHEME, Portable};
pub use error::{Cause, Error, ErrorKind, Result};
pub use explanation::{Explanation, Reason, Sample};
pub use history::{Choices, Command, Diagnosis, PastRun, TableChoices, Trend, TrendRepair};
pub use local_hash::{Hashers, Hashes, RowHasher, ValueHasher};
pub use mismatch::{Ignore, Mismatch, TableStructure};
pub use notation::{Axes, GeometryEncoding, GeometryKind, Notation, Spatial};
pub use number::Number;
pub use numbered::{Neighbour, Numbered};
pub use one_server::{Instance, OneServer};
pub use outline::{Descent, NameLimit, Outline};
pub use plan_summary::{PlanSummary, PlannedColumn, PlannedTable};
pub use read::{Direction, KeyRange, Keying, Only, Output, Range, Read, Window};
pub use repair::{
    Action, Failure, Journal, JournalEntry, JournalLoad, JournalPart, JournalTable, RepairResult,
    RepairSource, RepairedTable, Site,
};
pub use replication::{Coverage, Fence, Positions, Replication, STOPPED, Upstream};
pub use report::{Method, Mode, RunResult, RunStart, TableResult};
pub use reporter::{Encoder, Reporter};
pub use row::{Cell, Row, RowBuf};
pub use scan::{Fill, RowSource, Scan, Sieve, each_batch, try_each_batch};
pub use sides::{Side, Sides};
pub use structure::Structures;
pub use table::{
    Column, Deletion, Index, Inheritance, Order, Spelling, Storage, Table, TableEntry, TableKind, TableName,
    Type,
};
pub use topology::{Feed, Followers, Inflow, InflowKind, Logging, Origin, OwnLog, Role};
pub use value::{Array, Value, unpadded};
pub use watch::{
    Basis, LogStatus, Proof, Proven, StateEdit, TableStatus, TableWatchPlan, WatchPlan, WatchReporter,
    WatchState, WatchStatus,
};
pub use words::{Grouped, counted};
pub use write::{
    Constraints, Edit, Edited, Fields, Hazard, Reference, Repairable, Script, Sequence, SequenceObject,
    Triggers, Violation, WriteOptions, Writer,
};
