//! Which tables a MySQL or MariaDB channel's replication filters let through.

use rowproof_model::TableName;

use crate::Record;

/// The source's binary log has the same two lists as a replica.
pub fn passes_database(folds_names: bool, [only, ignored]: [&str; 2], schema: &str) -> bool {
    if only.is_empty() { !lists(folds_names, ignored, schema) } else { lists(folds_names, only, schema) }
}

pub fn databases(channel: &Record) -> [&str; 2] {
    [channel.field("Replicate_Do_DB"), channel.field("Replicate_Ignore_DB")]
}

/// In the server's order: the first rule that matches decides.
pub fn passes_table(folds_names: bool, channel: &Record, TableName { schema, name }: &TableName) -> bool {
    let name = format!("{schema}.{name}");
    let [only, ignored, only_like, ignored_like] = ["Do", "Ignore", "Wild_Do", "Wild_Ignore"]
        .map(|rule| channel.field(&format!("Replicate_{rule}_Table")));
    let matches = |patterns: &str| {
        patterns.split_terminator(',').any(|pattern| is_like(&name.to_lowercase(), &pattern.to_lowercase()))
    };
    let rules = [
        (lists(folds_names, only, &name), true),
        (lists(folds_names, ignored, &name), false),
        (matches(only_like), true),
        (matches(ignored_like), false),
    ];
    let decided = rules.into_iter().find_map(|(applies, passes)| applies.then_some(passes));
    decided.unwrap_or(only.is_empty() && only_like.is_empty())
}

fn lists(folds_names: bool, list: &str, name: &str) -> bool {
    let fold = |text: &str| format!(",{},", if folds_names { text.to_lowercase() } else { text.to_owned() });
    fold(list).contains(&fold(name))
}

/// SQL's LIKE.
pub fn is_like(text: &str, pattern: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    // The lengths of the beginnings of `text` that the pattern so far matches, ascending.
    let mut lengths = vec![0];
    let mut symbols = pattern.chars();
    while let (Some(symbol), Some(&shortest)) = (symbols.next(), lengths.first()) {
        let wanted = match symbol {
            '%' => {
                lengths = (shortest..=text.len()).collect();
                continue;
            }
            '_' => None,
            '\\' => symbols.next().or(Some(symbol)),
            _ => Some(symbol),
        };
        lengths.retain(|&length| text.get(length).is_some_and(|&found| wanted.is_none_or(|c| c == found)));
        lengths.iter_mut().for_each(|length| *length += 1);
    }
    lengths.contains(&text.len())
}

/// The replica's name for a source's database. MySQL lists `(from,to),…` and MariaDB `from->to,…`.
pub fn rewritten<'a>(rules: &'a str, schema: &'a str) -> &'a str {
    let target = |(from, to): (&str, &'a str)| (from.trim() == schema).then_some(to.trim());
    let found = match rules.strip_prefix('(').and_then(|rules| rules.strip_suffix(')')) {
        Some(pairs) => pairs.split("),(").filter_map(|pair| pair.split_once(',')).find_map(target),
        None => rules.split(',').filter_map(|pair| pair.split_once("->")).find_map(target),
    };
    found.unwrap_or(schema)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_like_does() {
        let patterns = ["shop.%", "%.a_b", r"s%p.a\_b", "%", "shop.a", "shop.a_b_", r"shop.\%", ""];
        assert_eq!(
            patterns.map(|pattern| is_like("shop.a_b", pattern)),
            [1, 1, 1, 1, 0, 0, 0, 0].map(|n| n == 1)
        );
    }

    #[test]
    fn both_spellings_of_a_rewrite_are_read() {
        assert_eq!(
            ["(a,b),(c,d)", "a->b,c->d", "(a,b)", ""].map(|rules| rewritten(rules, "c")),
            ["d", "d", "c", "c"]
        );
    }
}
