//! Reading constraints out of a CREATE TABLE statement, where the catalog has them in no other form.

use rowproof_model::{Table, Violation};

use super::violation;
use crate::tokens::{bracketed, is_same_name, unquoted};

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
    use crate::tokens::{Syntax, tokens};

    fn filters(sql: &str, syntax: Syntax) -> Vec<String> {
        let found = checks(&Table::default(), &tokens(sql, syntax), str::to_owned);
        found.into_iter().map(|violation| violation.rows).collect()
    }

    #[test]
    fn quotes_and_comments_hide_no_check_and_make_none() {
        let sqlite = "t ([check (] DEFAULT 'check (\\' check/* ) */(f(a) <> ')''' -- )\n), \"check\" (b))";
        assert_eq!(filters(sqlite, Syntax::Sqlite), ["NOT (f(a) <> ')'''  )"]);
        let mysql = "t (`check (` int COMMENT '\\' check (', CHECK (`a\\` --1 <> '\\')'), CHECK (é";
        assert_eq!(filters(mysql, Syntax::MySql), ["NOT (`a\\` --1 <> '\\')')"]);
    }
}
