//! Settles how a file is read, once the other side's columns are known.

use std::collections::{HashMap, HashSet};

use rowproof_model::{Advice, Column, Error, Result, Type};
use rowproof_objects::Location;

use super::cells::{Cells, Parser};
use super::columns::{Draft, Survey, written_style};
use super::dialect::{self, Sniffed};
use super::evidence::{Evidence, Style};
use super::header;
use super::input::{self, Sample, not_text, unreadable};
use super::rows::{Layout, Rows};
use super::settings::Settings;
use crate::binary::refuse_binary;
use crate::file::Shape;

/// All that a scan needs.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub layout: Layout,
    pub cells: Vec<Cells>,
}

pub(super) fn settle(path: &Location, advice: &Advice) -> Result<(Reading, Shape)> {
    let (settings, partners) = (Settings::parse(&advice.settings)?, advice.partners.as_slice());
    let typed = has_sure_names(advice);
    let encoding = input::encoding(path, settings.encoding).map_err(unreadable)?;
    let sample = Sample::take(path, encoding).map_err(unreadable)?;
    refuse_binary(&sample.head, partners.iter().any(|partner| partner.kind == Type::Bits))?;
    let holds_bytes = |partner: &Column| matches!(partner.kind, Type::Bytes | Type::Bits);
    let is_tsv = path.name().to_lowercase().contains(".tsv");
    let sniffed = dialect::sniff(&sample, &settings, partners, is_tsv);
    let heading = header::find(&sniffed, &settings, advice, typed).map_err(|error| {
        let garbled = sniffed.lines.first().filter(|line| line.fields.concat().contains('\u{fffd}'));
        garbled.map_or(error, |line| not_text(line.number, encoding))
    })?;
    let drafts = drafts(&heading.names, advice);
    let is_binary = |at: &usize| drafts[*at].partner.is_some_and(holds_bytes);
    let has_tabs = sniffed.dialect.separator == b'\t';
    let may_be_dump = has_tabs && heading.written.is_empty();
    // Between other separators, `\N` may be only a word for NULL, and `C:\temp` a path.
    let letters: &[u8] = if has_tabs { b"0bfnrtvZ" } else { b"0" };
    // The blank line above sqlcmd's footer would be a row of one column. The footer's count guards the others.
    let is_sqlcmd_column = drafts.len() == 1 && sample.tail.trim_ascii_end().ends_with(b" affected)");
    let mut layout = Layout {
        encoding,
        dialect: sniffed.dialect,
        above: heading.last_line,
        width: drafts.len(),
        most_fields: heading.most_fields,
        has_footer: sniffed.has_footer,
        skips_empty_rows: is_sqlcmd_column || skips_empty_rows(&drafts, advice.has_key && !typed),
        refuses_backslashes: sniffed.doubts_backslashes && typed,
        escape_letters: settings.backslashes.is_none().then_some(letters),
        refuses_quotes: sniffed.doubts_quotes || (may_be_dump && typed && settings.quote.is_none()),
        refuses_needless_quotes: sniffed.doubts_needless_quotes,
        binary: (0..drafts.len()).filter(is_binary).collect(),
    };
    // Against another file of text, what may be text is compared as it stands.
    layout.dialect.backslashes &= !sniffed.doubts_backslashes;
    let has = |escape: &&str| memchr::memmem::find(&sample.escapes, escape.as_bytes()).is_some();
    let is_dump = layout.dialect.backslashes
        && (has_tabs || layout.dialect.quote.is_none() || ["\\N", "\\0"].iter().any(has));
    let (is_padded, overall) = (heading.is_padded, Default::default());
    // Where commas mark decimals they do not separate fields, and databases print no thousands marks.
    let has_points = layout.dialect.separator == b',' || is_dump || layout.has_footer;
    let mut survey = Survey {
        drafts,
        settings: &settings,
        has_tabs,
        has_points,
        is_padded,
        is_dump,
        may_be_dump,
        overall,
    };
    let mut rows = Rows::open(path, &layout)?;
    survey.read(&mut |drafts, watched| {
        let has_row = rows.advance()?;
        for &at in watched.iter().filter(|_| has_row) {
            drafts[at].evidence.see(rows.records.field(at), rows.records.line);
        }
        Ok(has_row)
    })?;
    let mut notes = vec![describe(&layout, &sniffed)];
    notes.extend(heading.notes);
    if sample.tail.last().is_some_and(|byte| !b"\r\n".contains(byte)) {
        // A pipe's writer that is killed stops anywhere, and half a value would be compared or written as if whole.
        if path.is_open_file() {
            return Err(Error::new(
                "its last line has no line end, so the pipe's writer may have been cut off",
            )
            .with_help("check that command; if the rows are whole, save them to a file and give its path"));
        }
        notes.push("its last line has no line end, so check that the file was not cut off".to_owned());
    }
    if settings.backslashes.is_none() && !layout.dialect.backslashes && !sample.escapes.is_empty() {
        notes.push("backslashes are text, unless --csv escape=backslash is given".to_owned());
    }
    notes.push(describe_nulls(&survey).to_owned());
    let cells = survey.drafts.iter().map(|draft| survey.cells(draft, &mut notes)).collect::<Result<_>>()?;
    notes.extend(
        (!advice.settings.is_empty()).then(|| format!("its settings are {}", advice.settings.join(" "))),
    );
    let column = |(at, draft)| column(draft, is_dump, heading.written.get(at));
    let columns = survey.drafts.iter().enumerate().map(column).collect::<Result<_>>()?;
    let lines = memchr::memchr2_iter(b'\n', b'\r', &sample.head).count();
    let rows = path.size().map_err(unreadable)? / (sample.head.len() / lines.max(1)).max(1) as u64;
    let notes = vec![format!("read as CSV: {}", notes.join("; "))];
    Ok((Reading { layout: layout.clone(), cells }, Shape { columns, notes, rows, ..Shape::default() }))
}

