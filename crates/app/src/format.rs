//! What form a job's options give its report, and where it goes.

use std::path::Path;

use rowproof_formats::text::Sampling;
use rowproof_formats::{Format, ReportOptions};
use rowproof_model::{Command, Error, Result};

use crate::Options;

#[doc(hidden)]
impl Options {
    pub(crate) fn report(&self, command: Command) -> ReportOptions {
        let mut report = ReportOptions::new(command, self.printed_format());
        (report.sampling, report.is_summary) =
            (Sampling::of(self.sample.or(self.summary.then_some(0))), self.summary);
        (report.is_redacted, report.keeps_values) = (self.redact, !self.no_store && !self.redact);
        report
    }

    /// The format of what the listener is given to print.
    pub fn printed_format(&self) -> Format {
        self.format.filter(|_| self.output.is_none()).unwrap_or_default()
    }

    pub fn report_file(&self) -> Result<Option<(&Path, Format)>> {
        let file = self.named_file()?;
        if self.summary && file.map_or(self.printed_format(), |(_, format)| format) == Format::Csv {
            return Err(Error::new(
                "--summary would leave nothing of a CSV report, which holds only differing rows",
            )
            .with_help("use --format json, or leave out --summary"));
        }
        Ok(file)
    }

    fn named_file(&self) -> Result<Option<(&Path, Format)>> {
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
