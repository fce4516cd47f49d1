//! One table's plan: its columns, rules, filters and order.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Cause, Column, Error, Heading, Index, Mode, Order, Output, Read, Result, Row, Side, Sides, Subject,
    Table, Type,
};

use super::derived::{self, Visible};
use super::picking::{bookkeeping, has_partner};
use super::transform::{LeftOut, all_of};
use super::{
    Axis, COSTLY_SPLIT_ROWS, DigestPlan, Draft, FIRST_ROWS, Picking, Planner, ReplicationInfo, Slice,
    SoftDeleteColumn, SpellingColumn, SuppliedColumn,
};
use crate::rule::{RowRules, Rule, epoch_advice};
use crate::{Context, Scope, Strategy};

#[derive(Clone, Default)]
pub struct TablePlan {
    pub subject: Arc<Subject>,
    pub tables: Sides<Table>,
    /// The position of each of `Subject::columns` in each side's table.
    pub columns: Sides<Vec<usize>>,
    pub rules: Vec<Rule>,
    /// Where the key came from, or `None` if it is the whole row.
    pub key_origin: Option<&'static str>,
    pub filters: Sides<Option<String>>,
    pub(crate) markers: Sides<Option<SoftDeleteColumn>>,
    pub(crate) picking: Sides<Picking>,
    /// The condition that a row is not marked as deleted, as far as the side's queries apply it.
    pub(crate) undeleted: Sides<Option<String>>,
    /// Each side's filter, joined with that.
    pub(super) conditions: Sides<Option<String>>,
    pub(crate) supplied: Vec<SuppliedColumn>,
    /// The target's columns that have spellings. Empty unless the plan is for writing.
    pub(crate) spelled: Vec<SpellingColumn>,
    pub(crate) left_out: LeftOut,
    /// Why the rows are sorted here, unless both servers deliver them in key order.
    pub sort_reason: Option<String>,
    pub(crate) ordered: bool,
    pub(crate) digest: Option<DigestPlan>,
    pub(crate) slice: Slice,
    pub method_reason: String,
    /// Whether the rows are being written, and what is known of their replication.
    pub(crate) live: bool,
    pub(crate) replication: ReplicationInfo,
    /// Whether a watch hears of its every change, from both sides' logs. Then no row moves or leaves a filter unseen.
    pub(crate) is_logged: bool,
    /// The sequences that feed the target's table.
    pub(crate) sequences: Vec<rowproof_model::Sequence>,
    pub query_times: Sides<Duration>,
    pub notes: Vec<String>,
}

impl TablePlan {
    /// What `hash_rows` gives for no rows.
    pub(crate) const NO_ROWS: u64 = 0;

    pub fn name(&self, side: Side) -> &str {
        self.subject.names[side].as_deref().unwrap_or_default()
    }

    /// The column at a position in `Subject::columns`.
    pub fn column(&self, side: Side, at: usize) -> &Column {
        &self.tables[side].columns[self.columns[side][at]]
    }

    /// Whether keys that pair off are the same values, so that one side's key finds the other side's rows.
    pub fn has_verbatim_key(&self) -> bool {
        self.rules.iter().take(self.subject.key_len).all(Rule::is_verbatim)
    }

    /// The source's column whose values the target's `column` is given.
    pub(crate) fn source_of(&self, column: usize) -> Option<usize> {
        let compared =
            self.columns.target.iter().position(|&at| at == column).map(|at| self.columns.source[at]);
        compared.or_else(|| Some(self.supplied.iter().find(|it| it.columns.target == column)?.columns.source))
    }

    pub(crate) fn key_columns(&self, side: Side) -> &[usize] {
        &self.columns[side][..self.subject.key_len]
    }

    /// Whether a unique index of `side` allows only one row for each key.
    pub(crate) fn has_unique_key(&self, side: Side) -> bool {
        let (key, indexes) = (self.key_columns(side), &self.tables[side].indexes);
        indexes.iter().any(|index| index.unique && index.columns.iter().all(|column| key.contains(column)))
    }

