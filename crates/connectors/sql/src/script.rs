//! What the scripts of PostgreSQL, MySQL and SQLite have in common.

/// Writes the methods of a `Script` that its field `guard` and its `WriteDialect` answer alone:
/// `shared_script_methods!(CONNECTOR, |script| &script.dialect)`.
#[macro_export]
macro_rules! shared_script_methods {
    ($connector:expr, |$script:ident| $dialect:expr) => {
        fn packed(&self) -> rowproof_model::Result<Vec<u8>> {
            $connector.pack_script(self)
        }

        fn identity(&self) -> Option<&str> {
            self.guard.identity()
        }

        fn confine(&mut self, has_twin: bool) -> rowproof_model::Result<Vec<String>> {
            self.guard.arm(has_twin)
        }

        fn probes(&self) -> Vec<&'static str> {
            Vec::new()
        }

        fn condition(
            &self,
            table: &rowproof_model::Table,
            key: &rowproof_model::Fields,
        ) -> rowproof_model::Result<String> {
            let $script = self;
            $crate::key::condition($dialect, table, key)
        }

        fn drop_table(&self, name: &rowproof_model::TableName) -> String {
            let $script = self;
            $crate::edit::terminated([$crate::create::drop_table($dialect, name)])
        }
    };
}
