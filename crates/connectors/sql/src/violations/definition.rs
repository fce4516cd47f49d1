//! Reading constraints out of a CREATE TABLE statement, where the catalog has them in no other form.

use rowproof_model::{Table, Violation};

use super::violation;

/// The name that a token stands for.
pub(super) fn unquoted(token: &str) -> String {
    let within = |open: &str, close: &str| {
        Some(token.strip_prefix(open)?.strip_suffix(close)?.replace(&close.repeat(2), close))
    };
    within("\"", "\"").or_else(|| within("`", "`")).or_else(|| within("[", "]")).unwrap_or(token.to_owned())
}

pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// What is within the brackets that `tokens` begin with, and what follows them.
pub(super) fn bracketed<'a, 't>(tokens: &'a [&'t str]) -> Option<(&'a [&'t str], &'a [&'t str])> {
    let start = tokens.iter().position(|token| !token.trim().is_empty()).filter(|&at| tokens[at] == "(")?;
    let mut depth = 0;
    let closes = |&at: &usize| {
        depth += i64::from(tokens[at] == "(") - i64::from(tokens[at] == ")");
        depth == 0
    };
    let end = (start..tokens.len()).find(closes)?;
    Some((&tokens[start + 1..end], &tokens[end + 1..]))
}

/// One for each CHECK. `spell` gives a token as a query has to have it.
pub(super) fn checks(table: &Table, tokens: &[&str], spell: impl Fn(&str) -> String) -> Vec<Violation> {
    let starts = (0..tokens.len()).filter(|&at| tokens[at].eq_ignore_ascii_case("check"));
    let check = |(condition, _): (&[&str], _)| {
        let sql: String = condition.iter().map(|token| spell(token)).collect();
        let shown = Vec::from_iter(sql.split_whitespace()).join(" ");
        let reads = |name: &str| condition.iter().any(|token| is_same_name(&unquoted(token), name));
        violation(table, format!("CHECK ({shown})"), format!("NOT ({sql})"), reads)
    };
    starts.filter_map(|at| bracketed(&tokens[at + 1..])).map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Syntax, tokens};

    fn filters(sql: &str, syntax: Syntax) -> Vec<String> {
        let found = checks(&Table::default(), &tokens(sql, syntax), str::to_owned);
        found.into_iter().map(|violation| violation.rows).collect()
    }

    #[test]
    fn quotes_and_comments_hide_no_check_and_make_none() {
        let sqlite = "t ([check (] DEFAULT 'check (\\' check/* ) */(f(a) <> ')''' -- )\n), \"check\" (b))";
        assert_eq!(filters(sqlite, Syntax::BRACKETED), ["NOT (f(a) <> ')'''  )"]);
        let mysql = "t (`check (` int COMMENT '\\' check (', CHECK (`a\\` --1 <> '\\')'), CHECK (é";
        assert_eq!(filters(mysql, Syntax::MYSQL), ["NOT (`a\\` --1 <> '\\')')"]);
    }
}
