//! Adding a key or an index, and putting one back in use.

use rowproof_model::structure::{Collation, Deferral, Index, IndexRole, KeyPart, Method, State};

use super::{Statement, Target, is_long};

impl Statement<'_> {
    pub(super) fn add_index(&self, index: &Index) -> Option<String> {
        // Without its words for a method, a class or an operator, another engine's index is not the same one.
        let has_own_words = matches!(index.method, Method::Other(_))
            || index.parts.iter().any(|it| it.class.is_some() || it.operator.is_some());
        if has_own_words && !self.mend.is_same_dialect {
            return None;
        }
        let parts =
            index.parts.iter().map(|part| self.part(index, part)).collect::<Option<Vec<_>>>()?.join(", ");
        let condition = match &index.predicate {
            Some(predicate) => format!(" WHERE ({})", self.expression(predicate, None)?),
            None => String::new(),
        };
        let deferral = self.deferral(index.deferral)?;
        let unique = if index.role == IndexRole::Unique { "UNIQUE " } else { "" };
        let table = self.target.qualified(&self.mend.table);
        match (self.target, index.role) {
            (Target::Postgres, _) => self.add_postgres_index(index, &parts, &condition, deferral),
            _ if index.nulls_are_equal => None,
            (Target::Sqlite, IndexRole::Unique | IndexRole::Plain) => {
                let columns =
                    Vec::from_iter(index.parts.iter().flat_map(|part| part.value.columns())).join("_");
                let made_up = format!(
                    "{}_{columns}_{}",
                    self.mend.table.name,
                    if unique.is_empty() { "idx" } else { "key" }
                );
                let name = Some(self.kept_name(&index.name)).filter(|name| !name.is_empty());
                let name = name.unwrap_or_else(|| self.target.quote(&made_up) + " ");
                Some(format!("CREATE {unique}INDEX {name}ON {table} ({parts}){condition}"))
            }
            (Target::Sqlite, _) | (_, IndexRole::Exclusion) => None,
            _ if index.predicate.is_some() => None,
            (_, IndexRole::PrimaryKey) => self.alter(&format!("ADD PRIMARY KEY ({parts})")),
            _ => {
                let kind = match &index.method {
                    Method::Other(method) if method == "fulltext" => "FULLTEXT ",
                    Method::Other(method) if method == "spatial" => "SPATIAL ",
                    Method::Other(_) => return None,
                    _ => unique,
                };
                self.alter(&format!("ADD {kind}INDEX {}({parts})", self.kept_name(&index.name)))
            }
        }
    }

    fn add_postgres_index(
        &self,
        index: &Index,
        parts: &str,
        condition: &str,
        deferral: &str,
    ) -> Option<String> {
        let target = self.target;
        let included = if index.included.is_empty() {
            String::new()
        } else {
            format!(" INCLUDE ({})", target.names(&index.included))
        };
        let nulls = if index.nulls_are_equal { " NULLS NOT DISTINCT" } else { "" };
        let method = match &index.method {
            Method::Other(method) => format!("USING {} ", target.quote(method)),
            Method::Hash if index.role != IndexRole::Unique && index.parts.len() == 1 => {
                "USING hash ".to_owned()
            }
            _ => String::new(),
        };
        let constraint = match index.role {
            IndexRole::PrimaryKey => format!("PRIMARY KEY ({parts}){included}"),
            IndexRole::Exclusion => format!("EXCLUDE {method}({parts}){included}{condition}"),
            IndexRole::Unique if index.deferral != Deferral::Immediate => {
                format!("UNIQUE{nulls} ({parts}){included}")
            }
            role => {
                let unique = if role == IndexRole::Unique { "UNIQUE " } else { "" };
                let (name, table) = (self.kept_name(&index.name), target.qualified(&self.mend.table));
                return Some(format!(
                    "CREATE {unique}INDEX {name}ON {table} {method}({parts}){included}{nulls}{condition}"
                ));
            }
        };
        self.alter(&self.add(&index.name, &format!("{constraint}{deferral}")))
    }

    fn part(&self, index: &Index, part: &KeyPart) -> Option<String> {
        let (target, is_key) = (self.target, index.role == IndexRole::PrimaryKey);
        let column = part.value.as_column().and_then(|name| self.column(name));
        let mut sql = match part.value.as_column() {
            Some(name) => target.quote(name),
            None if is_key || matches!(target, Target::MariaDb | Target::OldMySql) => return None,
            None => format!("({})", self.expression(&part.value, None)?),
        };
        let takes_whole_values = matches!(index.method, Method::Other(_))
            || (target == Target::MariaDb && index.role == IndexRole::Unique);
        match part.prefix {
            Some(length) if target.is_mysql() => sql += &format!("({length})"),
            Some(_) if index.role != IndexRole::Plain => return None,
            None if target.is_mysql() && column.is_some_and(is_long) && !takes_whole_values => return None,
            _ => {}
        }
        // Between two engines, a collation that differs is the column's, and so is a finding of its own.
        let ignored = |it: &Collation| {
            (it.ignores_case, it.ignores_accents, it.ignores_trailing_spaces, it.ignores_more)
        };
        let inherited = column.map(|column| column.collation.clone()).unwrap_or_default();
        if self.mend.is_same_dialect && ignored(&part.collation) != ignored(&inherited) {
            match target {
                Target::Sqlite if part.collation.name.is_empty() => sql += " COLLATE BINARY",
                Target::Sqlite => sql += &format!(" COLLATE {}", target.quote(&part.collation.name)),
                Target::Postgres if column.is_some() => return None,
                _ => {}
            }
        }
        sql.extend(part.class.iter().map(|class| format!(" {}", target.quote(class))));
        if part.is_descending && !(is_key && target == Target::Postgres) {
            sql += " DESC";
        }
        if part.moves_nulls && target == Target::Postgres {
            sql += if part.is_descending { " NULLS LAST" } else { " NULLS FIRST" };
        }
        if let Some(operator) = &part.operator {
            let is_symbol = |c| "+-*/<>=~!@#%^&|`?".contains(c);
            sql += &format!(" WITH {}", operator.chars().all(is_symbol).then_some(operator)?);
        }
        Some(sql)
    }

    pub(super) fn activate_index(&self, index: &Index) -> Option<String> {
        let name = self.target.quote(&index.name);
        match (self.target, index.state) {
            (Target::Postgres, State::Invalid) => {
                Some(format!("REINDEX INDEX {}.{name}", self.target.quote(&self.mend.table.schema)))
            }
            (Target::MariaDb, State::Invisible) => self.alter(&format!("ALTER INDEX {name} NOT IGNORED")),
            (Target::MySql | Target::OldMySql, State::Invisible) => {
                self.alter(&format!("ALTER INDEX {name} VISIBLE"))
            }
            (target, State::Disabled) if target.is_mysql() => self.alter("ENABLE KEYS"),
            _ => None,
        }
    }
}
