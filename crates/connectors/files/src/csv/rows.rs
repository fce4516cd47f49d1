//! A file's rows: its records without the title, the header, blank rows and the footer, each of them checked.

use encoding_rs::{Encoding, UTF_8};
use rowproof_model::{Error, Result};
use rowproof_objects::Location;

use super::dialect::footer_count;
use super::input::{self, not_text, unreadable};
use super::records::{Dialect, Field, Form, Records, doubtful_backslash};

/// Few enough that their fields stay in a core's nearest cache.
const GATHERED_ROWS: usize = 64;
const GATHERED_BYTES: usize = 32 << 10;

/// Where a file's rows are.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub encoding: &'static Encoding,
    pub dialect: Dialect,
    /// The last line above the rows.
    pub above: u64,
    pub width: usize,
    pub most_fields: usize,
    pub has_footer: bool,
    /// Whether a row of empty fields is only a gap.
    pub skips_empty_rows: bool,
    /// Whether nothing has shown what a backslash means.
    pub refuses_backslashes: bool,
    /// The letters that may follow a backslash, if escapes were only inferred.
    pub escape_letters: Option<&'static [u8]>,
    /// Whether nothing has shown that quotes enclose fields.
    pub refuses_quotes: bool,
    pub refuses_needless_quotes: bool,
    /// The columns that need not hold text.
    pub binary: Vec<usize>,
}

pub(super) struct Rows {
    pub records: Records,
    layout: Layout,
    count: u64,
    /// On which each of the gathered rows starts.
    pub lines: Vec<u64>,
}

impl Rows {
    pub fn open(path: &Location, layout: &Layout) -> Result<Rows> {
        let input = input::open(path, layout.encoding).map_err(unreadable)?;
        Ok(Rows::new(Records::new(input, layout.dialect), layout))
    }

    pub fn new(mut records: Records, layout: &Layout) -> Rows {
        if let Some(letters) = layout.escape_letters {
            records.allow_only_escapes(letters);
        }
        Rows { records, layout: layout.clone(), count: 0, lines: Vec::new() }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.records.advance()? {
            if !self.records.is_ascii() {
                self.check_text()?;
            }
            if self.records.line <= self.layout.above || self.is_gap() {
                continue;
            }
            let may_be_footer = self.layout.has_footer && self.records.width() == 1;
            if let Some(count) = may_be_footer.then(|| footer_count(self.records.field(0).text)).flatten() {
                return self.end_at_footer(count).map(|()| false);
            }
            self.check()?;
            self.count += 1;
            return Ok(true);
        }
        if self.layout.has_footer {
            return Err(Error::new("the file does not end in a count of its rows")
                .with_help("export it again, or give --csv footer=none"));
        }
        Ok(false)
    }

    /// In place of `advance`: moves past some rows, for `column` to give. Returns whether there may be more.
    pub fn gather(&mut self) -> Result<bool> {
        self.records.release();
        self.lines.clear();
        while self.advance()? {
            self.lines.push(self.records.line);
            if self.records.keep(self.layout.width) >= GATHERED_BYTES || self.lines.len() == GATHERED_ROWS {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    pub fn column(&self, at: usize) -> impl Iterator<Item = Field<'_>> {
        self.records.kept(at, self.layout.width)
    }

    /// As `Records::skip_rejected`, unless the rows have to be counted. It does not check those that it passes.
    #[inline]
    pub fn skip_rejected(&mut self, fields: usize, rejects: impl FnMut(&Records) -> bool) {
        if fields < self.layout.width && !self.layout.has_footer {
            self.records.skip_rejected(fields, rejects);
        }
    }

    #[inline]
    fn is_gap(&self) -> bool {
        let is_empty_line = self.records.width() == 1 && self.layout.width > 1;
        (is_empty_line || self.layout.skips_empty_rows)
            && self.records.fields().all(|field| field.form == Form::Bare && field.is_blank())
    }

    fn end_at_footer(&mut self, count: u64) -> Result<()> {
        let line = self.records.line;
        let help = "export the table again as CSV, or give --csv footer=none if that line is a row";
        while self.records.advance()? {
            if !self.records.fields().all(Field::is_blank) {
                return Err(Error::new(format!("rows follow the footer on line {line}")).with_help(help));
            }
        }
        if count != self.count {
            let message =
                format!("the footer on line {line} counts {count} rows, and {} were read", self.count);
            return Err(Error::new(message).with_help(help));
        }
        Ok(())
    }

    #[inline]
    fn check(&self) -> Result<()> {
        let (records, layout) = (&self.records, &self.layout);
        let broken = |fault: String, help: &str| {
            Err(Error::new(format!("line {} {fault}", records.line)).with_help(help))
        };
        let is_padding = |at: usize| records.field(at).is_blank();
        if !(layout.width..=layout.most_fields.max(layout.width)).contains(&records.width())
            || !(layout.width..records.width()).all(is_padding)
        {
            return broken(
                format!(
                    "has {}, not {}",
                    rowproof_model::counted(records.width() as u64, "field"),
                    layout.width
                ),
                "mend that row, or check how the file is read with --csv separator=MARK, header=LINE or footer=count",
            );
        }
        if layout.refuses_backslashes && memchr::memchr(b'\\', records.bytes()).is_some() {
            return Err(doubtful_backslash(records.line));
        }
        if (layout.refuses_quotes || layout.refuses_needless_quotes)
            && records.fields().any(|field| field.form == Form::Quoted)
            && (layout.refuses_quotes || !records.has_needed_quotes())
        {
            return broken(
                "has quotes, which may enclose a field or be part of it".to_owned(),
                "give --csv quote=none for a plain export by psql or mysql, or else --csv quote=double",
            );
        }
        Ok(())
    }

    fn check_text(&self) -> Result<()> {
        let (records, Layout { encoding, binary, above, .. }) = (&self.records, &self.layout);
        for (at, Field { text, .. }) in records.fields().enumerate() {
            let is_binary = binary.contains(&at) && records.line > *above;
            let is_sound = match str::from_utf8(text) {
                _ if is_binary && *encoding != UTF_8 && !text.is_ascii() => {
                    let fault = format!("has raw bytes, which cannot be read from {}", encoding.name());
                    return Err(Error::new(format!("line {} {fault}", records.line))
                        .with_help("export the file in UTF-8, or its binary columns in hex"));
                }
                Ok(text) => *encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER),
                Err(_) => is_binary,
            };
            if !is_sound {
                return Err(not_text(records.line, encoding));
            }
        }
        Ok(())
    }
}
