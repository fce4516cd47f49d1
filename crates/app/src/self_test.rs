//! The self-test: proving a connector on the user's own server.

use std::hash::{BuildHasher, RandomState};

use rowproof_engine::self_test::{SelfTest, Trial, try_constants};
use rowproof_formats::text::visible;
use rowproof_model::{Database, Error, Result, Verdict};

use crate::{Attempt, Control, Endpoint, address};

/// `consent` is told which table would be created. Gives `Different` if anything failed, and the report.
pub fn run(endpoint: &Endpoint, consent: impl FnOnce(&str) -> Result<Control>) -> Attempt<(Verdict, String)> {
    let via = endpoint.agent(None)?;
    let database = address::open(&endpoint.address, via.as_ref(), endpoint.password_command.as_deref())?;
    if rowproof_connectors::is_adbc(&endpoint.address) {
        return Ok(run_read_only(endpoint, &*database, via.is_some())?);
    }
    let name = format!("rowproof_test_{:012x}", RandomState::new().hash_one(std::process::id()) >> 16);
    let test = SelfTest::prepare(&*database, &name)?;
    let place =
        format!("{}.{} in {} ({})", test.table.schema, test.table.name, database.address(), test.product);
    let stop = consent(&visible(&place))?.stop;
    let safeguards = test.safeguards()?;
    let trials = test.run(&stop)?;
    Ok(report(&trials, &safeguards, ("stored", "created as", "The table was dropped.")))
}

/// It writes nothing, and so needs no consent.
fn run_read_only(endpoint: &Endpoint, database: &dyn Database, has_agent: bool) -> Result<(Verdict, String)> {
    if has_agent {
        return Err(Error::new("a driver that only reads is not tested through an agent")
            .with_help("run the self-test on the agent's host"));
    }
    let constants = rowproof_connectors::constants(&endpoint.address, endpoint.password_command.as_deref())?;
    let trials = try_constants(database, &|kind, value| constants.query(kind, value))?;
    Ok(report(&trials, &[], ("selected", "selected as", "Nothing was written.")))
}

fn report(
    trials: &[Trial],
    safeguards: &[Trial],
    (action, heading, last_words): (&str, &str, &str),
) -> (Verdict, String) {
    let is_guarded = safeguards.iter().all(|trial| trial.failed.is_empty());
    let failed = trials.iter().filter(|trial| !trial.failed.is_empty()).count();
    let end = match failed {
        0 if !is_guarded => "A safeguard failed: do not rely on rowproof to write here".to_owned(),
        0 => format!("Every value that was {action} came back unchanged"),
        _ => format!(
            "{failed} of {} types failed: do not rely on rowproof for such columns here",
            trials.len()
        ),
    };
    let lines: String = trials.iter().chain(safeguards).map(lines).collect();
    let report =
        format!("{:16}{:9}{:8}{heading}\n{lines}\n{end}. {last_words}\n", "type", "result", "values");
    (if failed == 0 && is_guarded { Verdict::Identical } else { Verdict::Different }, report)
}

fn lines(Trial { name, declared, passed, refused, failed }: &Trial) -> String {
    let Some(declared) = declared else { return format!("{name:16}the engine has no such type\n") };
    let result = match (failed.is_empty(), passed) {
        (false, _) => "FAILED",
        (true, 0) => "refused",
        (true, _) => "passed",
    };
    let share = format!("{passed} of {}", passed + refused.len() + failed.len());
    let mut text = format!("{name:16}{result:9}{share:8}{}", visible(declared)).trim_end().to_owned() + "\n";
    for (word, cases) in [("failed ", failed), ("refused", refused)] {
        text.extend(cases.iter().map(|case| format!("  {word} {}\n", visible(case))));
    }
    text
}