    /// A hash that is the same for both sides' rows when they hold the same values, in whatever types.
    pub(crate) fn hash_rows<'a>(&self, side: Side, rows: impl Iterator<Item = Row<'a>>) -> u64 {
        let (mut rules, mut bytes) = (self.row_rules(), Vec::new());
        let of_row = |row| {
            bytes.clear();
            rules.write_columns(side, row, 0..self.rules.len(), |_| true, &mut bytes);
            xxhash_rust::xxh3::xxh3_64(&bytes)
        };
        rows.map(of_row).fold(Self::NO_ROWS, u64::wrapping_add)
    }

    pub(crate) fn row_rules(&self) -> RowRules<'_> {
        RowRules::new(&self.rules, self.subject.key_len)
    }

    /// The key bytes of a row, or of the first few values of one.
    pub(crate) fn key_of(&self, side: Side, row: Row<'_>) -> Vec<u8> {
        let mut key = Vec::new();
        self.row_rules().write_key(side, row, &mut key);
        key
    }

    /// The condition on the rows that are compared.
    pub(crate) fn filter(&self, side: Side) -> Option<&str> {
        self.conditions[side].as_deref()
    }

    pub(crate) fn in_key_order<'a>(&'a self, side: Side, columns: &'a [usize]) -> Output<'a> {
        Output::Rows { columns, order: self.key_columns(side), window: None }
    }

    /// A read of everything that the filter lets through.
    pub(crate) fn read<'a>(&'a self, side: Side, output: Output<'a>) -> Read<'a> {
        Read { filter: self.filter(side), ..Read::new(&self.tables[side], output) }
    }

    /// The estimate for the larger side.
    pub(crate) fn estimated_rows(&self) -> u64 {
        self.tables.source.rows.max(self.tables.target.rows).unwrap_or(0)
    }

    /// An estimate, for both sides together.
    pub(crate) fn rows_to_read(&self) -> u64 {
        match self.slice {
            Slice::Range { rows, .. } => 2 * rows,
            _ => self.tables.source.rows.unwrap_or(0) + self.tables.target.rows.unwrap_or(0),
        }
    }

    pub(crate) fn own_axis(&self, side: Side) -> Axis {
        Axis::own(&self.tables[side], side, self.live)
    }

    /// Whether reading along `axis` is expected to take several ranges.
    pub(crate) fn is_split(&self, axis: &Axis, strategy: &Strategy) -> bool {
        let least = if axis.is_costly_to_split() { COSTLY_SPLIT_ROWS } else { FIRST_ROWS };
        let large = || self.tables[axis.side()].rows.is_some_and(|rows| rows > 2 * least);
        axis.can_split() && strategy.partitions.map_or_else(large, |partitions| partitions > 1)
    }

    /// Whether it gets all the threads and all the memory to itself.
    pub(crate) fn is_large(&self, strategy: &Strategy) -> bool {
        self.estimated_rows() > 2 * FIRST_ROWS || strategy.partitions.is_some_and(|partitions| partitions > 1)
    }

    /// A column that marks deleted rows is not compared, unless it is the source's and the target has a copy.
    /// The versions are taken out of the indexes, which then suggest the key that a row's versions share.
    fn visible(&self, scope: &Scope) -> Sides<Visible> {
        Sides::from_fn(|side| {
            let table = &self.tables[side];
            let is_copied = |&at: &usize| {
                side == Side::Source && has_partner(scope, &self.tables, side, &table.columns[at].name)
            };
            let marked = self.markers[side].as_ref().map(|marker| marker.column).filter(|at| !is_copied(at));
            let mut visible =
                Visible::of(table, bookkeeping(scope, &self.tables, side).into_iter().chain(marked));
            for index in &mut visible.table.indexes {
                index.columns.retain(|&at| !self.picking[side].versions.contains(&visible.positions[at]));
            }
            visible
        })
    }

    /// Whether both sides can be read in key order from an index, even a scattered one.
    pub(crate) fn has_shared_order(&self) -> bool {
        self.reason_for_no_order().is_none()
            && Side::BOTH.into_iter().all(|side| self.key_indexes(side).next().is_some())
    }

    fn key_indexes(&self, side: Side) -> impl Iterator<Item = &Index> {
        self.tables[side]
            .indexes
            .iter()
            .filter(move |index| index.columns.starts_with(self.key_columns(side)))
    }

    fn reason_to_sort(&self) -> Option<String> {
        self.reason_for_no_order().or_else(|| {
            let lacks = |&side: &Side| !self.key_indexes(side).any(|index| index.sequential);
            let lacking = Side::BOTH.into_iter().find(lacks)?;
            Some(format!("no index of the {lacking} reads in key order without jumping about"))
        })
    }

    fn reason_for_no_order(&self) -> Option<String> {
        if self.key_origin.is_none() {
            return Some("it has no key".to_owned());
        }
        if let Some(side) = Side::BOTH.into_iter().find(|&side| self.bare_versions(side).is_some()) {
            return Some(format!("the {side}'s versions are also read without its filter"));
        }
        for (at, heading) in self.subject.key().iter().enumerate() {
            let columns = Sides::from_fn(|side| self.column(side, at));
            if columns.any(|column| column.nullable) {
                return Some(format!("`{}` may be NULL", heading.name));
            }
            if !self.rules[at].is_verbatim() || columns.any(|column| column.order != Order::Canonical) {
                return Some(format!("the servers may not order `{}` alike", heading.name));
            }
        }
        None
    }
}

