//! Differences in structure, as lines of text.

use rowproof_model::{Mismatch, Side, Sides};

use super::{DOUBTFUL, FAINT, styled, visible};

/// The most characters that are shown of a definition, and how many of them come before the first that differs.
const SHOWN: usize = 96;
const LEAD: usize = 32;

/// The width of the widest kind, and the gap after it.
const INDENT: &str = "           ";

/// The title under which reports list what belongs to no table.
pub const OTHER_OBJECTS: &str = "views, routines and sequences";

/// Each mismatch's heading, both sides' definitions, and the statement that would mend it.
pub(crate) fn render(mismatches: &[Mismatch]) -> String {
    mismatches.iter().map(one).collect()
}

/// `foreign key sale_customer_fk`.
pub(crate) fn title(mismatch: &Mismatch) -> String {
    format!("{} {}", mismatch.object.word().replace('_', " "), mismatch.name)
}

fn one(mismatch: &Mismatch) -> String {
    let reason = mismatch.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let kind = styled(DOUBTFUL, format!("{:7}", mismatch.kind));
    let mut text = format!("  {kind}  {}\n", visible(&(title(mismatch) + &reason)));
    let mut line = |label: &str, words: &str| {
        text += &format!("{INDENT}{}  {words}\n", styled(FAINT, format!("{label:7}")));
    };
    let excerpts = excerpts(&mismatch.definitions);
    for side in Side::BOTH {
        excerpts[side].iter().for_each(|excerpt| line(side.word(), excerpt));
    }
    match mismatch.statement.as_deref() {
        None => {}
        Some(statement) if can_be_pasted(statement) => {
            statement
                .lines()
                .enumerate()
                .for_each(|(at, sql)| line(if at == 0 { "to mend" } else { "" }, sql));
        }
        Some(_) => line("to mend", "the statement cannot be shown exactly here: --format jsonl has it"),
    }
    text
}

/// An escape, or an indent inside a string that spans lines, would change what the statement does.
pub(super) fn can_be_pasted(statement: &str) -> bool {
    statement.lines().all(|line| visible(line) == line)
        && statement.lines().rev().skip(1).all(ends_outside_quotes)
}

/// False also where that depends on the engine: after a backslash before a quote, or in a comment that has one.
fn ends_outside_quotes(line: &str) -> bool {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let mut open = None;
    for (at, c) in line.char_indices() {
        let rest = &line[at..];
        match open {
            Some(quote) if c == '\\' && rest[1..].starts_with(quote) => return false,
            Some(quote) if c == quote => open = None,
            None if QUOTES.contains(&c) => open = Some(c),
            None if (rest.starts_with("--") || rest.starts_with("/*")) && rest.contains(QUOTES) => {
                return false;
            }
            _ => {}
        }
    }
    open.is_none()
}

/// Each definition on one line. Two long ones are shown from just before the place where they part.
fn excerpts(definitions: &Sides<Option<String>>) -> Sides<Option<String>> {
    let flat = definitions.as_ref().map(|text| text.as_deref().map(on_one_line));
    let from = match &flat {
        Sides { source: Some(source), target: Some(target) } if source != target => {
            let shared = source.chars().zip(target.chars()).take_while(|(one, other)| one == other).count();
            if shared + LEAD > SHOWN { shared - LEAD } else { 0 }
        }
        _ => 0,
    };
    flat.map(|text| {
        let text = text?;
        let mut rest = text.chars().skip(from);
        let part: String = rest.by_ref().take(SHOWN).collect();
        let (before, after) = (if from > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" });
        Some(format!("{before}{}{after}", visible(&part)))
    })
}

/// A line end inside a string is part of its value, and stays.
fn on_one_line(text: &str) -> String {
    let mut flat = String::new();
    let mut is_in_string = false;
    for line in text.split_inclusive('\n') {
        flat += if is_in_string { line } else { line.trim_start() };
        is_in_string ^= !line.matches('\'').count().is_multiple_of(2);
        if !is_in_string && !flat.is_empty() {
            flat.truncate(flat.trim_end().len());
            flat.push(' ');
        }
    }
    flat.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use rowproof_model::Kind;
    use rowproof_model::structure::Object;

    use super::*;

    fn shown(definitions: Sides<&str>, statement: &str) -> String {
        let mismatch = Mismatch {
            object: Object::View,
            kind: Kind::Changed,
            name: "v".to_owned(),
            definitions: definitions.map(|text| Some(text.to_owned())),
            reason: None,
            statement: Some(statement.to_owned()),
        };
        anstream::adapter::strip_str(&render(&[mismatch])).to_string()
    }

    #[test]
    fn long_definitions_are_shown_where_they_part() {
        let texts =
            Sides { source: "> 1", target: "> 2" }.map(|end| format!("{} x\n  {end}", "a,".repeat(200)));
        let text = shown(texts.as_ref().map(String::as_str), "A;\nB;");
        assert!(text.contains("a, x > 1\n") && text.contains("a, x > 2\n"), "{text}");
        assert!(text.ends_with("to mend  A;\n                    B;\n"), "{text}");
    }

    #[test]
    fn a_line_end_in_a_string_is_shown() {
        let text = shown(Sides { source: "x =\n  'a\n b'", target: "x = 'a b'" }, "A;");
        assert!(text.contains("x = 'a\\n b'\n") && text.contains("x = 'a b'\n"), "{text}");
    }

    #[test]
    fn a_statement_is_never_shown_altered() {
        for statement in ["SET x = 'a\nb';", "SET x = 'a\tb';"] {
            let text = shown(Sides { source: "a", target: "b" }, statement);
            assert!(!text.contains("SET") && text.contains("--format jsonl"), "{text}");
        }
    }
}
