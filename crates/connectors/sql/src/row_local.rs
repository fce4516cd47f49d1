//! Whether what is compared can change only when a row is written, so that a change log shows it.

use rowproof_model::{Lack, Table, TableKind, Watched};

use crate::tokens::{Syntax, is_name, is_number, is_same_name, unquoted, words};

/// Keywords, and the names of types and of parts of a date.
const PLAIN_WORDS: &str = "and or not xor is isnull notnull null true false unknown in between symmetric like ilike \
    similar to escape regexp rlike distinct from for case when then else end as any all some array row div mod \
    both leading trailing at zone with without interval date time timestamp timestamptz datetime text char \
    character varying varchar binary bytea signed unsigned int integer smallint bigint int2 int4 int8 numeric \
    decimal money real float float4 float8 double precision bool boolean uuid json jsonb year quarter month week \
    day hour minute second microsecond epoch dow doy";

/// Built-in functions whose result depends on their arguments alone.
const PLAIN_FUNCTIONS: &str = "abs ascii btrim cardinality cast ceil ceiling char_length character_length chr \
    coalesce concat concat_ws convert crc32 date_format date_part date_trunc datediff decode encode extract floor \
    greatest hex if ifnull initcap instr json_extract json_unquote lcase least left length locate lower lpad ltrim \
    md5 nullif octet_length position power regexp_replace repeat replace reverse right round rpad rtrim sha1 sha2 \
    sha256 sign split_part sqrt starts_with strpos substr substring substring_index to_char translate trim trunc \
    truncate ucase unhex upper";

const PLAIN_SYMBOLS: &str = "( ) [ ] , :: = <> != < <= > >= <=> + - * / % ^ & | << >> || && ! ~ ~* !~ !~* -> ->> \
    #> #>> @> <@ ?";

/// Without quotes these start a query, or read the clock or the session, even if a column has the same name.
const RESERVED: &str = "select table user session_user system_user current_user current_role current_schema \
    current_catalog current_date current_time current_timestamp localtime localtimestamp utc_date utc_time \
    utc_timestamp";

/// PostgreSQL reads the clock for a date or time that holds one of these.
const MOVING_DATES: &str = "now today tomorrow yesterday";

/// Why the rows of `watched` can change without a write to its table, on any engine.
pub fn unlogged_reads(watched: &Watched, syntax: Syntax) -> Option<Lack> {
    let table = &watched.table;
    let can_drift = |sql: &str| !is_row_local(sql, table, syntax);
    let mut columns = watched.columns.iter().filter_map(|&at| table.columns.get(at));
    let problem = if table.query.is_some() {
        "it is a query, and the log names only tables".to_owned()
    } else if table.kind == TableKind::View {
        "it is not an ordinary table, and the log names only those".to_owned()
    } else if table.row_security {
        "row-level security can change which rows this user sees without a write".to_owned()
    } else if watched.filter.as_deref().is_some_and(can_drift) {
        "its filter may depend on more than the row, such as the time or another table".to_owned()
    } else {
        let column = columns.find(|column| column.expression.as_deref().is_some_and(can_drift))?;
        format!("the expression for `{}` may depend on more than the row", column.name)
    };
    Some(Lack { problem, statement: None, then: None })
}

/// Whether the expression `sql` plainly depends on nothing but one row of `table`. Any word that is not known to be
/// harmless makes it false.
pub fn is_row_local(sql: &str, table: &Table, syntax: Syntax) -> bool {
    let tokens = words(sql, syntax);
    let token = |at: usize| tokens.get(at).copied().unwrap_or_default();
    (0..tokens.len()).all(|at| is_plain([token(at.wrapping_sub(1)), token(at), token(at + 1)], table, syntax))
}

fn is_plain([before, token, after]: [&str; 3], table: &Table, syntax: Syntax) -> bool {
    if is_string(token, syntax) {
        let mut words = token.split(|c: char| !c.is_ascii_alphabetic());
        return syntax != Syntax::Postgres || !words.any(|word| is_among(word, MOVING_DATES));
    }
    if !is_name(token) {
        return is_number(token) || token == "." || is_among(token, PLAIN_SYMBOLS);
    }
    let name = unquoted(token);
    let is_column = || table.columns.iter().any(|column| is_same_name(&column.name, &name));
    match (before, after) {
        _ if is_among(token, RESERVED) => false,
        (".", "(") => false,
        (_, ".") => is_same_name(&name, &table.name.name) || is_same_name(&name, &table.name.schema),
        (".", _) => is_column(),
        (_, "(") => is_among(token, PLAIN_WORDS) || is_among(token, PLAIN_FUNCTIONS),
        _ if is_among(token, "collate using") || is_among(before, "collate using") => true,
        // A prefix such as x'00' or _utf8mb4'a'.
        _ if is_string(after, syntax) && (is_among(token, "b n x") || token.starts_with('_')) => true,
        _ => is_among(token, PLAIN_WORDS) || before != "::" && is_column(),
    }
}

fn is_string(token: &str, syntax: Syntax) -> bool {
    match syntax {
        Syntax::Postgres => ["'", "E'", "e'", "$"].iter().any(|start| token.starts_with(start)),
        Syntax::MySql => token.starts_with(['\'', '"']),
        Syntax::Sqlite => token.starts_with('\''),
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Column, TableName};

    use super::*;

    #[test]
    fn only_what_plainly_depends_on_the_row_passes() {
        let column = |name: &str| Column { name: name.into(), ..Column::default() };
        let table = Table {
            name: TableName { schema: "s".into(), name: "t".into() },
            columns: ["id", "made", "A b", "user", "now"].map(column).into(),
            ..Table::default()
        };
        for (syntax, sql, expected) in [
            (Syntax::Postgres, "id % 2 = 0 AND made >= '2024-01-01'::date -- now()", true),
            (Syntax::Postgres, "(\"A b\" = E'\\\\x00'::bytea) IS NOT TRUE", true),
            (Syntax::Postgres, "lower(t.\"user\") COLLATE \"C\" IN ('known', 'b') OR now > -1.5e3", true),
            (Syntax::Postgres, "made > now() - interval '1 day'", false),
            (Syntax::Postgres, "made > 'Yesterday 12:00'", false),
            (Syntax::Postgres, "made > $$today$$", false),
            (Syntax::Postgres, "made < current_date", false),
            (Syntax::Postgres, "user = 'a'", false),
            (Syntax::Postgres, "id IN (SELECT id FROM t)", false),
            (Syntax::Postgres, "id IN (TABLE t)", false),
            (Syntax::Postgres, "s.lower(id) = 1", false),
            (Syntax::Postgres, "t.is_recent", false),
            (Syntax::Postgres, "id::regclass::text = 'a'", false),
            (Syntax::Postgres, "id <-> 1", false),
            (Syntax::MySql, "CONVERT(`A b` USING utf8mb4) <=> _utf8mb4'now' OR id = x'00'", true),
            (Syntax::MySql, "id > @id", false),
            (Syntax::MySql, "made > UNIX_TIMESTAMP()", false),
            (Syntax::MySql, "id = 1 /*! AND RAND() < 0.5 */", false),
        ] {
            assert_eq!(is_row_local(sql, &table, syntax), expected, "{sql}");
        }
    }
}
