//! The commands that contact no database: `show`, `history` and `merge`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use rowproof_app::options::{Spec, syntax};
use rowproof_app::{Filter, Format, shard, stored};
use rowproof_compat::hvr;
use rowproof_formats::jsonl::Jsonl;
use rowproof_formats::text;
use rowproof_model::{Error, Kind, Reason};

use super::flags::{Flags, Offered};
use super::screen::{self, print};
use super::terminal::Terminal;
use super::{Outcome, Status};

#[derive(Args)]
#[command(mut_arg("sample", |sample| {
    sample.help("List this many of each table's differences [default: as compare does; 1000 if filtered; all of a file]")
}))]
pub struct ShowArguments {
    /// A run's id, or enough of its start to tell it from the others; or a diff file [default: the last run]
    #[arg(value_name = "RUN|FILE")]
    run: Option<String>,
    /// Put a diff file's rows in plain words, instead of a table
    #[arg(long)]
    explain: bool,
    /// Only this table
    #[arg(long, value_name = "NAME", help_heading = FILTERS)]
    table: Vec<String>,
    /// Only rows in which this column is changed
    #[arg(long, value_name = "NAME", help_heading = FILTERS)]
    column: Vec<String>,
    /// Only differences of these kinds
    #[arg(long, value_name = "KINDS", value_delimiter = ',', help_heading = FILTERS)]
    #[arg(value_parser = one_of(Kind::ALL, Kind::word))]
    kind: Vec<Kind>,
    /// Only the rows that explanations with these causes counted
    #[arg(long, value_name = "CAUSES", value_delimiter = ',', help_heading = FILTERS)]
    #[arg(value_parser = one_of(Reason::ALL, Reason::word))]
    cause: Vec<Reason>,
    /// Only this key: its values or its first ones, as in 66 or EU,7, or as a report shows it
    #[arg(long, value_name = "VALUES", allow_negative_numbers = true, help_heading = FILTERS)]
    key: Vec<String>,
    #[command(flatten)]
    flags: Flags<Self>,
}

const FILTERS: &str = "Which differences are shown";

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    word: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |text: String| all.iter().copied().find(|&it| word(it) == text).ok_or("it is not known");
    PossibleValuesParser::new(all.iter().copied().map(word)).try_map(find)
}

impl Offered for ShowArguments {
    fn includes(spec: &Spec) -> bool {
        stored::is_for_show(spec)
    }
}

/// Ends as the run, or the comparison that wrote the file, did.
pub fn show(arguments: &ShowArguments) -> Outcome {
    let ShowArguments { run, explain, table, column, kind, cause, key, flags: Flags(options, ..) } =
        arguments;
    let filter = Filter {
        tables: table.clone(),
        columns: column.clone(),
        kinds: kind.clone(),
        causes: cause.clone(),
        keys: key.clone(),
    };
    let verdict = match run.as_deref() {
        Some(path) if hvr::is_file(path) && !filter.is_empty() => {
            return Err(Error::new("--table, --column, --kind, --cause and --key are for a stored run")
                .with_help("leave them out, or name the run that wrote the file")
                .into());
        }
        Some(path) if hvr::is_file(path) => {
            hvr::show(path, *explain, options, &mut screen::stdout(options.printed_format()))?
        }
        _ if *explain => {
            return Err(Error::new("--explain is for a diff file")
                .with_help("name one, or leave it out")
                .into());
        }
        id => stored::show(id, &filter, options, &mut Terminal::new(options))?.verdict,
    };
    Ok(verdict.into())
}

#[derive(Args)]
pub struct HistoryArguments {
    /// Only the runs of this job
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// How many runs to go back
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    last: u32,
    /// The list's form
    #[arg(long, default_value = "text", value_parser = PossibleValuesParser::new(["text", "jsonl"]))]
    format: String,
}

pub fn history(arguments: &HistoryArguments) -> Outcome {
    let (runs, trends) = stored::history(arguments.job.as_deref(), arguments.last)?;
    if arguments.format == Format::Jsonl.word() {
        Jsonl::new(std::io::stdout()).history(&runs, &trends)?;
    } else if runs.is_empty() {
        print("No such run is stored.\n")?;
    } else {
        print(&(text::runs(&runs) + &text::trends(&trends)))?;
    }
    Ok(Status::Identical)
}

#[derive(Args)]
pub struct MergeArguments {
    /// What `rowproof compare --plan` wrote. A folder stands for its *.shard files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Wait this long for the results that are missing
    #[arg(long, value_name = "TIME", value_parser = syntax::duration)]
    wait: Option<Duration>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Offered for MergeArguments {
    fn includes(spec: &Spec) -> bool {
        shard::is_for_merge(spec)
    }
}

pub fn merge(MergeArguments { files, wait, flags: Flags(options, ..) }: &MergeArguments) -> Outcome {
    Ok(shard::merge(files, wait.unwrap_or_default(), options, &mut Terminal::new(options))?.verdict.into())
}
