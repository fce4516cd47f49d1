//! What in a column may not be what it seems: words for NULL among text, and values of another kind.

use rowproof_model::{Result, Type};

use super::cells::{MARKERS, Parser, null_or_text};
use super::columns::{Draft, Survey, style_of};
use super::evidence::Family;

impl Survey<'_> {
    /// The words that may as well be NULL in this column. One among the first rows is refused at once.
    pub fn doubtful_words(&self, draft: &Draft<'_>, notes: &mut Vec<String>) -> Result<Vec<&'static str>> {
        if draft.is_ignored || self.settings.nulls.is_some() {
            return Ok(Vec::new());
        }
        let (other, shows_nulls) = (draft.partner.and_then(style_of), self.overall().shows_nulls);
        let is_nullable = draft.typed_partner().is_some_and(|partner| partner.nullable);
        let faces_dump = other.as_ref().is_some_and(|style| style.is_dump) && self.has_tabs;
        let may_be_dump = ((is_nullable && self.may_be_dump) || faces_dump) && !self.is_dump;
        let uses = |markers: &[String], word: &str| markers.iter().any(|marker| marker == word);
        let is_doubtful = |word: &&str| match &other {
            _ if word.is_empty() => draft.parser().is_free() && may_be_dump && !shows_nulls,
            _ if draft.kind != Type::TEXT && !draft.parser().is_free() => {
                (draft.parser(), *word) != (Parser::Json, "null")
            }
            // As text, a word that both files use is equal to itself whatever it means.
            Some(other) => {
                uses(&draft.style.markers, word) && !other.markers.is_empty() && !uses(&other.markers, word)
            }
            None => is_nullable && !shows_nulls,
        };
        let (name, doubtful) = (&draft.name, Vec::from_iter(MARKERS.into_iter().filter(is_doubtful)));
        for marker in &draft.evidence.markers {
            let word = marker.text.as_str();
            if doubtful.contains(&word) {
                return Err(null_or_text(word.as_bytes()).context(format!("line {}, `{name}`", marker.line)));
            }
            notes.push(format!("{word} is not NULL in `{name}`, unless --csv 'null={word}' is given"));
        }
        Ok(doubtful)
    }
}

impl Draft<'_> {
    /// Notes that explain differences to come. They give lines, since values may be secret.
    pub fn oddities(&self, is_padded: bool) -> Vec<String> {
        let (name, evidence) = (&self.name, &self.evidence);
        let family = match self.parser() {
            _ if self.is_ignored => return Vec::new(),
            Parser::Moment => Family::Moment,
            parser if parser.is_number() => Family::Number,
            _ => self.partner.and_then(style_of).map(|style| style.family).unwrap_or_default(),
        };
        let word =
            evidence.first_line(Family::Text).filter(|_| matches!(family, Family::Number | Family::Moment));
        let kind = if family == Family::Number { "plain number" } else { "date" };
        let serial = evidence.first_line(Family::Number).filter(|_| family == Family::Moment);
        let padded =
            evidence.padded.filter(|_| !is_padded && matches!(self.parser(), Parser::Text | Parser::Token));
        let notes = [
            word.map(|line| {
                format!("line {line} has no {kind} in `{name}`: rows of units or totals are read as rows")
            }),
            serial.map(|line| {
                format!("line {line} has a number in `{name}`: a spreadsheet's serial dates are not read")
            }),
            padded.map(|line| format!("spaces around `{name}`, as on line {line}, are part of its text")),
            (evidence.has_quoted_empty && !self.parser().is_free())
                .then(|| format!("\"\" is not NULL in `{name}`, unless --empty-is-null is given")),
        ];
        notes.into_iter().flatten().collect()
    }
}
