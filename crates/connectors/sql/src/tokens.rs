//! Splitting SQL into tokens, so that nothing in a string, a quoted name or a comment is taken for syntax.

#[derive(Clone, Copy)]
pub struct Syntax {
    /// Whether a backslash escapes within a string.
    pub has_escapes: bool,
    /// Whether `--` begins a comment, and whether a name may stand in square brackets.
    pub has_line_comments: bool,
    pub has_brackets: bool,
}

impl Syntax {
    /// As the server and rowproof write it, which is without comments by `--`.
    pub const MYSQL: Syntax = Syntax { has_escapes: true, has_line_comments: false, has_brackets: false };
    /// SQLite's, and SQL Server's.
    pub const BRACKETED: Syntax = Syntax { has_escapes: false, has_line_comments: true, has_brackets: true };
}

/// Words, quoted strings and names, and single other characters. A comment becomes a space.
pub fn tokens(mut sql: &str, syntax: Syntax) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || "_$".contains(c) || !c.is_ascii();
    let mut all = Vec::new();
    while let Some(first) = sql.chars().next() {
        let through =
            |end: &str, from: usize| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
        let (length, is_comment) = match first {
            '/' if sql.starts_with("/*") => (through("*/", 2), true),
            '-' if sql.starts_with("--") && syntax.has_line_comments => (through("\n", 2), true),
            '[' if syntax.has_brackets => (through("]", 1), false),
            '\'' | '"' | '`' => (quoted_length(sql, first, first == '\'' && syntax.has_escapes), false),
            _ if is_letter(first) => (sql.find(|c| !is_letter(c)).unwrap_or(sql.len()), false),
            _ => (first.len_utf8(), false),
        };
        let (token, rest) = sql.split_at(length);
        all.push(if is_comment { " " } else { token });
        sql = rest;
    }
    all
}

fn quoted_length(sql: &str, mark: char, has_escapes: bool) -> usize {
    let mut rest = sql.char_indices().skip(1).peekable();
    while let Some((at, c)) = rest.next() {
        if c == '\\' && has_escapes {
            rest.next();
        } else if c == mark && rest.next_if(|&(_, next)| next == mark).is_none() {
            return at + 1;
        }
    }
    sql.len()
}
