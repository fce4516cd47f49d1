//! Telling whether a place in the user's SQL is outside all quotes and comments, whichever engine reads it.

/// `sql` with a `'` in place of each quotation and comment. `None` if it ends inside one, or may.
pub fn outside_quotes(mut sql: &str) -> Option<String> {
    let mut outside = String::new();
    while let Some(first) = sql.chars().next() {
        let tag = sql
            .strip_prefix('$')
            .map(|rest| rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'));
        let (opening, closing) = match (first, tag.and_then(|rest| rest.strip_prefix('$'))) {
            ('\'' | '"' | '`', _) => (1, &sql[..1]),
            (_, Some(rest)) => (sql.len() - rest.len(), &sql[..sql.len() - rest.len()]),
            _ if sql.starts_with("--") => (2, "\n"),
            _ if sql.starts_with("/*") => (2, "*/"),
            _ => (first.len_utf8(), ""),
        };
        match sql[opening..].split_once(closing) {
            Some((inside, rest)) if !inside.ends_with('\\') && !is_disputed(sql) => sql = rest,
            _ => return None,
        }
        outside.push(if closing.is_empty() { first } else { '\'' });
    }
    Some(outside)
}

/// Whether `sql` starts with what only some engines take for a comment or a quote, and what follows it would
/// then be quoted for some and not for others.
fn is_disputed(sql: &str) -> bool {
    let (opening, closing) = match sql.as_bytes() {
        [b'/', b'*', ..] => return sql[2..].split("*/").next().is_some_and(|inside| inside.contains("/*")),
        [b'-', b'-', next, ..] if !next.is_ascii_whitespace() => (2, '\n'),
        [b'#', ..] => (1, '\n'),
        [b'[', ..] => (1, ']'),
        _ => return false,
    };
    sql[opening..].split_once(closing).is_some_and(|(inside, _)| {
        inside.contains("/*")
            || ['\'', '"', '`'].into_iter().any(|mark| inside.matches(mark).count() % 2 == 1)
    })
}
