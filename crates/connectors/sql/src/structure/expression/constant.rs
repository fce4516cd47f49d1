//! A constant as the value that it is for a column: `'1.50'` and `1.5` are one default for a decimal.

use rowproof_model::Number;
use rowproof_model::structure::{Column, Term, Values};

use super::is_boolean;
use super::tree::Node;

pub(super) fn number(text: &str) -> Option<Node> {
    let digits = Number::parse(text.trim().as_bytes(), &mut String::new())?.to_string();
    let has_lost_its_point = text.contains(['.', 'e', 'E']) && !digits.contains('.');
    let number = Node::Number(digits);
    Some(if has_lost_its_point { Node::Widened(number.into()) } else { number })
}

/// `node` as a default of `column`.
pub(super) fn stored_in(column: &Column, node: Node) -> Node {
    match (compared_with(Some(column), node), &column.kind.values) {
        (Node::Keyword(Term::NOW), Values::Date) => Node::Keyword(Term::TODAY),
        (Node::Keyword(Term::NOW), Values::Time { .. }) => Node::Keyword(Term::TIME_OF_DAY),
        (other, _) => other,
    }
}

pub(super) fn compared_with(column: Option<&Column>, node: Node) -> Node {
    let node = node.bare();
    let Some(column) = column.filter(|column| !column.kind.is_array) else { return node };
    let converted = match (&node, &column.kind.values) {
        (Node::Text(text) | Node::Bits(text), _) if is_boolean(column) => {
            match text.to_lowercase().as_str() {
                "t" | "true" => Some(Node::number(1)),
                "f" | "false" => Some(Node::number(0)),
                other => number(other),
            }
        }
        (Node::Text(text), Values::Integer { .. } | Values::Decimal { .. } | Values::Float { .. }) => {
            number(text)
        }
        (Node::Text(bits) | Node::Bits(bits), Values::Bits { max: Some(length), is_fixed: true }) => {
            u16::try_from(*length).ok().map(|length| Node::Bits(format!("{bits:0>0$}", usize::from(length))))
        }
        (Node::Number(digits), Values::Text { .. } | Values::Enum(_) | Values::Json) => {
            Some(Node::Text(digits.clone()))
        }
        (Node::Text(text), Values::Bytes { .. }) => Some(Node::Bytes(hex::encode(text))),
        (Node::Text(text), values) => spelled(text, values).map(Node::Text),
        // How MySQL, where JSON could long have no constant default, says `[]` and `{}`.
        (Node::Call(Term::Native(name), arguments), Values::Json) if arguments.is_empty() => match name
            .as_str()
        {
            "json_array" | "jsonb_build_array" | "json_build_array" => Some(Node::Text("[]".to_owned())),
            "json_object" | "jsonb_build_object" | "json_build_object" => Some(Node::Text("{}".to_owned())),
            _ => None,
        },
        _ => None,
    };
    converted.unwrap_or(node).bare()
}

/// The one spelling of a value that has several.
fn spelled(text: &str, values: &Values) -> Option<String> {
    match values {
        Values::Text { is_padded: true, .. } => Some(text.trim_end_matches(' ').to_owned()),
        Values::Uuid => Some(text.to_ascii_lowercase()),
        Values::Json => serde_json::from_str::<serde_json::Value>(text).ok().map(|json| json.to_string()),
        Values::Date => text.strip_suffix(" 00:00:00").map(str::to_owned),
        Values::Time { .. } => clock(text),
        Values::Timestamp { .. } => {
            let in_utc =
                ["+00:00", "+00", "Z"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text);
            let (date, time) = in_utc.split_once([' ', 'T']).unwrap_or((in_utc, "00:00"));
            Some(format!("{date} {}", clock(time)?))
                .filter(|_| date.starts_with(|c: char| c.is_ascii_digit()))
        }
        _ => None,
    }
}

/// With its seconds, and without zeros at the end of their fraction.
fn clock(time: &str) -> Option<String> {
    let seconds = if time.matches(':').count() == 1 { ":00" } else { "" };
    let short = if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time };
    time.chars().all(|c| c.is_ascii_digit() || ":.".contains(c)).then(|| format!("{short}{seconds}"))
}
