//! Which mismatches the user has accepted.

use glob::{MatchOptions, Pattern};
use rowproof_model::{Ignore, Mismatch};

/// `table` is the name of the mismatch's table, if it has one.
pub(super) fn accepts(ignore: &Ignore, table: Option<&str>, mismatch: &Mismatch) -> bool {
    if ignore.object != mismatch.object {
        return false;
    }
    let Some(wanted) = &ignore.name else { return true };
    let pieces: Vec<String> = wanted.replace('"', "").split('*').map(Pattern::escape).collect();
    let stars = pieces
        .iter()
        .enumerate()
        .filter(|(at, piece)| *at == 0 || !piece.is_empty() || at + 1 == pieces.len());
    let Ok(pattern) = Pattern::new(&stars.map(|(_, piece)| piece.as_str()).collect::<Vec<_>>().join("*"))
    else {
        return false;
    };
    let whole = table.map_or_else(|| mismatch.name.clone(), |table| format!("{table}.{}", mismatch.name));
    let whole = whole.replace('"', "");
    // A routine may be named without its arguments, and anything without its schema or its table.
    let bare = whole.split('(').next().unwrap_or_default();
    let starts = bare.match_indices('.').map(|(at, _)| at + 1).chain([0]);
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    starts.flat_map(|start| [&whole[start..], &bare[start..]]).any(|name| pattern.matches_with(name, options))
}

#[cfg(test)]
mod tests {
    use rowproof_model::structure::Object;

    use super::super::findings::Finding;
    use super::*;

    #[test]
    fn a_name_matches_whole_parts_from_the_right() {
        let matches = |wanted: &str, table: Option<&str>, name: &str| {
            let ignore = Ignore { object: Object::Index, name: Some(wanted.to_owned()) };
            accepts(&ignore, table, &Finding::missing(Object::Index, name, String::new()).mismatch)
        };
        for wanted in ["by_day", "BY_DAY", "sale.by_day", "public.sale.by_day", "sale.*", "by_**", "*"] {
            assert!(matches(wanted, Some("public.sale"), "by_day"), "{wanted}");
        }
        for wanted in ["day", "sale", "by_da?", "ale.by_day", "other.*"] {
            assert!(!matches(wanted, Some("public.sale"), "by_day"), "{wanted}");
        }
        assert!(
            matches("tax", None, "public.tax(numeric)")
                && matches("tax(numeric)", None, "public.tax(numeric)")
        );
        assert!(matches("(a, b)", Some("t"), "(a, b)") && !matches("tax(text)", None, "tax(numeric)"));
    }
}
