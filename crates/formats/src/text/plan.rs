//! `rowproof plan`.

use rowproof_model::{PlanSummary, PlannedTable, Side, Verdict, counted};
use unicode_width::UnicodeWidthStr;

use super::compare::{note_line, omissions, run_notes};
use super::grid::{self, Cell};
use super::{BAD, FAINT, GOOD, HEADING, rounded, styled, visible};

/// With its label, a line of SQL then fits in 100 columns.
const SQL_WIDTH: usize = 88;

/// Everything but the problems themselves, which are errors.
pub fn plan(plan: &PlanSummary, shows_sql: bool) -> String {
    plan_with(plan, shows_sql, "")
}

/// `section` comes last.
pub(super) fn plan_with(plan: &PlanSummary, shows_sql: bool, section: &str) -> String {
    let server = |side: Side| {
        let server = &plan.servers[side];
        let encryption =
            server.encrypted.map_or("", |encrypted| if encrypted { ", TLS" } else { ", not encrypted" });
        fact(&side.to_string(), &format!("{} ({}{encryption})", plan.addresses[side], server.product))
    };
    let mut facts = Side::BOTH.map(server).to_vec();
    facts.extend(plan.link.map(|(speed, round_trip)| {
        fact(
            "link",
            &format!(
                "about {}B/s, {:.1} ms a round trip",
                rounded(speed as u64),
                round_trip.as_secs_f64() * 1e3
            ),
        )
    }));
    facts.push(fact("route", &plan.topology));
    let mut text = grid::render(&facts, "", "  ");
    text.extend(plan.tables.iter().map(|planned| table(planned, shows_sql)));
    for decided in plan.decided.iter().filter(|decided| decided.verdict != Verdict::Failed) {
        text += &format!("\n{}\n", styled(HEADING, visible(decided.subject.name())));
        text.extend(decided.notes.iter().map(|note| format!("  {}", note_line(note))));
    }
    text += &run_notes(&plan.notes);
    let ready = counted(plan.tables.len() as u64, "table");
    let last = match plan.problems.len() {
        0 if plan.tables.is_empty() => styled(BAD, "No table to compare: each is on one side only."),
        0 => styled(GOOD, format!("{ready} to compare, and no problems.")),
        problems => styled(BAD, format!("{ready} to compare, and {}.", counted(problems as u64, "problem"))),
    };
    format!("{text}\n{}{last}\n{section}", omissions(&plan.not_compared))
}

fn table(table: &PlannedTable, shows_sql: bool) -> String {
    let subject = &table.subject;
    let key = match table.key_origin {
        Some(origin) => format!(
            "{} ({origin})",
            subject.key().iter().map(|heading| heading.name.as_str()).collect::<Vec<_>>().join(", ")
        ),
        None => "the whole row".to_owned(),
    };
    let rows = table
        .rows
        .map(|rows| rows.map_or("an unknown number".to_owned(), |rows| format!("about {}", rounded(rows))));
    let mut facts =
        vec![fact("rows", &format!("{} in the source, {} in the target", rows.source, rows.target))];
    facts.extend((!table.columns.is_empty()).then(|| fact("key", &key)));
    facts.push(fact("method", &format!("{}: {}", table.method, table.method_reason)));
    facts.push(fact("reading", &table.reading));
    facts.extend(table.spill_bytes.map(|bytes| {
        fact("spill", &format!("about {}B of temporary files, if every row is sorted", rounded(bytes)))
    }));
    for side in Side::BOTH.into_iter().filter(|_| shows_sql) {
        let names = [side.to_string()].into_iter().chain(std::iter::repeat(String::new()));
        facts.extend(names.zip(lines_of(&table.queries[side])).map(|(name, line)| fact(&name, &line)));
    }
    let columns: Vec<Vec<Cell>> = table
        .columns
        .iter()
        .map(|column| {
            let cells = [
                &column.names.source,
                &column.types.source,
                "=",
                &column.names.target,
                &column.types.target,
                column.rule,
            ];
            cells.map(|text| Cell::left(visible(text))).to_vec()
        })
        .collect();
    let names = subject.names.as_ref().map(|name| visible(name.as_deref().unwrap_or_default()));
    let mut text = format!("\n{}\n", styled(HEADING, format!("{} = {}", names.source, names.target)));
    text += &grid::render(&facts, "  ", "  ");
    text += &grid::render(&columns, "    ", "  ");
    text.extend(table.notes.iter().map(|note| format!("  {}", note_line(note))));
    text
}

/// Breaks only at spaces outside quotes, so that the lines can be pasted into a client.
fn lines_of(sql: &str) -> Vec<String> {
    let mut open_quote = None;
    let is_gap = |character: char| {
        match open_quote {
            None if matches!(character, '\'' | '"' | '`') => open_quote = Some(character),
            Some(quote) if quote == character => open_quote = None,
            _ => {}
        }
        character == ' ' && open_quote.is_none()
    };
    let mut lines: Vec<String> = Vec::new();
    for word in sql.split(is_gap) {
        match lines.last_mut() {
            Some(line) if line.width() + word.width() < SQL_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn fact(name: &str, text: &str) -> Vec<Cell> {
    vec![Cell::left(name).style(FAINT), Cell::left(visible(text))]
}
