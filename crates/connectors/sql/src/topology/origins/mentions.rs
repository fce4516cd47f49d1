//! Whether SQL may name an object. It is searched and not parsed, so that no syntax can hide a name. A name in a
//! comment or in the middle of a string therefore counts too.

use rowproof_model::TableName;

const QUOTES: [char; 2] = ['"', '`'];

/// A server may cut a longer name to one of this many bytes.
const SHORTEST_CUT_NAME: usize = 60;

pub struct Sql {
    text: String,
    /// A comment may stand between a schema and its table's name.
    has_comments: bool,
}

impl Sql {
    pub fn new(text: &str) -> Sql {
        let has_comments = ["--", "/*", "#"].iter().any(|mark| text.contains(mark));
        Sql { text: text.to_lowercase(), has_comments }
    }

    pub(super) fn contains(&self, part: &str) -> bool {
        self.text.contains(part)
    }

    pub fn has_word(&self, word: &str) -> bool {
        !self.around(word).is_empty()
    }

    /// `is_default` says whether the table's name finds it without its schema.
    pub(super) fn may_read(&self, table: &TableName, is_default: bool) -> bool {
        self.around(&table.name).into_iter().any(|(before, after)| {
            if after.starts_with('.') || before.ends_with(" as ") || before.ends_with('\'') {
                return false;
            }
            match before.strip_suffix('.').map(|it| it.trim_end_matches(QUOTES)) {
                Some(qualifier) if qualifier.ends_with(is_in_word) && !table.schema.contains(QUOTES) => {
                    let rest = qualifier.strip_suffix(&table.schema.to_lowercase());
                    rest.is_some_and(|rest| !self.ends_in_word(rest))
                }
                _ => is_default || self.has_comments || before.trim_end().ends_with('.'),
            }
        })
    }

    /// The text before and after each whole `name`, without the name's quotes.
    fn around(&self, name: &str) -> Vec<(&str, &str)> {
        let name = name.to_lowercase();
        let mut spellings = vec![name.replace('"', "\"\""), name.replace('`', "``")];
        spellings.dedup();
        let mut found = Vec::new();
        for (at, spelling) in spellings.iter().flat_map(|it| self.text.match_indices(it.as_str())) {
            let (before, after) = (&self.text[..at], &self.text[at + spelling.len()..]);
            let starts_earlier = name.starts_with(is_in_word) && self.ends_in_word(before);
            let goes_on = name.ends_with(is_in_word) && after.starts_with(is_in_word);
            if !starts_earlier && (!goes_on || name.len() >= SHORTEST_CUT_NAME) {
                found.push((before.trim_end_matches(QUOTES), after.trim_start_matches(QUOTES)));
            }
        }
        found
    }

    /// MySQL runs what directly follows the version in `/*!50700`.
    fn ends_in_word(&self, text: &str) -> bool {
        text.ends_with(|c: char| is_in_word(c) && !(self.has_comments && c.is_ascii_digit()))
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_found_however_it_is_spelled() {
        let table = TableName { schema: "copy".to_owned(), name: "Orders".to_owned() };
        let reads = |sql: &str, is_default| Sql::new(sql).may_read(&table, is_default);
        for sql in
            ["from copy.orders", "FROM\"copy\".\"Orders\"o", "from copy . orders", "from copy./**/orders"]
        {
            assert!(reads(sql, false), "{sql}");
        }
        for sql in ["from old_copy.orders", "select orders.id, 1 as orders, 'orders' from orders_2"] {
            assert!(!reads(sql, true), "{sql}");
        }
        assert_eq!([true, false].map(|is_default| reads("from a,orders", is_default)), [true, false]);
    }
}
