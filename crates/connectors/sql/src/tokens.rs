//! Cutting SQL into its words, without knowing its grammar.

/// The rules by which an engine quotes and comments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Strings may stand between dollar signs, comments nest, and any run of symbols is an operator.
    Postgres,
    /// A backslash escapes within a string, and double quotes make a string too.
    MySql,
    /// A name may stand in square brackets. It also serves for the engines that only ODBC reaches.
    Sqlite,
}

const OPERATORS: [&str; 12] = ["<=>", "->>", "<=", ">=", "<>", "!=", "==", "||", "<<", ">>", "->", "&&"];

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || "_$".contains(c) || !c.is_ascii()
}

/// Words, numbers, operators, quoted strings and names, and single other characters. A comment becomes a space,
/// unless MySQL would run it.
pub fn tokens(mut sql: &str, syntax: Syntax) -> Vec<&str> {
    let mut all = Vec::new();
    while let Some(first) = sql.chars().next() {
        let comment = comment_length(sql, syntax);
        let (token, rest) = sql.split_at(comment.unwrap_or_else(|| token_length(sql, first, syntax)));
        let is_run = syntax == Syntax::MySql && token.starts_with("/*!");
        all.push(if comment.is_some() && !is_run { " " } else { token });
        sql = rest;
    }
    all
}

/// The `tokens` that are not blank.
pub fn words(sql: &str, syntax: Syntax) -> Vec<&str> {
    Vec::from_iter(tokens(sql, syntax).into_iter().filter(|token| !token.trim().is_empty()))
}

/// The length of `sql` up to and including the first `end` after `from`, or all of it.
fn through(sql: &str, end: &str, from: usize) -> usize {
    sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len())
}

