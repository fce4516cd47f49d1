//! What stands in for the formats' crates in a build without them.

use rowproof_model::Error;

fn lacking(format: &str) -> Error {
    Error::new(format!("this build of rowproof cannot read {format}, which needs the cargo feature `lakes`"))
        .with_help("use one of rowproof's packages, or build it with --features lakes")
}

pub(crate) mod delta {
    use rowproof_model::Result;
    use rowproof_objects::Location;

    use crate::{Choice, Snapshot};

    pub(crate) fn read(_: &Location, _: &Choice, _: Option<&str>) -> Result<Option<Snapshot>> {
        Err(super::lacking("Delta Lake"))
    }
}

pub(crate) mod iceberg {
    use rowproof_model::Result;
    use rowproof_objects::Location;

    use crate::{Choice, Snapshot};

    pub(crate) use read_file as read_folder;

    pub(crate) fn read_file(_: &Location, _: &Choice, _: Option<&str>) -> Result<Option<Snapshot>> {
        Err(super::lacking("Iceberg"))
    }
}

pub(crate) mod catalog {
    use rowproof_model::{Result, TableName};

    use crate::{CatalogLogin, Choice, Snapshot};

    pub struct Catalog(());

    impl Catalog {
        pub fn new(_: CatalogLogin) -> Result<Catalog> {
            Err(super::lacking("Iceberg"))
        }

        pub fn namespaces(&self) -> Result<Vec<String>> {
            Err(super::lacking("Iceberg"))
        }

        pub fn tables(&self, _: &str) -> Result<Vec<String>> {
            Err(super::lacking("Iceberg"))
        }

        pub(crate) fn read(&self, _: &TableName, _: &Choice, _: Option<&str>) -> Result<Option<Snapshot>> {
            Err(super::lacking("Iceberg"))
        }
    }
}
