//! What MySQL and MariaDB are asked about one schema.

use super::Server;
use crate::mysql::quoted;

/// Holds the place of a query that a release has no use for.
const NOTHING: &str = "SELECT 1 FROM DUAL WHERE FALSE";

pub(super) struct Queries<'a> {
    pub server: &'a Server,
    pub schema: &'a str,
}

impl Queries<'_> {
    /// The first condition lets the server look at just that schema. The second is exact.
    fn select(&self, fields: &str, view: &str, holder: &str, rest: &str) -> String {
        let schema = quoted(self.schema);
        format!(
            "SELECT {fields} FROM information_schema.{view} WHERE {holder} = {schema} \
             AND (@@lower_case_table_names > 0 OR HEX({holder}) = HEX({schema})) {rest}"
        )
    }

    /// Whether the catalog has every check that the server enforces.
    pub fn lists_checks(&self) -> bool {
        !self.server.is_mariadb || self.server.is_mariadb_since([10, 3, 10])
    }

    /// Each row begins with its table's name.
    pub fn of_tables(&self) -> [String; 7] {
        let columns = "table_name, column_name, data_type, column_type, is_nullable = 'YES', character_set_name, \
            collation_name, character_maximum_length, character_octet_length, column_default IS NOT NULL, \
            column_default, extra, generation_expression";
        let srid = if self.server.is_mysql_since([8, 0, 3]) { "srs_id" } else { "NULL" };
        let partitions = "table_name, partition_method, partition_expression, partition_description";
        let keys = "table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, \
            referenced_column_name";
        let of_keys = "AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position";
        let rules = "table_name, constraint_name, delete_rule, update_rule";
        [
            self.select("table_name, table_type, auto_increment, engine", "tables", "table_schema", ""),
            self.select(partitions, "partitions", "table_schema", "AND partition_method IS NOT NULL"),
            self.select(
                &format!("{columns}, {srid}"),
                "columns",
                "table_schema",
                "ORDER BY ordinal_position",
            ),
            self.indexes(),
            self.select(keys, "key_column_usage", "table_schema", of_keys),
            self.select(rules, "referential_constraints", "constraint_schema", ""),
            self.checks(),
        ]
    }

    fn indexes(&self) -> String {
        let is_hidden = match () {
            () if self.server.is_mysql_since([8, 0, 0]) => "is_visible = 'NO'",
            () if self.server.is_mariadb_since([10, 6, 0]) => "ignored = 'YES'",
            () => "0",
        };
        let expression = if self.server.is_mysql_since([8, 0, 13]) { "expression" } else { "NULL" };
        let fields = format!(
            "table_name, index_name, non_unique = 0, index_type, comment = 'disabled', {is_hidden}, column_name, \
             {expression}, sub_part, collation = 'D'"
        );
        self.select(&fields, "statistics", "table_schema", "ORDER BY index_name, seq_in_index")
    }

    /// MySQL's list of checks does not name their tables. There a check's name is unique in its schema.
    fn checks(&self) -> String {
        if self.server.is_mysql_since([8, 0, 16]) {
            let clauses =
                self.select("constraint_name, check_clause", "check_constraints", "constraint_schema", "");
            let fields = "table_name, constraint_name, enforced = 'YES' AS is_enforced";
            let owners =
                self.select(fields, "table_constraints", "table_schema", "AND constraint_type = 'CHECK'");
            return format!(
                "SELECT o.table_name, o.constraint_name, check_clause, is_enforced FROM ({owners}) o \
                 JOIN ({clauses}) c ON HEX(o.constraint_name) = HEX(c.constraint_name) ORDER BY 2"
            );
        }
        if !self.server.is_mariadb_since([10, 3, 10]) {
            return NOTHING.to_owned();
        }
        self.select(
            "table_name, constraint_name, check_clause, 1",
            "check_constraints",
            "constraint_schema",
            "",
        )
    }

    pub fn of_code(&self) -> [String; 4] {
        let views = "table_name, view_definition, check_option, security_type";
        let triggers =
            "event_object_table, trigger_name, action_timing, event_manipulation, action_statement, sql_mode";
        let routines = "routine_name, routine_type, routine_definition, is_deterministic = 'YES', sql_data_access, \
            security_type, sql_mode";
        let parameters =
            "specific_name, routine_type, parameter_mode, parameter_name, dtd_identifier, character_set_name";
        [
            self.select(views, "views", "table_schema", "ORDER BY 1"),
            self.select(triggers, "triggers", "event_object_schema", "ORDER BY 1, action_order, 2"),
            self.select(routines, "routines", "routine_schema", "ORDER BY 1, 2"),
            self.select(parameters, "parameters", "specific_schema", "ORDER BY ordinal_position"),
        ]
    }

    /// A server that was started without its scheduler refuses it.
    pub fn events(&self) -> String {
        let fields = "event_name, event_definition, execute_at, interval_value, interval_field, status = 'DISABLED', sql_mode";
        self.select(fields, "events", "event_schema", "ORDER BY 1")
    }
}