fn comment_length(sql: &str, syntax: Syntax) -> Option<usize> {
    let ends_with_line = match syntax {
        // There, `a --1` is a sum.
        Syntax::MySql => {
            sql.starts_with('#')
                || sql.strip_prefix("--").is_some_and(|rest| rest.starts_with(char::is_whitespace))
        }
        _ => sql.starts_with("--"),
    };
    if ends_with_line {
        return Some(through(sql, "\n", 1));
    }
    sql.starts_with("/*").then(|| {
        let (mut at, mut depth) = (2, 1);
        while depth > 0 && at < sql.len() {
            match &sql.as_bytes()[at..] {
                [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
                [b'/', b'*', ..] if syntax == Syntax::Postgres => (at, depth) = (at + 2, depth + 1),
                _ => at += 1,
            }
        }
        at
    })
}

fn token_length(sql: &str, first: char, syntax: Syntax) -> usize {
    let is_postgres = syntax == Syntax::Postgres;
    let letters = |from: usize| sql[from..].find(|c| !is_letter(c)).map_or(sql.len(), |at| from + at);
    match first {
        '[' if syntax == Syntax::Sqlite => through(sql, "]", 1),
        '\'' | '"' => quoted_length(sql, first, syntax == Syntax::MySql),
        '`' if !is_postgres => quoted_length(sql, first, false),
        'E' | 'e' if is_postgres && sql[1..].starts_with('\'') => 1 + quoted_length(&sql[1..], '\'', true),
        '$' if is_postgres => dollar_tag(sql).map_or_else(|| letters(0), |tag| through(sql, tag, tag.len())),
        _ if is_number(sql) => letters(number_length(sql)),
        _ if is_letter(first) => letters(0),
        ':' if sql.starts_with("::") || sql.starts_with(":=") => 2,
        _ if is_postgres => operator_length(sql).max(1),
        _ => OPERATORS.iter().find(|operator| sql.starts_with(**operator)).map_or(1, |it| it.len()),
    }
}

pub fn is_number(token: &str) -> bool {
    matches!(token.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
}

fn number_length(sql: &str) -> usize {
    let digits = sql.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(sql.len());
    let has_signed_exponent = matches!(sql.as_bytes()[digits..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    digits + if has_signed_exponent { 2 } else { 0 }
}

/// PostgreSQL's rule: a sign at the end belongs to what follows, unless the operator has an unusual symbol.
fn operator_length(sql: &str) -> usize {
    const LONGEST: usize = 63;
    let symbols = sql.bytes().take(LONGEST).take_while(|byte| b"+-*/<>=~!@#%^&|`?".contains(byte)).count();
    let run = &sql[..symbols];
    let run = &run[..["--", "/*"].iter().filter_map(|mark| run.find(mark)).min().unwrap_or(symbols)];
    if run.contains(|c| "~!@#%^&|`?".contains(c)) {
        run.len()
    } else {
        run.trim_end_matches(['+', '-']).len()
    }
}

/// The `$tag$` that `sql` begins with.
pub(crate) fn dollar_tag(sql: &str) -> Option<&str> {
    let name = sql.strip_prefix('$').filter(|name| !name.starts_with(|c: char| c.is_ascii_digit()))?;
    let end = name.find(|c| c == '$' || !is_letter(c))?;
    name[end..].starts_with('$').then(|| &sql[..end + 2])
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

/// The name that a token stands for.
pub fn unquoted(token: &str) -> String {
    let within = |open: &str, close: &str| {
        Some(token.strip_prefix(open)?.strip_suffix(close)?.replace(&close.repeat(2), close))
    };
    within("\"", "\"").or_else(|| within("`", "`")).or_else(|| within("[", "]")).unwrap_or(token.to_owned())
}

/// Whether a token is a keyword or a name, quoted or not.
pub fn is_name(token: &str) -> bool {
    let is_quoted = token.len() > 1 && token.starts_with(['"', '`', '[']);
    is_quoted || (token.chars().all(is_letter) && !token.is_empty() && !is_number(token))
}

/// The text of a token that is a string in single quotes.
pub fn string(token: &str, syntax: Syntax) -> Option<String> {
    let inside = token.strip_prefix('\'')?.strip_suffix('\'')?;
    if syntax != Syntax::MySql {
        return Some(inside.replace("''", "'"));
    }
    let (mut text, mut chars) = (String::new(), inside.chars());
    while let Some(c) = chars.next() {
        let next = if c == '\\' || c == '\'' { chars.next() } else { None };
        match next {
            Some('0') => text.push('\0'),
            Some('b') => text.push('\u{8}'),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some('Z') => text.push('\u{1a}'),
            Some(wildcard @ ('%' | '_')) => text.extend([c, wildcard]),
            _ => text.push(next.unwrap_or(c)),
        }
    }
    Some(text)
}

pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// What is within the brackets that `tokens` begin with, and what follows them.
pub(crate) fn bracketed<'a, 't>(tokens: &'a [&'t str]) -> Option<(&'a [&'t str], &'a [&'t str])> {
    let start = tokens.iter().position(|token| !token.trim().is_empty()).filter(|&at| tokens[at] == "(")?;
    let mut depth = 0;
    let closes = |&at: &usize| {
        depth += i64::from(tokens[at] == "(") - i64::from(tokens[at] == ")");
        depth == 0
    };
    let end = (start..tokens.len()).find(closes)?;
    Some((&tokens[start + 1..end], &tokens[end + 1..]))
}

/// The tokens that are neither blank nor within brackets, with their positions.
pub(crate) fn outermost<'t>(tokens: &[&'t str]) -> Vec<(usize, &'t str)> {
    let mut depth = 0;
    let is_outside = |(_, token): &(usize, &str)| {
        let before = depth;
        depth += i64::from(*token == "(") - i64::from(*token == ")");
        before.min(depth) == 0 && !token.trim().is_empty()
    };
    tokens.iter().copied().enumerate().filter(is_outside).collect()
}

/// The items of the list within the first brackets of a statement, and what follows those.
pub(crate) fn listed<'a, 't>(tokens: &'a [&'t str]) -> (Vec<&'a [&'t str]>, &'a [&'t str]) {
    let start = tokens.iter().position(|token| *token == "(").unwrap_or(tokens.len());
    let Some((list, rest)) = bracketed(&tokens[start..]) else { return (Vec::new(), &[]) };
    let commas = outermost(list).into_iter().filter(|(_, token)| *token == ",").map(|(at, _)| at);
    let (mut items, mut from) = (Vec::new(), 0);
    for end in commas.chain([list.len()]) {
        items.push(&list[from..end]);
        from = end + 1;
    }
    (items, rest)
}
