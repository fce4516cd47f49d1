//! Stored runs, and each table's trend.

use rowproof_model::{Diagnosis, Grouped, PastRun, Trend};

use super::grid::{self, Cell};
use super::{BAD, DOUBTFUL, FAINT, GOOD, HEADING, styled, verdict_style, visible};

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
        let verdict = run.verdict.map_or(Cell::left(run.state).style(DOUBTFUL), |verdict| {
            Cell::left(verdict.word()).style(verdict_style(verdict))
        });
        let [tables, differences] = [Some(run.tables), crate::history::differences(run)]
            .map(|count| Cell::right(count.map_or("-".to_owned(), |count| Grouped(count).to_string())));
        let id = Cell::left(visible(&run.start.id));
        rows.push(vec![id, Cell::left(command), tables, differences, verdict, Cell::left(visible(&of))]);
    }
    grid::render(&rows, "", "   ")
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
    let counts: Vec<_> = trend.counts.iter().map(|(_, count)| count.to_string()).collect();
    let (words, style) = match trend.reading {
        Diagnosis::Clean => ("clean", GOOD),
        Diagnosis::InFlight => ("in flight", GOOD),
        Diagnosis::Undecided => ("undecided", DOUBTFUL),
        Diagnosis::Lost => ("lost data", BAD),
    };
    let name = Cell::left(visible(trend.subject.name()));
    vec![name, Cell::left(counts.join(", ")), Cell::left(words).style(style), Cell::left(&trend.reason)]
}
