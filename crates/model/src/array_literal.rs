//! Arrays as PostgreSQL prints them: `{1,"a b",NULL}`, or `[0:1]={1,2}`.

use crate::{RowBuf, Value};

pub const MAX_DIMENSIONS: usize = 16;

/// Appends the value of an element's text, or fails.
type Element<'a> = &'a dyn Fn(&str, &mut RowBuf) -> Option<()>;

/// Appends the array. After a failure, `out` may hold a part of it.
pub fn push(text: &str, element: Element<'_>, out: &mut RowBuf) -> Option<()> {
    let mut lower_bounds = [1; MAX_DIMENSIONS];
    let rest = bounds(text, &mut lower_bounds).unwrap_or(text);
    braces(rest, element, &lower_bounds, out)?.is_empty().then_some(())
}

/// Reads `[0:1][2:2]=`, and returns what follows it.
fn bounds<'a>(text: &'a str, lower_bounds: &mut [i32]) -> Option<&'a str> {
    let (dimensions, rest) = text.strip_prefix('[')?.split_once("]=")?;
    for (at, dimension) in dimensions.split("][").enumerate() {
        let (lower, _) = dimension.split_once(':').filter(|(_, upper)| upper.parse::<i32>().is_ok())?;
        *lower_bounds.get_mut(at)? = lower.parse().ok()?;
    }
    Some(rest)
}

/// Returns what follows the array.
fn braces<'a>(
    text: &'a str,
    element: Element<'_>,
    lower_bounds: &[i32],
    out: &mut RowBuf,
) -> Option<&'a str> {
    let (mut rest, (&lower_bound, inner)) = (text.strip_prefix('{')?, lower_bounds.split_first()?);
    out.push_array(lower_bound, |out| {
        if let Some(after) = rest.strip_prefix('}') {
            return Some(after);
        }
        loop {
            rest = rest.trim_ascii_start();
            rest = match rest.as_bytes().first()? {
                b'{' => braces(rest, element, inner, out)?,
                b'"' => quoted(rest).and_then(|(content, rest)| element(&content, out).map(|()| rest))?,
                _ => bare(rest, element, out)?,
            };
            match rest.strip_prefix(',') {
                Some(after) => rest = after,
                None => return rest.strip_prefix('}'),
            }
        }
    })
}

fn bare<'a>(text: &'a str, element: Element<'_>, out: &mut RowBuf) -> Option<&'a str> {
    let (word, rest) = text.split_at(text.find([',', '}'])?);
    match word.trim_ascii_end() {
        word if word.is_empty() || word.contains(['"', '\\', '{']) => return None,
        word if word.eq_ignore_ascii_case("null") => out.push(Value::Null),
        word => element(word, out)?,
    }
    Some(rest)
}

/// The text in the double quotes that `text` starts with, without its escapes, and what follows them.
pub fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut chars, mut content) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match chars.next()? {
            '"' => return Some((content, chars.as_str())),
            '\\' => content.push(chars.next()?),
            other => content.push(other),
        }
    }
}
