//! Comparing JSON documents, ignoring member order, spacing and the spelling of numbers and strings.

use rowproof_model::{Number, Value};
use serde_json::value::RawValue;

use super::json_tokens::{Token, Tokens};

pub(super) fn is_document(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// Bytes that are equal exactly for equal documents, or `None` if `text` is not one.
pub(super) fn canonical(text: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    Tokens::of(text)?.for_each(|token| write(&token, &mut out));
    Some(out)
}

/// One readable spelling of a document, with its members sorted. `None` if `text` is not one.
pub(crate) fn sorted_json(text: &[u8]) -> Option<String> {
    // `open` has each bracket that is open, and how many names and values it holds so far.
    let (mut out, mut open) = (String::with_capacity(text.len()), Vec::<(u8, usize)>::new());
    for token in Tokens::of(text)? {
        if matches!(token, Token::Bracket(b'}' | b']')) {
            open.pop();
        } else if let Some((bracket, count)) = open.last_mut() {
            out += match *count {
                0 => "",
                _ if *bracket == b'{' && *count % 2 == 1 => ": ",
                _ => ", ",
            };
            *count += 1;
        }
        match token {
            Token::Bracket(bracket) => {
                out.push(bracket.into());
                open.extend(matches!(bracket, b'{' | b'[').then_some((bracket, 0)));
            }
            Token::Text(text) => out += &serde_json::to_string(&text).ok()?,
            Token::Written(text) if text.contains('.') && !text.contains(['e', 'E', '"']) => {
                out += text.trim_end_matches('0').trim_end_matches('.')
            }
            Token::Written(text) => out += text,
        }
    }
    Some(out)
}

pub(super) fn equal(one: &[u8], other: &[u8]) -> bool {
    one == other || Tokens::of(one).zip(Tokens::of(other)).is_some_and(|(one, other)| all_equal(one, other))
}

fn all_equal(mut one: Tokens<'_>, mut other: Tokens<'_>) -> bool {
    let written = |token: &Token<'_>| {
        let mut out = Vec::new();
        write(token, &mut out);
        out
    };
    one.all(|token| other.next().is_some_and(|other| token == other || written(&token) == written(&other)))
        && other.next().is_none()
}

// Numbers are taken as raw text, because a parsed one would have passed through a float.
fn write(token: &Token<'_>, out: &mut Vec<u8>) {
    match token {
        Token::Bracket(bracket) => out.push(*bracket),
        Token::Text(text) => write_sized(b'"', text.as_bytes(), out),
        Token::Written(text) => match Number::parse(text.as_bytes(), &mut String::new()) {
            Some(number) => write_number(number, out),
            None => write_sized(b'=', text.as_bytes(), out),
        },
    }
}

/// Writes runs of zeros by their length, so that `1e99999` stays small.
fn write_number(number: Number<'_>, out: &mut Vec<u8>) {
    let plain = number.to_string();
    write_sized(b'#', plain.trim_matches(['-', '0', '.']).as_bytes(), out);
    out.extend(plain.bytes().take(1));
    out.extend([plain.len(), number.scale()].iter().flat_map(|count| (*count as u32).to_le_bytes()));
}

fn write_sized(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// The document that holds `value`, if there is one.
pub(super) fn from_value(value: Value<'_>) -> Option<String> {
    let text = match value {
        Value::Null => "null".to_owned(),
        Value::Bool(_) | Value::Number(_) | Value::Float32(_) | Value::Float64(_) | Value::Json(_) => {
            value.to_string()
        }
        Value::Array(array) if array.lower_bound != 1 => return None,
        Value::Array(array) => {
            format!("[{}]", array.elements.values().map(from_value).collect::<Option<Vec<_>>>()?.join(","))
        }
        other => serde_json::to_string(&other.to_string()).ok()?,
    };
    is_document(&text).then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::Value as Tree;

    use super::*;

    /// From so few parts that two documents are often equal.
    fn document(random: &mut fastrand::Rng, depth: u32) -> String {
        let space = [" ", "", "\n"][random.usize(..3)];
        let texts = [r#""a""#, r#""\u0061""#, r#""\":[{é\\""#, r#""""#, "null", "-1"];
        let (kind, count) = (if depth == 0 { 0 } else { random.u8(..3) }, random.usize(..4));
        let parts = (0..if kind == 0 { 0 } else { count }).map(|_| match kind {
            1 => document(random, depth - 1),
            _ => format!("{}{space}:{}", texts[random.usize(..4)], document(random, depth - 1)),
        });
        let parts = parts.collect::<Vec<_>>().join(",");
        match kind {
            0 => format!("{space}{}{space}", texts[random.usize(..6)]),
            1 => format!("{space}[{parts}{space}]{space}"),
            _ => format!("{space}{{{parts}{space}}}{space}"),
        }
    }

    #[test]
    fn documents_are_equal_exactly_when_their_trees_are() {
        let (mut random, mut alike) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..5000 {
            let texts = [(); 2].map(|()| document(&mut random, 1 + round % 4));
            let [tree, other_tree] = texts.each_ref().map(|text| serde_json::from_str::<Tree>(text).unwrap());
            let [one, other] = texts.each_ref().map(String::as_bytes);
            assert_eq!(equal(one, other), tree == other_tree, "{texts:?}");
            assert_eq!(canonical(one) == canonical(other), tree == other_tree, "{texts:?}");
            assert!(equal(one, tree.to_string().as_bytes()), "{texts:?}");
            assert_eq!(serde_json::from_str::<Tree>(&sorted_json(one).unwrap()).unwrap(), tree, "{texts:?}");
            assert_eq!(sorted_json(one) == sorted_json(other), tree == other_tree, "{texts:?}");
            let read = Tokens::of(one).unwrap().count();
            assert_eq!(read, size(&tree), "{texts:?}");
            alike += u32::from(tree == other_tree);
        }
        assert!(alike > 100);
    }

    #[test]
    fn neither_depth_nor_half_a_surrogate_pair_stops_a_comparison() {
        let nested =
            |inner: &str| format!("{}{inner}{}", r#"{"a":"#.repeat(5000), "}".repeat(5000)).into_bytes();
        let one = nested(r#"{"b": "\ud83c", "c": 1.0}"#);
        assert!(equal(&one, &nested(r#"{"c":1,"b":"\ud83c"}"#)));
        assert!(!equal(&one, &nested(r#"{"c":1,"b":"\ud83d"}"#)));
    }

    fn size(tree: &Tree) -> usize {
        match tree {
            Tree::Array(items) => 2 + items.iter().map(size).sum::<usize>(),
            Tree::Object(members) => 2 + members.len() + members.values().map(size).sum::<usize>(),
            _ => 1,
        }
    }
}
