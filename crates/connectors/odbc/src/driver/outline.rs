//! What a database's listings do not show, as far as its engine is known.

use rowproof_model::{Error, NameLimit, Outline, Result, TableName};
use rowproof_sql::mysql::listing;
use rowproof_sql::postgres::outline;

use super::catalog::unless_lost;
use super::extras::Family;
use super::session::{Record, Session};

impl Session {
    pub fn outline(&self) -> Result<Outline> {
        match self.extras.family {
            Family::Postgres => {
                let [lineage, extensions, facts] = outline::QUERIES.map(|sql| {
                    self.query(sql).map(|records| records.into_iter().map(Record::into_texts).collect())
                });
                Ok(outline::assemble([lineage?, extensions?, facts?]))
            }
            Family::MariaDb => Ok(listing::outline()),
            Family::Virtuoso | Family::Other => {
                let longest = self.connection.max_column_name_len().ok().filter(|&longest| longest > 0);
                let name_limit = longest.map(|longest| NameLimit::Characters(longest.into()));
                Ok(Outline {
                    name_limit,
                    unlisted: Some(Outline::HIDDEN_TABLES.to_owned()),
                    ..Outline::default()
                })
            }
        }
    }

    pub fn refuse_large_objects(&self, name: &TableName) -> Result<()> {
        if self.extras.family != Family::Postgres || *name != outline::large_objects() {
            return Ok(());
        }
        Err(Error::new("large objects are not read through ODBC")
            .with_help("use a postgres:// address, or leave them out with --exclude-table pg_largeobject"))
    }

    pub fn check_listing(&self, schema: Option<&str>) -> Result<Option<Error>> {
        if self.extras.family != Family::MariaDb {
            return Ok(None);
        }
        let probed = self.connection.execute(&listing::listing_probe(schema), (), None).map(drop);
        let code = match &probed {
            Err(odbc_api::Error::Diagnostics { record, .. }) => u16::try_from(record.native_error).ok(),
            _ => None,
        };
        unless_lost(probed.map_err(|error| self.error(error))).map(|_| listing::doubt(schema, code))
    }
}
