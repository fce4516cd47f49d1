//! Chooses how each column is read, from its partner's type and its own values.

use std::cell::OnceCell;

use rowproof_model::{Column, Error, Result, Type};

use super::cells::{Cells, Parser, misfit};
use super::evidence::{Evidence, Example, Family, Style, widest};
use super::moments::DateOrder;
use super::numbers::Decimal;
use super::settings::Settings;

/// The rows that are looked at, unless they leave a doubt. Later ones are checked as they are compared.
const SURVEYED_ROWS: u64 = 2000;

/// One of the file's columns, while it is being decided.
pub(crate) struct Draft<'a> {
    pub name: String,
    pub partner: Option<&'a Column>,
    pub is_ignored: bool,
    pub evidence: Evidence,
    /// Its type, where values that are not text have settled it.
    pub own_kind: Option<Type>,
    pub kind: Type,
    pub style: Style,
}

/// Shows the next row to the evidence of the drafts that are watched, and says whether there was a row.
pub(crate) type NextRow<'r, 'a> = dyn FnMut(&mut [Draft<'a>], &[usize]) -> Result<bool> + 'r;

/// The style of a column of another file that declares no types.
pub(crate) fn written_style(column: &Column) -> Option<Style> {
    serde_json::from_str(&column.native).ok()
}

/// The same, if the column holds only text.
pub(crate) fn style_of(column: &Column) -> Option<Style> {
    written_style(column).filter(|style| style.content.is_text())
}

impl Draft<'_> {
    pub fn typed_partner(&self) -> Option<&Column> {
        self.partner.filter(|partner| style_of(partner).is_none())
    }

    fn choose_type(&mut self, settings: &Settings) {
        let seen = self.evidence.style();
        self.style = Style {
            decimal: settings.decimal.or(seen.decimal),
            dates: settings.dates.or(seen.dates),
            ..seen
        };
        let other = self.partner.and_then(style_of);
        self.kind = match (self.typed_partner(), settings.inferred) {
            _ if let Some(own) = &self.own_kind => own.clone(),
            _ if self.is_ignored => Type::TEXT,
            (Some(Column { kind: Type::Text { .. } | Type::Enum | Type::Other, .. }), _) => Type::TEXT,
            // Loose columns of one type compare as stored, and SQLite stores its decimals as floats.
            (Some(Column { kind: Type::Decimal { limits }, loose: true, .. }), _) => {
                Type::Decimal { limits: limits.is_none().then_some((38, 0)) }
            }
            (Some(partner), _) => partner.kind.clone(),
            (None, Some(true)) => self.evidence.inferred(),
            (None, Some(false)) => Type::TEXT,
            (None, None) => {
                widest(other.and_then(|other| self.style.common_family(&other)).unwrap_or_default())
            }
        };
    }

    pub fn parser(&self) -> Parser {
        match Parser::of(&self.kind) {
            Parser::Text if self.typed_partner().is_none() && self.style.family != Family::Text => {
                Parser::Token
            }
            parser => parser,
        }
    }

    fn at(&self, example: &Example, fault: &str) -> Error {
        misfit(example.text.as_bytes(), fault).context(format!("line {}, `{}`", example.line, self.name))
    }
}

pub(crate) struct Survey<'a> {
    pub drafts: Vec<Draft<'a>>,
    pub settings: &'a Settings,
    pub has_tabs: bool,
    /// Whether its kind of writer marks decimals with a point.
    pub has_points: bool,
    pub is_padded: bool,
    /// Whether backslashes, or mysql's tabs, show that an empty field is empty text.
    pub is_dump: bool,
    /// Whether it has tabs and no header, as a dump without a single backslash would.
    pub may_be_dump: bool,
    /// Every column consults it, so it is worked out once, and again after more rows or new types.
    pub overall: OnceCell<Overall>,
}

/// What the columns have shown between them.
pub(crate) struct Overall {
    decimal: Option<Decimal>,
    dates: Option<DateOrder>,
    /// Whether NULL is seen to be `\N`, or an empty field where that cannot be text.
    pub shows_nulls: bool,
}

impl<'a> Survey<'a> {
    /// Reads the first rows, and on until every doubt is settled or the file ends.
    pub fn read(&mut self, rows: &mut NextRow<'_, 'a>) -> Result<()> {
        let infers =
            self.settings.inferred == Some(true) && self.drafts.iter().all(|draft| draft.partner.is_none());
        let mut watched: Vec<usize> = (0..self.drafts.len()).collect();
        self.read_some(rows, &watched)?;
        self.choose_types();
        loop {
            watched.retain(|&at| {
                infers || self.decimal(&self.drafts[at]).is_err() || self.dates(&self.drafts[at]).is_err()
            });
            if watched.is_empty() || !self.read_some(rows, &watched)? {
                break;
            }
        }
        if infers {
            self.choose_types();
        }
        Ok(())
    }

    fn choose_types(&mut self) {
        self.overall.take();
        self.drafts.iter_mut().for_each(|draft| draft.choose_type(self.settings));
    }

