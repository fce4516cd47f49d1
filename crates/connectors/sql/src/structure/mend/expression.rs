//! From an expression's terms to the target's SQL.

use rowproof_model::structure::{Column, Expression, Term, Values};

use super::{Statement, Target};

impl Statement<'_> {
    /// `stored_in` is the column whose default it is. An engine's own text is used only as a last resort, since it may
    /// name the source's schema.
    pub(super) fn expression(&self, expression: &Expression, stored_in: Option<&Column>) -> Option<String> {
        // These read a time in whatever zone the session has, and take no offset.
        let terms = &expression.terms;
        let is_instant =
            |at: usize| matches!(terms[at], Term::Text(_)) && self.is_instant(&terms[..at], stored_in);
        if matches!(self.target, Target::MariaDb | Target::OldMySql) && (0..terms.len()).any(is_instant) {
            return None;
        }
        let own_text =
            || Some(expression.text.clone()).filter(|text| self.mend.is_same_dialect && !text.is_empty());
        self.spelled(terms, stored_in).or_else(own_text)
    }

    /// Whether a constant that follows `terms` is for a column of instants, and so is in UTC.
    fn is_instant(&self, terms: &[Term], stored_in: Option<&Column>) -> bool {
        let last = terms
            .iter()
            .rev()
            .find_map(|term| if let Term::Column(name) = term { self.column(name) } else { None });
        let column = last.or(stored_in).filter(|_| self.target != Target::Sqlite);
        column.is_some_and(|column| matches!(column.kind.values, Values::Timestamp { has_zone: true, .. }))
    }

    fn spelled(&self, terms: &[Term], stored_in: Option<&Column>) -> Option<String> {
        let target = self.target;
        // For each open bracket, what a comma within it is written as.
        let (mut sql, mut separators) = (String::new(), Vec::new());
        for (at, term) in terms.iter().enumerate() {
            let before = |back: usize| at.checked_sub(back).map(|at| &terms[at]);
            let follows = |word: &str| matches!(before(1), Some(Term::Word(last)) if last == word);
            let column = match before(2) {
                Some(Term::Column(name)) => self.column(name),
                _ => stored_in.filter(|_| terms.len() == 1),
            };
            let values = column.map(|column| &column.kind.values);
            let piece = match term {
                Term::Column(name) => target.quote(name),
                Term::Number(digits) if values == Some(&Values::Boolean) && target == Target::Postgres => {
                    if digits == "0" { "false" } else { "true" }.to_owned()
                }
                Term::Number(digits) => {
                    digits.chars().all(|c| c.is_ascii_digit() || "-.".contains(c)).then(|| digits.clone())?
                }
                Term::Text(text) if self.is_instant(&terms[..at], stored_in) && text.contains(':') => {
                    target.string(&format!("{text}+00:00"))?
                }
                Term::Text(text) => target.string(text)?,
                Term::Bytes(hex) if hex::decode(hex).is_err() => return None,
                Term::Bytes(hex) if target == Target::Postgres => format!("E'\\\\x{hex}'::bytea"),
                Term::Bytes(hex) => format!("x'{hex}'"),
                Term::Native(_) => return None,
                Term::Word(word) => match word.as_str() {
                    "(" => {
                        separators.push(if follows("CONCAT") && !target.is_mysql() { " ||" } else { "," });
                        word.clone()
                    }
                    ")" => separators.pop().map(|_| word.clone())?,
                    "," => (*separators.last()?).to_owned(),
                    _ => self.word(word, values)?,
                },
            };
            let is_call = piece == "(" && matches!(before(1), Some(Term::Word(last)) if is_function(last));
            let is_close =
                is_call || follows("(") || matches!(term, Term::Word(word) if word == ")" || word == ",");
            sql.extend((!is_close && !sql.is_empty()).then_some(' '));
            sql += &piece;
        }
        Some(sql.trim().to_owned()).filter(|sql| !sql.is_empty())
    }

    /// `values` are those of the column that it is for.
    fn word(&self, word: &str, values: Option<&Values>) -> Option<String> {
        let target = self.target;
        let digits = match values {
            Some(Values::Timestamp { digits, .. } | Values::Time { digits, .. }) => *digits,
            _ => 0,
        };
        Some(match word {
            Term::NOW | Term::TIME_OF_DAY if target.is_mysql() && digits > 0 => format!("{word}({digits})"),
            Term::NEW_UUID if target == Target::Postgres => "gen_random_uuid()".to_owned(),
            Term::NEW_UUID if target.is_mysql() => "UUID()".to_owned(),
            Term::NEW_UUID => return None,
            "CONCAT" if !target.is_mysql() => String::new(),
            "CHAR_LENGTH" if target == Target::Sqlite => "LENGTH".to_owned(),
            _ => word
                .chars()
                .all(|c| c.is_ascii_uppercase() || " _=<>+-*%".contains(c))
                .then(|| word.to_owned())?,
        })
    }
}

fn is_function(word: &str) -> bool {
    let keywords = ["AND", "OR", "NOT", "IN", "NOT IN", "LIKE", "NOT LIKE", "WHEN", "THEN", "ELSE"];
    word.starts_with(char::is_alphabetic) && !keywords.contains(&word)
}