impl Planner<'_> {
    pub(super) fn draft(&self, context: &Context, subject: Subject, tables: Sides<Table>) -> Result<Draft> {
        let mut draft = Draft { plan: self.blank(subject, tables), problems: Vec::new() };
        self.check_access(context, &mut draft)?;
        let refusal = super::file_filters::refusal(&self.scope, &draft.plan.tables);
        draft.problems.extend(refusal.map(|error| error.context(draft.plan.name(Side::Source))));
        self.plan_picking(context, &mut draft)?;
        let mut copies = Vec::new();
        let mode = self.request.strategy.mode;
        // Versions are counted by their keys.
        if mode != Mode::Count || draft.plan.has_any_versions() {
            copies = self.pair_columns(&mut draft, matches!(mode, Mode::Keys | Mode::Count));
        }
        if draft.problems.is_empty() {
            self.check_versions(&mut draft);
        }
        if mode == Mode::Count {
            draft.plan.notes.push("only the numbers of rows were compared".to_owned());
            if draft.plan.picking.any(Picking::is_needed) {
                draft.plan.method_reason = "the rows that count are picked here".to_owned();
            }
        }
        self.supply_values(context, &mut draft);
        self.complete_rows(&mut draft.plan, copies);
        draft.problems.extend(draft.plan.merging_problems()?);
        if draft.problems.is_empty() {
            draft.plan.notes.extend(super::likely_key::suggestion(context, &draft.plan));
        }
        Ok(draft)
    }

    /// A plan that has no columns yet.
    pub(super) fn blank(&self, subject: Subject, tables: Sides<Table>) -> TablePlan {
        let filters = self.scope.given.filters.as_ref().map(|filters| all_of(filters));
        let redact = self.request.strategy.redact;
        TablePlan {
            subject: Arc::new(subject),
            notes: [reading_notes(&tables), derived::notes(&tables, redact), filter_notes(&filters, redact)]
                .concat(),
            tables,
            conditions: filters.clone(),
            filters,
            live: self.request.strategy.live.is_some(),
            method_reason: "the servers count the rows".to_owned(),
            query_times: self.query_times,
            ..TablePlan::default()
        }
    }

    fn check_access(&self, context: &Context, Draft { plan, problems }: &mut Draft) -> Result<()> {
        if derived::share_a_table(context, &plan.tables)? {
            problems.push(same_table(plan.name(Side::Source), &plan.tables));
        }
        for side in Side::BOTH.into_iter().filter(|&side| plan.tables[side].row_security) {
            if self.scope.given.allow_row_security {
                plan.notes.push(format!("row-level security may hide rows of the {side}"));
            } else {
                let help = "connect as a user who bypasses it, or who may see that there is none";
                problems.push(
                    Error::new(format!("row-level security may hide rows of {}", plan.name(side)))
                        .with_help(help)
                        .because(Cause::RowSecurity, "compare the visible rows with --allow-row-security")
                        .on(side),
                );
            }
        }
        Ok(())
    }

    /// Returns the columns that both sides have, and that are not compared.
    fn pair_columns(&self, Draft { plan, problems }: &mut Draft, keys_only: bool) -> Vec<SuppliedColumn> {
        let label = plan.name(Side::Source).to_owned();
        let visible = plan.visible(self.scope.given);
        let mut pairing = self.scope.pair(visible.as_ref().map(|visible| &visible.table), &label, keys_only);
        plan.notes.append(&mut pairing.notes);
        problems.append(&mut pairing.problems);
        plan.columns = Sides::from_fn(|side| {
            pairing.columns.iter().map(|pair| visible[side].positions[pair[side]]).collect()
        });
        if problems.is_empty() {
            problems.extend(derived::stray_expressions(plan, self.scope.given));
        }
        plan.key_origin = pairing.key_origin;
        if pairing.key_origin.is_none() {
            plan.notes
                .push("there is no key, so a changed row shows as one missing and one extra".to_owned());
        }
        let mut headings = Vec::new();
        for (at, pair) in pairing.columns.iter().enumerate() {
            let columns = Sides::from_fn(|side| &plan.tables[side].columns[plan.columns[side][at]]);
            let (name, in_key) = (&columns.source.name, at < pairing.key_len);
            let allowances = self.scope.allowances(&visible.source.table, pair.source, in_key);
            let rule = Rule::choose(columns, &allowances);
            problems.extend(rule.is_none().then(|| incomparable(&label, columns)));
            let rule = rule.unwrap_or_default();
            plan.notes.extend(rule.notes(in_key).into_iter().map(|note| format!("`{name}` {note}")));
            if allowances.epoch.is_some() && !rule.has_epoch() {
                plan.notes.push(format!("--epoch does not apply to `{name}`, where no number meets a time"));
            }
            plan.rules.push(rule);
            headings.push(Heading { name: name.clone(), scales: columns.map(scale) });
        }
        let subject = Arc::make_mut(&mut plan.subject);
        (subject.columns, subject.key_len) = (headings, pairing.key_len);
        self.note_allowances(plan);
        plan.sort_reason = self
            .request
            .strategy
            .local_sort
            .then(|| "--local-sort asks for it".to_owned())
            .or_else(|| plan.reason_to_sort());
        plan.ordered = plan.sort_reason.is_none();
        let copy = |pair: &Sides<usize>| {
            let columns = Sides::from_fn(|side| visible[side].positions[pair[side]]);
            let allowances = self.scope.allowances(&visible.source.table, pair.source, false);
            let rule =
                Rule::choose(Sides::from_fn(|side| &plan.tables[side].columns[columns[side]]), &allowances);
            SuppliedColumn { columns, rule: rule.unwrap_or_default(), fixes: Vec::new(), is_copy: true }
        };
        pairing.left_out.iter().map(copy).collect()
    }

    fn note_allowances(&self, plan: &mut TablePlan) {
        let scope = self.scope.given;
        let conflates = plan.tables.any(|table| table.columns.iter().any(|column| column.empty_is_null));
        let tolerates = plan.rules.iter().any(Rule::has_tolerance);
        let notes = [
            (scope.empty_is_null, "empty text counts as NULL".to_owned()),
            (!scope.empty_is_null && conflates, "empty text counts as NULL, since one side cannot tell them apart".to_owned()),
            (scope.zero_date_is_null, "the zero date counts as NULL".to_owned()),
            (!scope.tolerances.is_empty() && !tolerates, "--tolerance applies to no column: keys take none, and only floats take one that names no column".to_owned()),
            (plan.rules.iter().any(Rule::shifts_times), format!("times without a zone are taken to be in {}", scope.time_zone.as_deref().unwrap_or_default())),
        ];
        plan.notes.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note));
    }
}

