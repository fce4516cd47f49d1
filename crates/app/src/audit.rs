//! Keeping a run's audit record: the options that bear on its verdict, and what the servers say before and after.

use rowproof_engine::{Context, HIDDEN, shown_sql};
use rowproof_model::audit::{Part, Settings};
use rowproof_model::{Audit, DateTime, Result, Side};

use crate::address::may_hold_password;
use crate::options::{Content, Spec};
use crate::{Job, Options, Resolved, stored};

/// Adds this process's part to a record.
pub struct Auditor<'a> {
    audit: Audit,
    /// Absent once the record is whole.
    context: Option<&'a Context>,
}

impl<'a> Auditor<'a> {
    pub fn new(resolved: &Resolved, context: &'a Context) -> Result<Self> {
        let earlier = resolved.resumed.as_ref().map(|run| stored::store()?.audit(run)).transpose()?;
        let mut parts = earlier.unwrap_or_default().parts;
        parts.push(Part::new(env!("CARGO_PKG_VERSION"), context.clock.now()));
        Ok(Auditor { audit: Audit { options: options(resolved), parts }, context: Some(context) })
    }

    /// For a run that other processes have made.
    pub fn of_whole(audit: Audit) -> Self {
        Auditor { audit, context: None }
    }

    /// The first part starts with its run.
    pub fn run_started(&mut self, time: DateTime) {
        if let [only] = self.audit.parts.as_mut_slice() {
            only.started = time;
        }
    }

    /// Records what the servers say now, in place of what they said when they were first reached.
    pub fn ask_servers_again(&mut self) {
        if let Some((context, part)) = self.context.zip(self.audit.parts.last_mut()) {
            part.before = context.servers_now(false);
        }
    }

    pub fn so_far(&mut self) -> Audit {
        if let Some((context, part)) = self.context.zip(self.audit.parts.last_mut()) {
            fill_in(part, context);
        }
        self.audit.clone()
    }

    /// The first call asks the servers where their logs end.
    pub fn end(&mut self, has_failed: bool) -> Audit {
        if let Some((context, part)) = self.context.take().zip(self.audit.parts.last_mut()) {
            fill_in(part, context);
            part.end_positions = context.positions(has_failed);
            part.ended = Some(context.clock.now());
        }
        self.audit.clone()
    }
}

fn fill_in(part: &mut Part, context: &Context) {
    let mut first_answers = context.servers_before();
    for side in Side::BOTH {
        part.before[side] = part.before[side].take().or(first_answers[side].take());
    }
}

/// A stored run or a frozen plan may have supplied some, so they are read from the request as well as from the job.
fn options(resolved: &Resolved) -> Vec<Settings> {
    // Every field is listed, so that a new one cannot be forgotten. The request has the tables, with their lists read.
    let Job {
        apply,
        undo,
        options: given,
        table_options,
        tables: _,
        only_tables: _,
        name: _,
        action: _,
        plan: _,
        shard: _,
        source: _,
        sources: _,
        target: _,
        folder: _,
        fetch_rows: _,
        origin: _,
    } = &resolved.job;
    let request = &resolved.request;
    let mut options = Options::of_request(request);
    // The request has these once for each side.
    if !given.csv.is_empty() {
        (options.source_csv, options.target_csv) = Default::default();
    }
    options.replace(&given.keeping(|spec| spec.form.content != Content::Table));
    options.from = resolved.id_of_keys();
    let options = options.keeping(|spec| spec.actions.contains(&resolved.job.action));
    let mut of_run = settings(None, &options, given.redact);
    let tables = Vec::from_iter(request.tables.iter().map(|table| name_of(table)));
    of_run.given.splice(..0, (!tables.is_empty()).then(|| ("tables".to_owned(), tables)));
    let only = Vec::from_iter(request.only_tables.iter().map(|table| name_of(table)));
    of_run.given.extend((!only.is_empty()).then(|| ("table".to_owned(), only)));
    let sources = resolved.several_sources().unwrap_or_default();
    let of_sources = Vec::from_iter(sources.iter().flat_map(|it| it.source.settings(given.redact)));
    of_run.given.extend((!of_sources.is_empty()).then(|| ("source".to_owned(), of_sources)));
    of_run.given.extend(apply.then(|| ("apply".to_owned(), Vec::new())));
    of_run.given.extend(undo.iter().map(|run| ("undo".to_owned(), vec![name_of(run)])));
    let of_table = |name: &str, options: &Options| settings(Some(name_of(name)), options, given.redact);
    let of_tables: Vec<_> = match table_options.as_slice() {
        [] => request.per_table.iter().map(|it| of_table(&it.table, &Options::of_scope(&it.scope))).collect(),
        all => all.iter().map(|it| of_table(&it.name, &it.options)).collect(),
    };
    [of_run].into_iter().chain(of_tables.into_iter().filter(|it| !it.given.is_empty())).collect()
}

fn settings(table: Option<String>, options: &Options, is_redacted: bool) -> Settings {
    let entry = |(spec, texts): (&Spec, Vec<String>)| {
        (spec.key().to_owned(), texts.iter().map(|text| recorded(spec, text, is_redacted)).collect())
    };
    // Another version's preset may stand for other columns.
    let left_out = options.target_pipeline.map(|pipeline| {
        ("left_out".to_owned(), pipeline.columns().iter().map(|&name| name.to_owned()).collect())
    });
    let given = options.given().filter(|(spec, _)| spec.bears_on_verdict()).map(entry);
    Settings { table, given: given.chain(left_out).collect() }
}

/// SQL and a soft delete's marks may quote a row's values, and SQL that reaches another server may log in to it.
fn recorded(spec: &Spec, text: &str, is_redacted: bool) -> String {
    let after_column =
        || text.split_once('=').map_or(text.to_owned(), |(column, _)| format!("{column}={HIDDEN}"));
    match spec.form.content {
        Content::Sql => shown_sql(text, is_redacted).to_owned(),
        Content::ColumnSql if shown_sql(text, is_redacted) == HIDDEN => after_column(),
        Content::Table => name_of(text),
        _ if is_redacted && spec.key().ends_with("soft_delete") => after_column(),
        _ => text.to_owned(),
    }
}

/// What stands for a name may be a misplaced address.
fn name_of(text: &str) -> String {
    if may_hold_password(text) { HIDDEN } else { text }.to_owned()
}
