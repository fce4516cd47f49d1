//! What the options mean to the engine, and the options that would ask for a stored request again.

use rowproof_engine::repair::Repair;
use rowproof_engine::{Live, Request, Scope, Strategy};
use rowproof_model::{ByKind, Kind};

use super::Options;

/// The options that are a field of `Scope` as they are, so that both directions come from one list.
macro_rules! scope_fields {
    ($($option:ident = $($field:ident).+,)+) => {
        fn copy_to_scope(options: &Options, scope: &mut Scope) {
            $(give(&mut scope.$($field).+, options.$option.clone());)+
        }

        fn copy_from_scope(scope: &Scope) -> Options {
            Options { $($option: scope.$($field).+.clone(),)+ ..Options::default() }
        }
    };
}

scope_fields! {
    key = key,
    columns = columns,
    exclude = exclude,
    map = renamed,
    allow_row_security = allow_row_security,
    tolerance = tolerances,
    trim = trim,
    empty_is_null = empty_is_null,
    zero_date_is_null = zero_date_is_null,
    time_zone = time_zone,
    epoch = epochs,
    allow_rounding = allow_rounding,
    exact = exact,
    source_expression = expressions.source,
    target_expression = expressions.target,
    write_expression = write_expressions,
    insert_expression = insert_expressions,
    source_soft_delete = soft_deletes.source,
    target_soft_delete = soft_deletes.target,
    source_latest = latest.source,
    target_latest = latest.target,
    target_pipeline = pipeline,
    source_query = queries.source,
    target_query = queries.target,
}

/// Leaves the field as it is if the option is not given.
fn give<T: Default + PartialEq>(field: &mut T, option: T) {
    if option != T::default() {
        *field = option;
    }
}

fn give_some<T>(field: &mut T, option: Option<T>) {
    option.into_iter().for_each(|value| *field = value);
}

impl Options {
    /// Changes what the given options say, and nothing else. So they can lie over a stored request.
    pub(crate) fn apply_to(&self, request: &mut Request) {
        self.apply_to_scope(&mut request.scope);
        self.apply_to_strategy(&mut request.strategy);
        give(&mut request.structure, self.structure);
        give(&mut request.ignored, self.ignore.clone());
    }

    pub(crate) fn apply_to_scope(&self, scope: &mut Scope) {
        copy_to_scope(self, scope);
        give(&mut scope.filters.source, [&self.r#where[..], &self.source_where].concat());
        give(&mut scope.filters.target, [&self.r#where[..], &self.target_where].concat());
        give(&mut scope.csv.source, [&self.csv[..], &self.source_csv].concat());
        give(&mut scope.csv.target, [&self.csv[..], &self.target_csv].concat());
    }

    fn apply_to_strategy(&self, strategy: &mut Strategy) {
        give_some(&mut strategy.mode, self.mode);
        give_some(&mut strategy.method, self.method);
        give_some(&mut strategy.threads, self.threads);
        give_some(&mut strategy.memory, self.memory);
        give_some(&mut strategy.temp_dir, self.temp_dir.clone());
        give_some(&mut strategy.batching.list_keys, self.retry_list_keys);
        give_some(&mut strategy.batching.range_keys, self.retry_range_keys);
        give_some(&mut strategy.batching.range_fill, self.retry_range_fill);
        give(&mut strategy.partitions, self.partitions);
        give(&mut strategy.local_sort, self.local_sort);
        give(&mut strategy.max_differences, self.max_differences);
        give(&mut strategy.keep_going, self.keep_going);
        give(&mut strategy.redact, self.redact);
        give(&mut strategy.max_rows_per_second, self.max_rows_per_second);
        give(&mut strategy.max_query_time, self.max_query_time);
        give(&mut strategy.max_lag, self.max_lag);
        if self.is_live() {
            let live = strategy.live.get_or_insert_default();
            give_some(&mut live.retry_delay, self.retry_delay);
            give_some(&mut live.retry_max, self.retry_max);
            give_some(&mut live.fence_wait, self.fence_wait);
            give(&mut live.fence_query, self.fence_query.clone());
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        let has_time = self.retry_delay.or(self.fence_wait).is_some();
        self.live || has_time || self.retry_max.is_some() || self.fence_query.is_some()
    }

    pub(crate) fn repair(&self) -> Repair {
        let Options { max_changes, force, no_undo, triggers, trust_timers, sequences, create, .. } = *self;
        let wants = |kind| self.only.is_empty() || self.only.contains(&kind);
        Repair {
            only: ByKind {
                missing: wants(Kind::Missing),
                extra: wants(Kind::Extra),
                changed: wants(Kind::Changed),
            },
            batch_size: self.batch_size.map_or(Repair::default().batch_size, |rows| rows as usize),
            long_batches: self.batch_size.is_none(),
            max_changes,
            force,
            no_undo,
            triggers,
            trust_timers,
            sequences,
            create,
            ..Repair::default()
        }
    }

    /// Those that ask what `request` does, though not in the same way.
    pub(crate) fn of_request(request: &Request) -> Options {
        // Every field is listed, so that a new one cannot be forgotten.
        let Request {
            excluded_tables,
            scope,
            strategy,
            structure,
            ignored,
            tables: _,
            only_tables: _,
            per_table: _,
        } = request;
        let mut options = Options {
            exclude_table: excluded_tables.clone(),
            structure: *structure,
            ignore: ignored.clone(),
            mode: Some(strategy.mode),
            max_differences: strategy.max_differences,
            keep_going: strategy.keep_going,
            ..Options::of_scope(scope)
        };
        strategy.live.iter().for_each(|live| options.replace(&Options::of_live(live)));
        options
    }

    /// Those that say what `scope` says.
    pub(crate) fn of_scope(scope: &Scope) -> Options {
        let on_both = |filter: &String| scope.filters.all(|filters| filters.contains(filter));
        let (shared, source_where) = scope.filters.source.iter().cloned().partition(on_both);
        Options {
            r#where: shared,
            source_where,
            target_where: scope.filters.target.iter().filter(|filter| !on_both(filter)).cloned().collect(),
            source_csv: scope.csv.source.clone(),
            target_csv: scope.csv.target.clone(),
            ..copy_from_scope(scope)
        }
    }

    /// Those that recheck rows as `live` does.
    pub(crate) fn of_live(live: &Live) -> Options {
        let usual = Live::default();
        Options {
            live: true,
            retry_delay: Some(live.retry_delay).filter(|&time| time != usual.retry_delay),
            retry_max: Some(live.retry_max).filter(|&times| times != usual.retry_max),
            fence_wait: Some(live.fence_wait).filter(|&time| time != usual.fence_wait),
            fence_query: live.fence_query.clone(),
            ..Options::default()
        }
    }
}
