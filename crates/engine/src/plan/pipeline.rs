//! What `--target-pipeline` stands for: the columns that each pipeline adds to its tables, and what they mean.

use rowproof_model::{Side, Sides, Table};

use super::columns::find;
use super::picking::{Mark, has_partner};
use super::soft_delete::Sign;
use crate::{Pipeline, Scope};

/// Names match in any case, and a table need not have them all.
struct Preset {
    maker: &'static str,
    /// All its columns. A `*` at the end stands for any text.
    columns: &'static [&'static str],
    /// A row is deleted if any of these shows it.
    marks: &'static [(&'static str, Sign)],
    /// The parts of the version, the weightiest first. Each is the first of its names that the table has.
    versions: &'static [&'static [&'static str]],
    caveat: Option<&'static str>,
}

fn preset(pipeline: Pipeline) -> &'static Preset {
    match pipeline {
        // No version: in a table without a key, a changed row's old copy is marked after the new one is written. In
        // history mode, only a key's present row is active.
        Pipeline::Fivetran => &Preset {
            maker: "Fivetran",
            columns: &["_fivetran_*"],
            marks: &[("_fivetran_deleted", Sign::True), ("_fivetran_active", Sign::False)],
            versions: &[],
            caveat: None,
        },
        Pipeline::Airbyte => &Preset {
            maker: "Airbyte",
            columns: &["_airbyte_*", "_ab_cdc_*"],
            marks: &[("_ab_cdc_deleted_at", Sign::Set)],
            versions: &[
                &["_ab_cdc_cursor", "_ab_cdc_lsn"],
                &["_airbyte_extracted_at", "_airbyte_emitted_at"],
            ],
            caveat: None,
        },
        Pipeline::Debezium => &Preset {
            maker: "Debezium",
            columns: &["__deleted", "__op", "__lsn", "__table", "__db", "__schema", "__ts_*", "__source_*"],
            marks: &[("__deleted", Sign::True), ("__op", Sign::Word("d"))],
            versions: &[
                &["__lsn", "__source_lsn"],
                &["__source_ts_ns", "__source_ts_us", "__source_ts_ms"],
                &["__ts_ns", "__ts_us", "__ts_ms"],
            ],
            caveat: Some(
                "a row that holds `__debezium_unavailable_value` in place of a value counts as changed",
            ),
        },
        Pipeline::PeerDb => &Preset {
            maker: "PeerDB",
            columns: &["_peerdb_*"],
            marks: &[("_peerdb_is_deleted", Sign::True)],
            versions: &[&["_peerdb_version"]],
            caveat: None,
        },
        Pipeline::Estuary => &Preset {
            maker: "Estuary",
            columns: &["_meta/*", "_meta_op", "flow_published_at", "flow_document"],
            marks: &[("_meta/op", Sign::Word("d")), ("_meta_op", Sign::Word("d"))],
            versions: &[&["flow_published_at"]],
            caveat: None,
        },
        Pipeline::Sling => &Preset {
            maker: "Sling",
            columns: &["_sling_*"],
            marks: &[("_sling_deleted_at", Sign::Set), ("_sling_synced_op", Sign::Word("D"))],
            versions: &[&["_sling_synced_at", "_sling_loaded_at"], &["_sling_cdc_seq"]],
            caveat: None,
        },
    }
}

impl Pipeline {
    /// The names of the columns that it adds. A `*` at the end stands for any text.
    pub fn columns(self) -> &'static [&'static str] {
        preset(self).columns
    }
}

impl Preset {
    fn claims(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.columns
            .iter()
            .any(|own| own.strip_suffix('*').map_or(name == *own, |start| name.starts_with(start)))
    }
}

/// A preset, as it applies to one target table. Columns are positions in that table.
#[derive(Default)]
pub(super) struct Applied {
    pub own: Vec<usize>,
    pub marks: Vec<Mark>,
    pub versions: Vec<usize>,
    pub notes: Vec<String>,
}

/// A column that the source has too is data, and is compared, unless the user excludes it.
pub(super) fn apply(pipeline: Pipeline, scope: &Scope, tables: &Sides<Table>) -> Applied {
    let (preset, target) = (preset(pipeline), &tables.target);
    let name = |at: usize| target.columns[at].name.as_str();
    let is_excluded = |at: usize| scope.exclude.iter().any(|it| it.eq_ignore_ascii_case(name(at)));
    let (shared, own): (Vec<usize>, Vec<usize>) = (0..target.columns.len())
        .filter(|&at| preset.claims(name(at)))
        .partition(|&at| has_partner(scope, tables, Side::Target, name(at)) && !is_excluded(at));
    let find_own = |name: &str| read_as(target, name).filter(|at| own.contains(at));
    let mark = |(name, sign): &(&str, Sign)| Some(Mark { column: find_own(name)?, sign: sign.clone() });
    let list =
        |columns: &[usize]| Vec::from_iter(columns.iter().map(|&at| format!("`{}`", name(at)))).join(", ");
    let maker = preset.maker;
    let mut notes = vec![match own.is_empty() {
        true => format!("no column is left out as {maker}'s"),
        false => format!("left out as {maker}'s: {}", list(&own)),
    }];
    if !shared.is_empty() {
        let names = list(&shared);
        notes.push(format!("taken for data, and not for {maker}'s, since the source has them too: {names}"));
    }
    notes.extend(preset.caveat.map(str::to_owned));
    Applied {
        marks: preset.marks.iter().filter_map(mark).collect(),
        versions: preset
            .versions
            .iter()
            .filter_map(|names| names.iter().find_map(|it| find_own(it)))
            .collect(),
        own,
        notes,
    }
}

/// The column that is read under `name`: an expression, if one replaces the stored column.
pub(super) fn read_as(table: &Table, name: &str) -> Option<usize> {
    let first = find(table, name).or_else(|| super::derived::find_stored(table, name))?;
    table.columns.iter().rposition(|column| column.name == table.columns[first].name)
}

/// A note for each pipeline that seems to have written the target, if the user has named none.
pub(super) fn suggestions(scope: &Scope, tables: &Sides<Table>) -> Vec<String> {
    let suggest = |&pipeline: &Pipeline| {
        let preset = preset(pipeline);
        let mut names = tables.target.columns.iter().map(|column| &column.name);
        let name =
            names.find(|name| preset.claims(name) && !has_partner(scope, tables, Side::Target, name))?;
        Some(format!(
            "the target has {}'s `{name}`: with --target-pipeline {pipeline}, its deleted rows and old versions do not \
             count",
            preset.maker
        ))
    };
    let is_described = scope.soft_deletes.target.is_some() || !scope.latest.target.is_empty();
    Pipeline::ALL.iter().filter(|_| scope.pipeline.is_none() && !is_described).filter_map(suggest).collect()
}
