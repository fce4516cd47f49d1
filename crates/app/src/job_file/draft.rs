//! A commented job file that does what a given job does.

use std::io::Write;
use std::path::Path;

use rowproof_connectors::agent::via;
use rowproof_formats::text::visible;
use rowproof_model::{Error, PlanSummary, PlannedTable, Side, TableResult, Via};

use super::VERSION;
use super::endpoint::{anchored, anchored_list, takes_password};
use crate::address::{self, may_hold_password};
use crate::options::{Content, Spec};
use crate::shell::quote;
use crate::{Action, Attempt, Job, Listener, Outcome, Resolved, plan};

/// Plans a comparison, and writes it to a new file at `path`, without passwords.
pub fn draft(job: &Job, path: &Path, listener: &mut dyn Listener) -> Attempt<Outcome> {
    if job.action != Action::Compare || !job.table_options.is_empty() {
        return Err(Error::new("a draft is of a comparison whose tables share their options")
            .with_help("add the rest to the file afterwards")
            .into());
    }
    let unwritable = |error: std::io::Error| {
        Error::new(format!("cannot write {}: {}", path.display(), error.kind()))
            .with_help("give --write-job a new file's name, in a folder that you may write to")
    };
    if !job.sources.is_empty() {
        let error = Error::new("a job is drafted from one source");
        return Err(error.with_help("draft it from the first, and add a [[source]] for each").into());
    }
    let resolved = Resolved::new(&Job { plan: true, ..job.clone() })?;
    resolved.check_no_login("a job file")?;
    let summary = plan::summary(&resolved, listener)?;
    let text = text(job, &resolved, &summary, &std::env::current_dir().map_err(unwritable)?);
    std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(unwritable)?;
    let file = quote(&path.to_string_lossy());
    tracing::info!("Wrote {file}, which holds no password. To run it: rowproof run {file}");
    plan::show(job, summary, None, listener)
}

fn text(job: &Job, resolved: &Resolved, summary: &PlanSummary, here: &Path) -> String {
    let mut tables: Vec<_> = job.tables.iter().map(|table| anchored_list(table, here)).collect();
    tables.extend(tables.is_empty().then(|| "**".to_owned()));
    let mut text = format!(
        "# A rowproof job. Run it with: rowproof run FILE\nversion = {VERSION}\n\
         action = \"compare\"   # or \"watch\"; or \"repair\" or \"refresh\", which write only with apply = true\n\n\
         # These are compared, and so is each [[table]] below. Leave this out to compare only those.\n\
         tables = {}\n",
        toml::Value::from(tables)
    );
    text.extend(
        Side::BOTH.map(|side| endpoint(side, &resolved.addresses[side], resolved.vias[side].as_ref(), here)),
    );
    text += "\n# Any flag can be set here: retry_delay = \"10s\" is --retry-delay 10s.\n[defaults]\n";
    text.extend(job.options.given().map(|(spec, values)| setting(spec, &values, here)));
    if !summary.problems.is_empty() && !job.options.keep_going {
        text += "keep_going = true   # past the problems noted below; the exit status is 2 until they are mended\n";
    }
    text.extend(summary.tables.iter().map(table));
    text.extend(summary.decided.iter().map(undecided));
    text
}

fn endpoint(side: Side, address: &str, via: Option<&Via>, here: &Path) -> String {
    let address = address::for_later(address, via);
    let address = if via.is_some() { address } else { anchored(&address, here) };
    let mut text = format!("\n[{side}]\naddress = {}\n", toml::Value::from(literal(&address)));
    text.extend(via.map(|via| via_line(via, &address)));
    if takes_password(&address) {
        text += &format!(
            "# Unless the password is in one of the engine's usual places, use one of these:\n\
             # password = \"${{{}_PASSWORD}}\"\n# password_command = \"cat {side}.password\"\n",
            side.to_string().to_uppercase()
        );
    }
    text
}

fn via_line(via: &Via, address: &str) -> String {
    let command = address::from_anywhere(&via::for_later(via), address).command;
    let note = if via::holds_secret(via) { "   # put a $VARIABLE in the secret's place" } else { "" };
    format!("via = {}{note}\n", toml::Value::from(command))
}

fn setting(spec: &Spec, values: &[String], here: &Path) -> String {
    let spelled = |value: &String| match spec.form.content {
        Content::Sql | Content::ColumnSql => literal(value),
        Content::Table => anchored_list(value, here),
        Content::File | Content::Folder => here.join(value).display().to_string(),
        _ if may_hold_password(value) => rowproof_connectors::without_password(value),
        _ => value.clone(),
    };
    let value = match values {
        [] => toml::Value::from(true),
        [value] => spelled(value).into(),
        values => values.iter().map(spelled).collect::<Vec<_>>().into(),
    };
    format!("{} = {value}\n", spec.key())
}

/// Keeps `${` from being read as the start of a variable.
fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn table(table: &PlannedTable) -> String {
    let names = |columns: &[rowproof_model::Heading]| {
        columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>().join(", ")
    };
    let subject = &table.subject;
    let key = match table.key_origin {
        Some(origin) => format!("Key: {} ({origin})", names(&subject.columns[..subject.key_len])),
        None => "No key, so whole rows are paired. To name one: key = [\"…\"]".to_owned(),
    };
    let columns: Vec<_> = table.columns.iter().map(|column| column.names.source.as_str()).collect();
    let notes =
        [key, format!("Columns: {}", columns.join(", "))].into_iter().chain(table.notes.iter().cloned());
    let name = toml::Value::from(subject.selector.as_str());
    format!("\n[[table]]\nname = {name}\n{}", notes.map(|note| comment(&note)).collect::<String>())
}

/// A table that is on one side only, or has problems.
fn undecided(table: &TableResult) -> String {
    let absent = Side::BOTH.into_iter().filter(|&side| table.subject.names[side].is_none());
    let problems =
        table.errors.iter().flat_map(|error| [Some(error.to_string()), error.help().map(str::to_owned)]);
    let entry =
        ["[[table]]".to_owned(), format!("name = {}", toml::Value::from(table.subject.selector.as_str()))];
    let lines = entry
        .into_iter()
        .chain(absent.map(|side| format!("The {side} has no such table.")))
        .chain(problems.flatten());
    format!("\n{}", lines.map(|line| comment(&line)).collect::<String>())
}

/// A name may hold a line break, which would end the comment.
fn comment(text: &str) -> String {
    format!("# {}\n", visible(text).replace(char::is_control, " "))
}
