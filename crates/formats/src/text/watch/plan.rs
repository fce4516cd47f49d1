//! `rowproof plan --watch`.

use rowproof_model::{Basis, Grouped, Lack, Logged, PlanSummary, Side, WatchPlan, counted};

use super::{grouped, listed};
use crate::text::compare::note_line;
use crate::text::plan::plan_with;
use crate::text::structure::can_be_pasted;
use crate::text::{DOUBTFUL, FAINT, GOOD, HEADING, styled, visible};

/// The whole plan, with what a watch would rest on.
pub fn watch_plan(plan: &PlanSummary, watch: &WatchPlan, shows_sql: bool) -> String {
    plan_with(plan, shows_sql, &section(watch))
}

pub(crate) fn section(watch: &WatchPlan) -> String {
    let mut text: String = Side::BOTH.map(|side| of_side(watch, side)).concat();
    let named =
        |basis| watch.tables.iter().filter(move |table| table.basis == basis).map(|table| &*table.name);
    let (swept, all) = (Vec::from_iter(named(Basis::Sweep)), counted(watch.tables.len() as u64, "table"));
    let last = match swept.len() {
        _ if watch.tables.is_empty() => return text,
        0 => styled(GOOD, format!("A watch would follow {all} in the logs.")),
        count => styled(
            DOUBTFUL,
            format!(
                "{} of {all} would rest on the sweep, and be compared in full for each proof: {}.",
                Grouped(count as u64),
                listed(&swept)
            ),
        ),
    };
    text += &format!("\n{last}\n");
    text
}

fn of_side(watch: &WatchPlan, side: Side) -> String {
    let lacks = &watch.lacks[side];
    let has_log = watch.tables.iter().any(|table| table.logged[side].is_some());
    let state = match (lacks.is_empty(), has_log) {
        (true, true) => ": can be followed",
        (true, false) => ": none is followed",
        (false, _) => ": cannot be followed",
    };
    let mut text = format!("\n{}{state}\n", styled(HEADING, format!("{side} log")));
    text.extend(lacks.iter().map(|lack| mending("", lack)));
    let shortfalls = watch.tables.iter().filter_map(|table| match table.logged[side].as_ref()? {
        Logged::Rows => None,
        Logged::Coarsely(lack) => Some((("some changes cost a full comparison of", lack), &*table.name)),
        Logged::No(lack) if lacks.contains(lack) => None,
        Logged::No(lack) => Some((("does not cover", lack), &*table.name)),
    });
    for ((effect, lack), names) in grouped(shortfalls) {
        text += &mending(&format!("{effect} {}: ", listed(&names)), lack);
    }
    text.extend(watch.unlogged[side].as_ref().map(|writes| {
        format!("  {}", note_line(&format!("only a full comparison is sure to find {writes}")))
    }));
    text
}

/// The statement has lines of its own, so that it can be pasted.
fn mending(lead: &str, Lack { problem, statement, then }: &Lack) -> String {
    let mut text = format!("  {lead}{}\n", visible(problem));
    match statement.as_deref().map(|statement| statement.trim_end().trim_end_matches(';')) {
        None => {}
        Some(statement) if can_be_pasted(statement) => {
            text.extend(format!("{statement};").lines().map(|line| format!("      {line}\n")));
        }
        Some(_) => text += "    the statement cannot be shown exactly here: --format jsonl has it\n",
    }
    let label = if statement.is_some() { "then:" } else { "to mend:" };
    text.extend(then.as_ref().map(|then| format!("    {} {}\n", styled(FAINT, label), visible(then))));
    text
}
