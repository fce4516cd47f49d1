//! Why a table's rows differ: a line for each cause, with one of its rows and the option that would accept it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rowproof_model::{
    Explanation, Grouped, Kind, Reason, RowBuf, Side, Sides, Subject, TableResult, Value, counted,
};

use super::grid::{self, Cell};
use super::{DOUBTFUL, FAINT, Sample, styled, value, visible};

/// A very wide table may have a cause in every column.
const MAX_CAUSES: usize = 40;

/// How many of a table's differences a report lists.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub most: usize,
    /// Whether the user asked for rows. If not, a table that has more than `most` gets one row for each cause.
    pub is_asked: bool,
}

impl Sampling {
    /// `asked` is the option `sample`.
    pub fn of(asked: Option<usize>) -> Sampling {
        Sampling { most: asked.unwrap_or(10), is_asked: asked.is_some() }
    }
}

/// What a report shows of one table's differing rows.
pub(crate) struct Findings<'a> {
    table: &'a TableResult,
    /// The first rows in key order, if they are listed.
    listed: Option<&'a Sample>,
    /// Whether each cause comes with a row.
    pub has_examples: bool,
    is_whole: bool,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(table: &'a TableResult, sample: Option<&'a Sample>, sampling: Sampling) -> Self {
        let total = table.found.total() + table.unsettled;
        let is_whole = sample.is_some_and(|sample| sample.unshown() == 0 && sample.seen >= total);
        // No cause counts an unsettled row, or any row of a run that was stored without explanations.
        let is_unexplained =
            |&kind: &Kind| table.found[kind] > 0 && table.explanations.iter().all(|it| it.kind != kind);
        let has_others = table.unsettled > 0 || Kind::ALL.iter().any(is_unexplained);
        let lists = is_whole || sampling.is_asked || has_others || table.explanations.is_empty();
        let has_examples = !is_whole && sampling.most > 0;
        Findings { table, listed: sample.filter(|_| lists), has_examples, is_whole }
    }

    pub(crate) fn lists_rows(&self) -> bool {
        self.listed.is_some()
    }

    /// `advice` follows the count of what is left out.
    pub(crate) fn render(&self, advice: &str) -> String {
        let TableResult { subject, explanations, .. } = self.table;
        // Above a few rows that are all shown, to say that they have nothing in common adds nothing.
        let is_idle = self.is_whole && explanations.iter().all(|it| it.cause == Reason::Unexplained);
        let mut shown = largest_first(explanations);
        shown.truncate(if is_idle { 0 } else { MAX_CAUSES });
        let lines: Vec<_> = shown.iter().flat_map(|it| lines(subject, it, self.has_examples)).collect();
        let mut text = grid::render(&lines, "  ", "  ");
        if !is_idle && shown.len() < explanations.len() {
            let more = counted((explanations.len() - shown.len()) as u64, "more cause");
            text += &format!("  {}\n", styled(FAINT, format!("and {more}, which --format jsonl lists")));
        }
        let Some(sample) = self.listed else { return text };
        let rows = sample.render();
        text.extend((!text.is_empty() && !rows.is_empty()).then_some('\n'));
        text += &rows;
        if sample.unshown() > 0 {
            text +=
                &format!("  {}\n", styled(FAINT, format!("and {} more{advice}", Grouped(sample.unshown()))));
        }
        text
    }
}

/// The changed columns, from the one that differs in the most rows; and then the missing rows and the extra ones.
pub(crate) fn largest_first(explanations: &[Explanation]) -> Vec<&Explanation> {
    let group = |it: &Explanation| it.column.filter(|_| it.kind == Kind::Changed);
    let mut totals = BTreeMap::<_, u64>::new();
    for it in explanations {
        let total = totals.entry((it.kind, group(it))).or_default();
        *total = total.saturating_add(it.rows);
    }
    let mut sorted = Vec::from_iter(explanations);
    sorted.sort_by_key(|it| {
        (it.kind != Kind::Changed, it.kind, Reverse(totals.get(&(it.kind, group(it)))), group(it))
    });
    sorted
}

