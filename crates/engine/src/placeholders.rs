//! `{table}` and `{table_name}` in the user's SQL, which stand for the table that it is applied to.
//!
//! Outside quotes and comments neither is valid in any engine's SQL. One that may be inside quotes is refused.
//! Taken as text, `origin = '{table_name}'` would select no rows on either side, and that would pass for agreement.

use std::ops::Range;

use rowproof_model::{Error, Result, Side, TableName};

use crate::Scope;
use crate::quoting::outside_quotes;

/// Becomes an identifier.
const TABLE: &str = "{table}";
/// Becomes a text value.
const TABLE_NAME: &str = "{table_name}";

/// The place of each placeholder that is not in a comment, and whether it is surely outside all quotes.
fn find(sql: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    sql.match_indices('{').filter_map(|(at, _)| {
        let word = [TABLE, TABLE_NAME].into_iter().find(|word| sql[at..].starts_with(word))?;
        let is_bare = match outside_quotes(&sql[..at]) {
            // Some engines quote names in square brackets, and one has strings like q'(it's)'.
            Some(bare) => bare.rfind('[') <= bare.rfind(']') && !bare.to_lowercase().contains("q'"),
            None if ends_in_comment(&sql[..at]) => return None,
            None => false,
        };
        Some((at..at + word.len(), is_bare))
    })
}

fn ends_in_comment(sql: &str) -> bool {
    // The line break ends one kind of comment, and what follows it the other.
    outside_quotes(&format!("{sql}\n*/")).is_some()
}

/// Whether `sql` is written for more than one table.
pub(crate) fn names_table(sql: &str) -> bool {
    find(sql).next().is_some()
}

/// `sql` for `table`, in an engine whose `Server::name_quote` is `quote`.
pub(crate) fn fill(sql: &str, table: &TableName, quote: Option<char>) -> Result<String> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let quote = quote.unwrap_or('"');
    let (mut filled, mut done) = (String::new(), 0);
    for (place, is_bare) in find(sql) {
        let word = &sql[place.clone()];
        if !is_bare {
            return Err(Error::new(format!("{word} may be inside quotes or square brackets")).with_help(
                "leave out the quotes, since it brings its own; for those very letters, join '{' to the rest",
            ));
        }
        // The letters that touch `{table}` are part of the name. Left outside its quotes, they would be an alias.
        let (before, after) = match word {
            TABLE => (
                sql[..place.start].trim_end_matches(is_letter),
                sql[place.end..].trim_start_matches(is_letter),
            ),
            _ => (&sql[..place.start], &sql[place.end..]),
        };
        let would_join = |c: char| is_letter(c) || "'\"`${}".contains(c);
        if before.ends_with(would_join) || after.starts_with(would_join) {
            return Err(Error::new(format!("{word} touches the text beside it"))
                .with_help("put a space or an operator between them; it brings its own quotes"));
        }
        let end = sql.len() - after.len();
        let name = format!("{}{}{}", &sql[before.len()..place.start], table.name, &sql[place.end..end]);
        // As in `archive.{table}` and `{table}.id`.
        let has_dot = before.trim_end().ends_with('.') || after.trim_start().starts_with('.');
        filled.push_str(&sql[done..before.len()]);
        if word == TABLE && !has_dot && !table.schema.is_empty() {
            filled.push_str(&enclosed(&table.schema, quote)?);
            filled.push('.');
        }
        filled.push_str(&enclosed(&name, if word == TABLE { quote } else { '\'' })?);
        done = end;
    }
    Ok(filled + &sql[done..])
}

/// What a backslash means depends on the engine and its settings, and a line break would end a comment.
fn enclosed(name: &str, mark: char) -> Result<String> {
    if name.contains(|c: char| c == '\\' || c.is_control()) {
        return Err(Error::new(format!(
            "{TABLE} and {TABLE_NAME} cannot stand for a name with a backslash or a control character"
        ))
        .with_help("leave this table out, and compare it with SQL that spells its name"));
    }
    Ok(format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}"))))
}

impl Scope {
    /// Puts `table` into all the SQL that `side` runs.
    pub(crate) fn name_table(&mut self, side: Side, table: &TableName, quote: Option<char>) -> Result<()> {
        self.sql_of(side).try_for_each(|sql| fill(sql, table, quote).map(|filled| *sql = filled))
    }

    fn sql_of(&mut self, side: Side) -> impl Iterator<Item = &mut String> {
        let Scope { filters, expressions, write_expressions, insert_expressions, queries, .. } = self;
        let written =
            write_expressions.iter_mut().chain(insert_expressions).filter(move |_| side == Side::Source);
        let of_columns = expressions[side].iter_mut().chain(written).map(|(_, sql)| sql);
        of_columns.chain(&mut filters[side]).chain(&mut queries[side])
    }
}

#[cfg(test)]
mod tests {
    use rowproof_testkit::fuzz;

    use super::*;

    fn filled(sql: &str, name: &str) -> Result<String> {
        fill(sql, &TableName { schema: "s".to_owned(), name: name.to_owned() }, Some('`'))
    }

    #[test]
    fn a_name_becomes_one_identifier_or_one_value() {
        for (sql, wanted) in [
            ("FROM {table} WHERE a={table_name}", "FROM `s`.`o'``k` WHERE a='o''`k'"),
            ("FROM old_{table}_2, archive.{table}", "FROM `s`.`old_o'``k_2`, archive.`o'``k`"),
            (
                "x[1] = {table}.id /* it's */ -- \"\n+{table_name}",
                "x[1] = `o'``k`.id /* it's */ -- \"\n+'o''`k'",
            ),
        ] {
            assert_eq!(filled(sql, "o'`k").unwrap(), wanted);
        }
        for sql in ["'a'{table_name}", "N{table_name}", "{table}_{table}", "{table}\"a\"", "${table}"] {
            assert!(filled(sql, "t").is_err(), "{sql}");
        }
        assert!(filled("{table_name}", r"a\").is_err() && filled("# {table}", "a\nb").is_err());
    }

    #[test]
    fn what_may_be_quoted_is_refused_and_a_comment_is_left() {
        let quoted =
            r#"'{table}' "{table}" `{table}` [{table}] $${table}$$ $a${table}$a$ '--{table}' '/*{table}'"#;
        for sql in quoted.split(' ').chain([r"'a\' {table}'", "q'(it's {table})'"]) {
            assert!(filled(sql, "t").is_err(), "{sql}");
        }
        for sql in ["/*{table}*/", "--{table}", "-- not '{table}'", "{tables} {d '2026-01-01'}"] {
            assert_eq!(filled(sql, "t").unwrap(), sql);
        }
    }

    #[test]
    fn fuzz_placeholders() {
        let samples =
            ["a = {table_name} AND b IN (SELECT id FROM é_{table}_x) -- c", "$a$'$a$ x.{table} /* \" */"];
        fuzz::text(3000, &samples, "{table} {table_name} ' \" ` [ ] $$ -- /* */ \\ # q'", |text| {
            // As a name, no text gets out of its quotes.
            if let Ok(sql) = filled("{table}, {table_name};", text) {
                let bare = outside_quotes(&sql).unwrap().replace('\'', "");
                assert_eq!(bare, "., ;");
            }
            let Ok(sql) = filled(text, "t") else { return false };
            assert!(names_table(text) || sql == text);
            true
        });
    }
}
