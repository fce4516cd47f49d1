//! Showing a diff file, ours or HVR's.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anstream::StripStream;
use rowproof_app::{Format, Options, address, report_file};
use rowproof_formats::output_error;
use rowproof_model::{ByKind, Error, Result, Sides, Verdict};

use super::text::DiffText;
use super::{Entry, Records, read};

const STANDARD_INPUT: &str = "-";

/// Whether `name` stands for a file, and not for a stored run, whose id has no dot or slash.
pub fn is_file(name: &str) -> bool {
    name == STANDARD_INPUT || name.contains(['.', '/', '\\']) || Path::new(name).is_file()
}

/// Prints to `out`, as `options` say, and with `explain` in sentences. Gives the verdict of the file's comparison.
pub fn show(path: &str, explain: bool, options: &Options, out: &mut dyn Write) -> Result<Verdict> {
    let file = options.report_file()?;
    let format = file.map_or(options.printed_format(), |(_, format)| format);
    if options.summary {
        return Err(
            Error::new("--summary is for a stored run").with_help("give --sample 0 for a diff file's totals")
        );
    }
    check(format, explain, options.sample)?;
    let (input, text) = (open(path)?, DiffText::new(explain, options.sample));
    let write = |out: &mut dyn Write| write(path, input, format, text, &mut BufWriter::new(out));
    let (found, unsettled) = match file {
        Some((output, _)) => {
            make_way(output, path)?;
            let (found, unsettled) = report_file::write_whole(output, |file| match format {
                Format::Text => write(&mut StripStream::new(file)),
                _ => write(file),
            })?;
            out.write_all(DiffText::totals(found, unsettled).as_bytes()).map_err(output_error)?;
            (found, unsettled)
        }
        None => write(out)?,
    };
    Ok(match (found.total(), unsettled) {
        (0, 0) => Verdict::Identical,
        (0, _) => Verdict::Inconclusive,
        _ => Verdict::Different,
    })
}

fn check(format: Format, explain: bool, sample: Option<usize>) -> Result<()> {
    format.check_lines("a diff file")?;
    let flag = match (format, explain, sample) {
        (Format::Jsonl, true, _) => "--explain",
        (Format::Jsonl, _, Some(_)) => "--sample",
        _ => return Ok(()),
    };
    Err(Error::new(format!("{flag} is for text, and JSONL has a record for every difference"))
        .with_help(format!("leave out {flag}, or use --format text")))
}

fn make_way(output: &Path, input: &str) -> Result<()> {
    if output.canonicalize().is_ok_and(|output| Path::new(input).canonicalize().is_ok_and(|it| it == output))
    {
        return Err(Error::new("--output would overwrite the diff file").with_help("name another file"));
    }
    report_file::make_way(output, Sides::default())
}

/// Returns what `tally` does.
fn write(
    path: &str,
    input: impl Read,
    format: Format,
    mut text: DiffText,
    out: &mut impl Write,
) -> Result<(ByKind<u64>, u64)> {
    let counts = if format == Format::Jsonl {
        let mut records = Records::new(&mut *out).map_err(output_error)?;
        tally(path, input, |entry| records.write(entry))?
    } else {
        let (found, unsettled) = tally(path, input, |entry| out.write_all(text.entry(entry).as_bytes()))?;
        out.write_all(text.finish(found, unsettled).as_bytes()).map_err(output_error)?;
        (found, unsettled)
    };
    out.flush().map(|()| counts).map_err(output_error)
}

fn open(path: &str) -> Result<Box<dyn Read>> {
    if path == STANDARD_INPUT {
        return Ok(Box::new(std::io::stdin()));
    }
    // What was taken for a path may be an address.
    let shown = if address::may_hold_password(path) { "the file" } else { path };
    match File::open(path) {
        Ok(file) => Ok(Box::new(file)),
        Err(error) => Err(Error::new(format!("cannot read {shown}: {error}"))
            .with_help("name a diff file, or a stored run")),
    }
}

/// Returns the numbers of differences and of unsettled rows.
fn tally(
    path: &str,
    input: impl Read,
    mut print: impl FnMut(&Entry) -> std::io::Result<()>,
) -> Result<(ByKind<u64>, u64)> {
    let (mut found, mut unsettled) = (ByKind::default(), 0);
    let read = read(input, |entry| {
        match entry.kind {
            Some(_) if entry.is_unsettled() => unsettled += 1,
            Some(kind) => found[kind] += 1,
            None => {}
        }
        print(&entry).map_err(output_error)
    });
    read.map(|()| (found, unsettled)).map_err(|error| error.context(path))
}