/// Whether there are partners, and none of them has its name from a line that may have been a row.
pub(crate) fn has_sure_names(advice: &Advice) -> bool {
    let is_sure = |partner: &Column| written_style(partner).is_none_or(|style| style.is_named);
    !advice.partners.is_empty() && advice.partners.iter().all(is_sure)
}

pub(crate) fn drafts<'a>(names: &[String], advice: &'a Advice) -> Vec<Draft<'a>> {
    // In reverse, so that the first of a name is kept.
    let partners = || advice.partners.iter().rev();
    let exact: HashMap<_, _> = partners().map(|partner| (&partner.name, partner)).collect();
    let alike: HashMap<_, _> = partners().map(|partner| (partner.name.to_lowercase(), partner)).collect();
    let ignored: HashSet<_> = advice.ignored.iter().map(|name| name.to_lowercase()).collect();
    let draft = |name: &String| Draft {
        name: name.clone(),
        partner: exact.get(name).or_else(|| alike.get(&name.to_lowercase())).copied(),
        is_ignored: ignored.contains(&name.to_lowercase()),
        evidence: Evidence::new(),
        own_kind: None,
        kind: Type::TEXT,
        style: Default::default(),
    };
    names.iter().map(draft).collect()
}

/// Only where such a row could not be one of the table's.
fn skips_empty_rows(drafts: &[Draft<'_>], has_key: bool) -> bool {
    let needs_value = |partner: &Column| !partner.nullable && !Parser::of(&partner.kind).is_free();
    has_key || drafts.iter().filter_map(|draft| draft.partner).any(needs_value)
}

fn column(draft: &Draft<'_>, is_dump: bool, heading: Option<&String>) -> Result<Column> {
    Ok(Column {
        name: draft.name.clone(),
        declared: "CSV".to_owned(),
        kind: draft.kind.clone(),
        loose: true,
        nullable: true,
        native: serde_json::to_string(&Style { is_dump, heading: heading.cloned(), ..draft.style.clone() })
            .map_err(|error| Error::new(error.to_string()))?,
        ..Column::default()
    })
}

fn describe(layout: &Layout, sniffed: &Sniffed) -> String {
    let dialect = layout.dialect;
    let separator = match dialect.separator {
        b'\t' => "tabs".to_owned(),
        mark => format!("`{}{}`", char::from(mark), if dialect.spaced { " " } else { "" }),
    };
    let traits = [
        (sniffed.names_separator, ", as line 1 says"),
        (dialect.quote.is_none(), ", without quoting"),
        (dialect.backslashes, ", with backslash escapes"),
        (layout.most_fields > layout.width, ", with trailing separators"),
        (layout.has_footer, ", ending in a count of its rows"),
        (layout.skips_empty_rows, "; rows of empty fields are skipped"),
    ];
    let traits: String = traits.iter().filter(|(applies, _)| *applies).map(|(_, words)| *words).collect();
    format!("it is in {}, separated by {separator}{traits}", layout.encoding.name())
}

fn describe_nulls(survey: &Survey<'_>) -> &'static str {
    match &survey.settings.nulls {
        Some(words) if words.is_empty() => "nothing is NULL",
        Some(_) => "NULL is what --csv null names",
        None if survey.is_dump => "NULL is \\N",
        None => "NULL is an empty field without quotes",
    }
}
