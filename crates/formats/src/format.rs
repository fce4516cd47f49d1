//! The forms that a report can take, and the reporter for each.

use std::io::Write;
use std::path::Path;

use rowproof_model::{Command, Difference, Error, RepairResult, Reporter, Result, RunResult, worded};

use crate::jsonl::{Json, Jsonl, PastWatchJsonl};
use crate::report::{Csv, Document, Layout};
use crate::text::{NextStep, PastWatchText, RepairText, Sampling, Text};
use crate::watch::PastWatch;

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
    #[doc(hidden)]
    pub fn of_file(path: &Path) -> Result<Format> {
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

/// How one run is to be reported.
pub struct ReportOptions {
    pub format: Format,
    /// The heading of one pass among several.
    pub title: Option<String>,
    pub sampling: Sampling,
    /// Whether JSON and JSONL leave out their records of rows.
    pub is_summary: bool,
    /// Whether `show` could pick out the rows of a cause.
    pub keeps_values: bool,
    pub is_redacted: bool,
    pub after_repair: NextStep<RepairResult>,
    pub after_comparison: NextStep<RunResult>,
    pub command: Command,
    /// Present if the run is a stored watch. Only text and JSONL have a place for it.
    pub watch: Option<PastWatch>,
}

impl ReportOptions {
    pub fn new(command: Command, format: Format) -> Self {
        ReportOptions {
            format,
            title: None,
            sampling: Sampling::of(None),
            is_summary: false,
            keeps_values: false,
            is_redacted: false,
            after_repair: Box::new(|_| None),
            after_comparison: Box::new(|_| None),
            command,
            watch: None,
        }
    }

    /// A file suggests no command.
    pub fn for_file(&self, format: Format) -> Self {
        let ReportOptions { sampling, is_summary, is_redacted, command, .. } = *self;
        ReportOptions {
            sampling,
            is_summary,
            is_redacted,
            watch: self.watch.clone(),
            ..ReportOptions::new(command, format)
        }
    }

    pub fn writing_to_file(self, file: std::fs::File) -> Result<Box<dyn Reporter>> {
        match self.format {
            Format::Text => self.writing_to(anstream::StripStream::new(file)),
            _ => self.writing_to(file),
        }
    }

    /// Text is written with its colours, for `out` to keep or strip.
    pub fn writing_to<'a>(self, out: impl Write + Send + 'a) -> Result<Box<dyn Reporter + 'a>> {
        let ReportOptions { sampling, is_redacted, command, .. } = self;
        Ok(match self.format {
            Format::Text if let Some(watch) = self.watch => {
                Box::new(PastWatchText::new(out, watch, sampling.most, self.after_comparison))
            }
            Format::Jsonl if self.is_summary => {
                let watch = PastWatch { resolved: Vec::new(), ..self.watch.unwrap_or_default() };
                Box::new(Summary(PastWatchJsonl(Jsonl::new(out), watch)))
            }
            Format::Json if self.is_summary => Box::new(Summary(Json::without_differences(out))),
            Format::Jsonl if let Some(watch) = self.watch => Box::new(PastWatchJsonl(Jsonl::new(out), watch)),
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

/// Passes on all but the differences.
struct Summary<R>(R);

impl<R: Reporter> Reporter for Summary<R> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(&mut self.0)
    }

    fn difference(&mut self, _difference: &Difference) -> Result<()> {
        Ok(())
    }
}
