//! SQL that no report or store may hold: any that logs in to another server, and under `--redact` all, since it may
//! quote a row's values.

use rowproof_model::Sides;

use super::{Request, Scope, SoftDelete};

/// Stands for what is kept out.
pub const HIDDEN: &str = "#";

/// `sql`, as a report may give it.
pub fn shown_sql(sql: &str, redact: bool) -> &str {
    if redact || logs_in(sql) { HIDDEN } else { sql }
}

/// Whether it has a URL or a connection string with a password. A column that is called `password` is neither.
fn logs_in(sql: &str) -> bool {
    let text = sql.to_lowercase();
    let in_url = text.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
    });
    let text = text.replace(char::is_whitespace, "");
    // Quotes can mislead, as in a comment or in `$$…$$`, so the other keys of a connection string count too.
    let names_server =
        ["host=", "hostaddr=", "dbname=", "server=", "dsn="].iter().any(|key| text.contains(key));
    let is_setting = |(at, _): (usize, &str)| names_server || text[..at].matches('\'').count() % 2 == 1;
    let keys = ["password=", "passwd=", "pwd=", "client_secret=", "scram_client_key=", "scram_server_key="];
    in_url || keys.iter().any(|key| text.match_indices(key).any(is_setting))
}

impl Request {
    /// The request as it may be stored.
    pub fn without_secrets(&self) -> Request {
        let (mut request, redact) = (self.clone(), self.strategy.redact);
        for scope in request.scopes() {
            scope.sql().for_each(|sql| *sql = shown_sql(sql, redact).to_owned());
            let Sides { source, target } = &mut scope.soft_deletes;
            for marks in source.iter_mut().chain(target).filter(|_| redact) {
                marks.live.iter_mut().chain(&mut marks.deleted).for_each(|mark| *mark = HIDDEN.to_owned());
            }
        }
        request
    }

    /// Whether `without_secrets` takes anything out.
    pub fn has_secrets(&self) -> bool {
        let mut kept = self.without_secrets();
        let has_marks = |marks: &Option<SoftDelete>| marks.as_ref().is_some_and(|it| it.live.is_some());
        kept.has_lost_sql()
            || (self.strategy.redact && kept.scopes().any(|it| it.soft_deletes.any(has_marks)))
    }

    /// Whether some of its SQL logs in to another server.
    pub fn has_login(&self) -> bool {
        self.clone().scopes().any(|scope| scope.sql().any(|sql| logs_in(sql)))
    }

    /// Whether `without_secrets` took SQL out of this one, which then cannot be run.
    pub fn has_lost_sql(&self) -> bool {
        self.clone().scopes().any(|scope| scope.sql().any(|sql| *sql == HIDDEN))
    }

    fn scopes(&mut self) -> impl Iterator<Item = &mut Scope> {
        [&mut self.scope].into_iter().chain(self.per_table.iter_mut().map(|table| &mut table.scope))
    }
}

impl Scope {
    fn sql(&mut self) -> impl Iterator<Item = &mut String> {
        let Scope { filters, expressions, write_expressions, insert_expressions, queries, .. } = self;
        let of_columns =
            [&mut expressions.source, &mut expressions.target, write_expressions, insert_expressions];
        (of_columns.into_iter().flatten().map(|(_, sql)| sql))
            .chain(&mut filters.source)
            .chain(&mut filters.target)
            .chain(&mut queries.source)
            .chain(&mut queries.target)
    }
}

#[cfg(test)]
mod tests {
    use super::logs_in;

    #[test]
    fn a_login_is_told_from_a_url_or_a_column_of_passwords() {
        for sql in
            ["f('a://me:pw@db/x')", "f('user=me password = pw')", "f($$host=db Password=pw$$)", "'PWD=pw'"]
        {
            assert!(logs_in(sql), "{sql}");
        }
        for sql in
            ["url LIKE 'https://%'", "a = 'x' AND password = ''", "u = 'http://a:80/b@c'", "v = 'pass:a@b'"]
        {
            assert!(!logs_in(sql), "{sql}");
        }
    }
}