    pub fn overall(&self) -> &Overall {
        let has_null = |draft: &Draft<'_>| {
            draft.evidence.has_escaped_null || (draft.evidence.has_empty && !draft.parser().is_free())
        };
        self.overall.get_or_init(|| Overall {
            decimal: self.agreed(Parser::is_number, |evidence| evidence.decimal.winner()),
            dates: self.agreed(|parser| parser == Parser::Moment, |evidence| evidence.dates.winner()),
            shows_nulls: self.drafts.iter().any(has_null),
        })
    }

    /// Returns whether there were any.
    fn read_some(&mut self, rows: &mut NextRow<'_, 'a>, watched: &[usize]) -> Result<bool> {
        self.overall.take();
        let mut count = 0;
        while count < SURVEYED_ROWS && rows(&mut self.drafts, watched)? {
            count += 1;
        }
        Ok(count > 0)
    }

    /// What the columns that `has_a_say` picks have shown, if they agree.
    fn agreed<T: PartialEq>(
        &self,
        has_a_say: impl Fn(Parser) -> bool,
        shown: impl Fn(&Evidence) -> Option<T>,
    ) -> Option<T> {
        let says = |draft: &&Draft<'_>| has_a_say(draft.parser()) || draft.parser() == Parser::Token;
        let mut all = self.drafts.iter().filter(says).filter_map(|draft| shown(&draft.evidence));
        all.next().filter(|first| all.all(|other| other == *first))
    }

    fn shown_decimal(&self, draft: &Draft<'_>) -> Option<Decimal> {
        (self.settings.decimal.or(draft.evidence.decimal.winner())).or_else(|| self.overall().decimal)
    }

    fn decimal(&self, draft: &Draft<'_>) -> Result<Option<Decimal>> {
        let (evidence, is_whole) = (&draft.evidence, draft.parser() == Parser::Integer);
        let is_usual = self.has_points && !evidence.has_comma;
        let chosen = self
            .shown_decimal(draft)
            .or((is_usual && !(is_whole && evidence.decimal.doubt().is_some())).then_some(Decimal::Point));
        match evidence.decimal.doubt() {
            _ if !draft.parser().is_number() => Ok(None),
            Some(example) if chosen.is_none() => Err(draft
                .at(example, "may have a decimal mark or a thousands mark, and no other value shows which")
                .with_help("name the decimal mark, with --csv decimal=point or --csv decimal=comma")),
            _ => Ok(chosen),
        }
    }

    fn dates(&self, draft: &Draft<'_>) -> Result<Option<DateOrder>> {
        let votes = &draft.evidence.dates;
        let chosen = self.settings.dates.or(votes.winner()).or_else(|| self.overall().dates);
        match votes.doubt() {
            _ if draft.parser() != Parser::Moment => Ok(None),
            Some(example) if chosen.is_none() => Err(draft
                .at(example, "may have its day or its month first, and no other value shows which")
                .with_help("give the order, with --csv dates=dmy, --csv dates=mdy or --csv dates=ymd")),
            _ => Ok(chosen),
        }
    }

    pub fn cells(&self, draft: &Draft<'_>, notes: &mut Vec<String>) -> Result<Cells> {
        let (name, parser, settings) = (&draft.name, draft.parser(), self.settings);
        let (decimal, dates) = (self.decimal(draft)?, self.dates(draft)?);
        let doubtful = self.doubtful_words(draft, notes)?;
        notes.extend(draft.oddities(self.is_padded));
        let is_required = draft.typed_partner().is_some_and(|partner| !partner.nullable);
        let usual = if self.is_dump || is_required { Vec::new() } else { vec![String::new()] };
        let has_nulls = settings.nulls.as_ref().is_none_or(|words| !words.is_empty());
        let mut nulls = settings.nulls.clone().unwrap_or(usual);
        let is_typed = draft.kind != Type::TEXT && !parser.is_free();
        // An empty field cannot be a number or a date, but another dump may hold it as text.
        let has_no_empty_value = is_typed && (draft.typed_partner().is_some() || !self.is_dump);
        nulls.extend((has_nulls && has_no_empty_value && !nulls.contains(&String::new())).then(String::new));
        let declared = draft.typed_partner().map_or("", |partner| &partner.declared);
        let bits = declared.strip_prefix("bit(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        let may_be_raw = self.is_dump || self.has_tabs;
        if settings.nulls.is_none()
            && is_required
            && parser.is_free()
            && draft.evidence.has_empty
            && !self.is_dump
        {
            notes.push(format!("an empty field is empty text in `{name}`, which cannot be NULL"));
        }
        let is_marked = draft.evidence.has_comma
            || decimal == Some(Decimal::Comma)
            || draft.evidence.decimal.doubt().is_some();
        notes.extend(
            decimal.filter(|_| is_marked).map(|mark| format!("`{name}` has a decimal {}", mark.word())),
        );
        notes.extend(dates.map(|order| format!("`{name}` has its dates {}", order.words())));
        if draft.typed_partner().is_none() && draft.own_kind.is_none() && draft.kind != Type::TEXT {
            notes.push(format!("`{name}` is read by value, and not as text"));
        }
        Ok(Cells {
            parser,
            nulls,
            has_nulls,
            is_typed,
            is_padded: self.is_padded,
            has_zeros: declared.ends_with("zerofill") || declared.starts_with("year"),
            may_be_raw,
            raw_bits: bits.filter(|&bits| bits == 1 || may_be_raw || settings.hex == Some(false)),
            doubtful,
            decimal,
            assumes_decimal: self.shown_decimal(draft).is_none(),
            dates,
            years: settings.years,
            hex: settings.hex,
            is_base64: settings.is_base64,
        })
    }
}