pub(super) fn same_table(label: &str, tables: &Sides<Table>) -> Error {
    let verb = if tables.any(|table| table.query.is_some()) { "read" } else { "are" };
    Error::new(format!("{label}: the source and the target {verb} the same table"))
        .with_help("a table always equals itself: check that the two addresses lead to different databases")
}

fn reading_notes(tables: &Sides<Table>) -> Vec<String> {
    let of = |side: Side| tables[side].notes.iter().map(move |note| format!("{side}: {note}"));
    Side::BOTH.into_iter().flat_map(of).collect()
}

fn filter_notes(filters: &Sides<Option<String>>, redact: bool) -> Vec<String> {
    let shown = filters.as_ref().map(|filter| filter.as_deref().map(|sql| crate::shown_sql(sql, redact)));
    match shown.source {
        Some(filter) if filters.source == filters.target => vec![format!("only rows where {filter}")],
        _ => Side::BOTH
            .into_iter()
            .filter_map(|side| Some(format!("only {side} rows where {}", shown[side]?)))
            .collect(),
    }
}

fn incomparable(label: &str, columns: Sides<&Column>) -> Error {
    let Sides { source, target } = columns;
    let help = match Rule::would_take_epoch(columns) {
        true => format!("{}; or leave it out with --exclude {}", epoch_advice(&source.name), source.name),
        false => {
            format!("leave it out with --exclude {}, or convert it with --source-expression", source.name)
        }
    };
    Error::new(format!(
        "{label}: `{}` is {} in the source and {} in the target, and no values of those types are equal",
        source.name, source.declared, target.declared
    ))
    .because(Cause::IncomparableColumn, &help)
}

fn scale(column: &Column) -> usize {
    match column.kind {
        Type::Decimal { limits: Some((_, scale)) } => usize::try_from(scale).unwrap_or(0),
        _ => 0,
    }
}