/// `1,203,115 changed, 4,210 missing`, if any row differs.
pub(super) fn tally(table: &TableResult) -> Option<String> {
    let kinds = [Kind::Changed, Kind::Missing, Kind::Extra].map(|kind| (table.found[kind], kind.word()));
    let counts = kinds.into_iter().chain([(table.unsettled, "unsettled")]).filter(|(count, _)| *count > 0);
    counts
        .map(|(count, word)| format!("{} {word}", Grouped(count)))
        .reduce(|all, one| format!("{all}, {one}"))
        .map(|all| format!("{}{all}", crate::count::hedge(table)))
}

fn lines(subject: &Subject, explanation: &Explanation, has_example: bool) -> Vec<Vec<Cell>> {
    let Explanation { kind, rows, text, option, .. } = explanation;
    let label = match kind {
        Kind::Changed => Cell::left(visible(label(subject, explanation))),
        _ => Cell::left(kind.word()).style(DOUBTFUL),
    };
    let count = format!("{} {}", Grouped(*rows), if *rows == 1 { "row " } else { "rows" });
    let example = example(subject, explanation).filter(|_| has_example).map(Cell::left);
    let option = option.as_ref().map(|option| Cell::left(format!("if that is meant: {}", visible(option))));
    let under = example.into_iter().chain(option).map(|cell| vec![Cell::default(), Cell::default(), cell]);
    [vec![label, Cell::right(count), Cell::left(visible(text))]].into_iter().chain(under).collect()
}

/// The column of changed rows, and otherwise their kind.
pub(crate) fn label<'a>(subject: &'a Subject, explanation: &Explanation) -> &'a str {
    let column = explanation.column_name(subject).filter(|_| explanation.kind == Kind::Changed);
    column.unwrap_or(explanation.kind.word())
}

/// `id=66  2024-03-01 18:00 → 2024-03-01 11:00`, with nothing in it that a terminal would obey.
pub(crate) fn example(subject: &Subject, explanation: &Explanation) -> Option<String> {
    let sample = explanation.sample.as_ref()?;
    let side = if explanation.kind == Kind::Extra { Side::Target } else { Side::Source };
    let key = subject.key().iter().zip(sample.key.as_row().values());
    let key = key
        .map(|(heading, it)| format!("{}={}", visible(&heading.name), value::one(it, heading.scales[side])));
    let key = key.collect::<Vec<_>>().join(" ");
    let heading =
        explanation.column.filter(|&at| at >= subject.key_len).and_then(|at| subject.columns.get(at));
    let values = sample.values.as_ref().map(|row| row.as_ref().map(RowBuf::as_row)?.get(0));
    Some(match (heading, values) {
        (Some(heading), Sides { source: Some(source), target: Some(target) }) => {
            let values = Sides { source, target };
            let Sides { source, target } =
                brief_times(values).unwrap_or_else(|| value::contrast(values, heading.scales));
            format!("{key}  {source} → {target}")
        }
        (Some(heading), _) if let Some(only) = values[side] => {
            format!("{key}  {}={}", visible(&heading.name), value::one(only, heading.scales[side]))
        }
        _ => key,
    })
}

/// Two times as people write them, unless they would then look alike.
fn brief_times(values: Sides<Value<'_>>) -> Option<Sides<String>> {
    let time = |side| match values[side] {
        Value::Timestamp(at) | Value::Instant(at) => Ok(at.to_string().replace('T', " ")),
        _ => Err(()),
    };
    let mut times = Sides::try_from_fn(time).ok().filter(|times| times.source != times.target)?;
    if times.all(|time| time.ends_with(":00")) {
        times = times.map(|time| time.strip_suffix(":00").unwrap_or(&time).to_owned());
    }
    Some(times)
}
