//! Stored runs, and each table's trend.

use rowproof_model::{Diagnosis, Grouped, PastRun, Trend};

use super::grid::{self, Cell};
use super::{BAD, DOUBTFUL, FAINT, GOOD, HEADING, styled, verdict_style, visible};
use crate::history;

fn header(titles: impl IntoIterator<Item = Cell>) -> Vec<Vec<Cell>> {
    vec![titles.into_iter().map(|cell| cell.style(FAINT)).collect()]
}

pub fn runs(runs: &[PastRun]) -> String {
    let mut rows = header([
        Cell::left("run"),
        Cell::left("command"),
        Cell::right("tables"),
        Cell::right("differences"),
        Cell::left("verdict"),
        Cell::left("of"),
    ]);
    for run in runs {
        let command = match (run.action, &run.start.from) {
            (Some(action), _) => format!("{} ({action})", run.command),
            (None, Some(_)) => format!("{} (--from)", run.command),
            (None, None) => format!("{} ({})", run.command, run.start.mode),
        };
        let of = match (&run.job, &run.target_name) {
            (Some(job), Some(target)) => format!("{job} → {target}"),
            (Some(job), None) => job.clone(),
            (None, _) => format!("{} → {}", run.start.addresses.source, run.start.addresses.target),
        };
        let verdict = match run.verdict {
            _ if run.is_cancelled => Cell::left("cancelled").style(DOUBTFUL),
            Some(verdict) => Cell::left(verdict.word()).style(verdict_style(verdict)),
            None => Cell::left(run.state).style(DOUBTFUL),
        };
        let [tables, differences] = [Grouped(run.tables).to_string(), found(run)].map(Cell::right);
        let id = Cell::left(visible(&run.start.id));
        rows.push(vec![id, Cell::left(command), tables, differences, verdict, Cell::left(visible(&of))]);
    }
    grid::render(&rows, "", "   ")
}

fn found(run: &PastRun) -> String {
    let rows = match run.written {
        Some(rows) => Some(history::written(rows, run.unwritable)),
        None => history::differences_in_shared_tables(run).map(|count| Grouped(count).to_string()),
    };
    let parts = rows.into_iter().chain(history::one_sided(run));
    parts.reduce(|all, part| format!("{all} + {part}")).unwrap_or("-".to_owned())
}

pub fn trends(trends: &[Trend]) -> String {
    let section = |trends: &[Trend]| {
        let mut rows = header(["table", "differences, oldest first", "reading", "why"].map(Cell::left));
        rows.extend(trends.iter().map(line));
        let addresses = &trends[0].addresses;
        let title = visible(&format!("{} → {}", addresses.source, addresses.target));
        format!("\n{}\n{}", styled(HEADING, title), grid::render(&rows, "  ", "   "))
    };
    trends.chunk_by(|one, next| one.addresses == next.addresses).map(section).collect()
}

fn line(trend: &Trend) -> Vec<Cell> {
    let numbers =
        |counts: &[(String, u64)]| Vec::from_iter(counts.iter().map(|(_, count)| count.to_string()));
    let earlier =
        trend.repairs.iter().flat_map(|it| numbers(&it.before).into_iter().chain([it.command.to_string()]));
    let counts: Vec<_> = earlier.chain(numbers(&trend.counts)).collect();
    let (words, style) = match trend.reading {
        Diagnosis::Clean => ("clean", GOOD),
        Diagnosis::InFlight => ("in flight", GOOD),
        Diagnosis::Undecided => ("undecided", DOUBTFUL),
        Diagnosis::Lost => ("lost data", BAD),
    };
    let name = Cell::left(visible(trend.subject.name()));
    let reading = match trend.is_outdated {
        true => Cell::left(format!("{words} (outdated)")).style(DOUBTFUL),
        false => Cell::left(words).style(style),
    };
    vec![name, Cell::left(counts.join(", ")), reading, Cell::left(&trend.reason)]
}
