//! Whether row-level security may hide rows, and whether a view or a query may read tables of which that, or
//! masking, cannot be known.

use rowproof_model::{Result, TableName};
use rowproof_sql::{Syntax, tokens};

use super::session::Session;

impl Session {
    pub fn has_row_security(&self, name: &TableName) -> Result<bool> {
        let about = |sql: &&str| self.dialect().about(sql, &name.schema, &name.name);
        self.may_have_row(&Vec::from_iter(self.profile.row_security.iter().map(about)))
    }

    /// For a view or a query, which may draw on any table.
    pub fn has_any_row_security(&self) -> Result<bool> {
        Ok(self.may_have_row(self.profile.any_row_security)? || self.has_unseen_tables()?)
    }

    pub fn has_unseen_tables(&self) -> Result<bool> {
        self.may_have_row(self.profile.unseen_tables)
    }

    /// Whether a user's `sql` may itself name a table of another database, on an engine that has masks.
    pub fn may_name_unseen_table(&self, sql: &str) -> bool {
        self.profile.masks.is_some() && may_name_another_database(sql)
    }

    /// The first of `queries` that the server accepts decides. If it refuses them all, the row may be there.
    fn may_have_row(&self, queries: &[impl AsRef<str>]) -> Result<bool> {
        Ok(self.first_accepted(queries)?.map_or(!queries.is_empty(), |rows| !rows.is_empty()))
    }
}

/// By a name of three parts, a database link, or a function that opens another server.
fn may_name_another_database(sql: &str) -> bool {
    const OPENERS: [&str; 3] = ["openquery", "openrowset", "opendatasource"];
    let sql = sql.to_lowercase();
    let is_bare = |token: &&str| !token.starts_with(['\'', '"', '[']);
    let bare: String = tokens(&sql, Syntax::Sqlite).into_iter().filter(is_bare).collect();
    let mut words = bare.split(|letter: char| !letter.is_alphanumeric() && !"._@$#".contains(letter));
    words.any(|word| word.matches('.').count() > 1 || word.contains('@') || OPENERS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::may_name_another_database;

    #[test]
    fn another_database_is_noticed_in_each_spelling() {
        for from in ["db.dbo.t", "db..t", "[a b].[c d].t", "\"a\".\"b\".\"c\"", "t@link", "OPENQUERY(s, 'q')"]
        {
            assert!(may_name_another_database(&format!("SELECT * FROM {from}")), "{from}");
        }
        assert!(!may_name_another_database("SELECT t.a+t.b, 1.5, [a.b.c] FROM s.t WHERE m = 'x@a.b.c'"));
    }
}
