//! A row of a small result, such as the catalog's, as text.

use std::str::FromStr;
use std::sync::Arc;

use rowproof_model::TableName;

#[derive(Default)]
pub struct Record {
    pub values: Vec<Option<String>>,
    /// Of the columns. Empty where the client does not ask for them.
    pub names: Arc<Vec<String>>,
}

impl Record {
    pub fn unnamed(values: Vec<Option<String>>) -> Record {
        Record { values, names: Arc::default() }
    }

    /// Empty for NULL.
    pub fn text(&self, position: usize) -> &str {
        self.values.get(position).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn last(&self) -> &str {
        self.text(self.values.len().saturating_sub(1))
    }

    pub fn into_texts(self) -> Vec<String> {
        self.values.into_iter().map(Option::unwrap_or_default).collect()
    }

    pub fn number<T: FromStr>(&self, position: usize) -> Option<T> {
        self.text(position).trim().parse().ok()
    }

    /// From a schema at `position`, and a table's name after it.
    pub fn name_at(&self, position: usize) -> TableName {
        TableName { schema: self.text(position).to_owned(), name: self.text(position + 1).to_owned() }
    }

    /// By the name that it had before MySQL renamed masters and slaves. Empty if there is no such column.
    pub fn field(&self, name: &str) -> &str {
        let find = |name: &str| self.names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let newer = || find(&name.replace("Master", "Source").replace("Slave", "Replica"));
        find(name).or_else(newer).map_or("", |position| self.text(position))
    }
}
