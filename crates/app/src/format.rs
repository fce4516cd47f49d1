//! What form a report takes, and where it goes.

use std::io::Write;
use std::path::Path;

use rowproof_formats::jsonl::{Json, Jsonl};
use rowproof_formats::report::{Csv, Document, Layout};
use rowproof_formats::text::{RepairText, Sampling, Text};
use rowproof_model::{Error, RepairResult, Reporter, Result, RunResult, worded};
use rowproof_store::Command;

use crate::Options;
use crate::suggestion::Suggestions;

const USUAL_SAMPLE: usize = 10;

worded! {
    /// A report's form.
    #[derive(Default)]
    pub enum Format {
        #[default]
        Text = "text",
        Jsonl = "jsonl",
        Json = "json",
        Csv = "csv",
        Junit = "junit",
        Markdown = "markdown",
        Html = "html",
    }
}

impl Format {
    fn of_file(path: &Path) -> Result<Format> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "txt" => Ok(Format::Text),
            "jsonl" | "ndjson" => Ok(Format::Jsonl),
            "json" => Ok(Format::Json),
            "csv" => Ok(Format::Csv),
            "xml" => Ok(Format::Junit),
            "md" => Ok(Format::Markdown),
            "html" | "htm" => Ok(Format::Html),
            _ => Err(Error::new(format!("cannot tell a format from the name {}", path.display())).with_help(
                "give --format, or end the name in .html, .md, .csv, .json, .jsonl, .xml or .txt",
            )),
        }
    }

    /// Whether it holds exactly one comparison.
    pub fn is_document(self) -> bool {
        !matches!(self, Format::Text | Format::Jsonl)
    }

    /// Refuses a document for `what`, which is not one comparison.
    #[doc(hidden)]
    pub fn check_lines(self, what: &str) -> Result<()> {
        if !self.is_document() {
            return Ok(());
        }
        Err(Error::new(format!("{what} cannot be written as {self}")).with_help("use --format text or jsonl"))
    }
}

#[doc(hidden)]
impl Options {
    /// The format of what the listener is given to print.
    pub fn printed_format(&self) -> Format {
        self.format.filter(|_| self.output.is_none()).unwrap_or_default()
    }

    pub fn report_file(&self) -> Result<Option<(&Path, Format)>> {
        let Some(path) = &self.output else { return Ok(None) };
        if path == Path::new("-") {
            return Err(Error::new("--output takes the name of a file, and not -")
                .with_help("leave it out, and --format writes to standard output"));
        }
        Ok(Some((path, self.format.map_or_else(|| Format::of_file(path), Ok)?)))
    }

    /// Refuses all but printed text or JSONL.
    pub(crate) fn check_printed_lines(&self, what: &str) -> Result<()> {
        if self.output.is_some() {
            return Err(
                Error::new(format!("{what} takes no --output")).with_help("send its output to a file with >")
            );
        }
        self.printed_format().check_lines(what)
    }
}

/// Gives the sentence that ends a text report and says what to run next, if anything.
type NextStep<T> = Box<dyn Fn(&T) -> Option<String> + Send>;

/// How one run is to be reported.
pub struct ReportOptions {
    pub format: Format,
    /// The heading of one pass among several.
    pub title: Option<String>,
    pub(crate) sampling: Sampling,
    /// Whether `show` could pick out the rows of a cause.
    pub(crate) keeps_values: bool,
    pub(crate) is_redacted: bool,
    pub(crate) after_repair: NextStep<RepairResult>,
    after_comparison: NextStep<RunResult>,
    command: Command,
}

impl ReportOptions {
    pub(crate) fn new(command: Command, options: &Options) -> Self {
        ReportOptions {
            format: options.printed_format(),
            title: None,
            sampling: Sampling {
                most: options.sample.unwrap_or(USUAL_SAMPLE),
                is_asked: options.sample.is_some(),
            },
            keeps_values: !options.no_store && !options.redact,
            is_redacted: options.redact,
            after_repair: Box::new(|_| None),
            after_comparison: Box::new(|_| None),
            command,
        }
    }

    pub(crate) fn suggesting(self, suggestions: Suggestions) -> Self {
        ReportOptions { after_comparison: Box::new(move |run| suggestions.after_comparison(run)), ..self }
    }

    /// A file suggests no command.
    pub(crate) fn for_file(&self, format: Format) -> Self {
        let ReportOptions { sampling, is_redacted, command, .. } = *self;
        let usual = ReportOptions::new(command, &Options::default());
        ReportOptions { format, sampling, is_redacted, keeps_values: false, ..usual }
    }

    /// Text is written with its colours, for `out` to keep or strip.
    pub fn writing_to<'a>(self, out: impl Write + Send + 'a) -> Result<Box<dyn Reporter + 'a>> {
        let ReportOptions { sampling, is_redacted, command, .. } = self;
        Ok(match self.format {
            Format::Text if command == Command::Compare => {
                Box::new(Text::new(out, sampling, self.keeps_values, self.after_comparison))
            }
            Format::Text => {
                Box::new(RepairText::new(out, sampling.most, command == Command::Undo, self.after_repair))
            }
            Format::Jsonl => Box::new(Jsonl::new(out)),
            Format::Json => Box::new(Json::new(out)),
            Format::Csv => Box::new(Csv::new(out)?),
            Format::Junit => Box::new(Document::new(out, Layout::Junit, sampling)),
            Format::Markdown => Box::new(Document::new(out, Layout::Markdown, sampling)),
            Format::Html => Box::new(Document::new(out, Layout::Html { is_redacted }, sampling)),
        })
    }
}
