//! What writing needs to know about a database and its columns, beyond what reading does.

use std::collections::{HashMap, HashSet};

use rowproof_model::{Column, Result};
use serde::{Deserialize, Serialize};

use crate::catalog::Fields;
use crate::client::{Announced, Client, garbled};
use crate::transaction::query;

#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub server: Announced,
    pub is_standby: bool,
    pub search_path: String,
    pub lc_monetary: String,
    /// What `lc_monetary` puts before the fraction of an amount.
    pub money_point: u8,
    /// By the OID of each enum, and of its array.
    pub labels: HashMap<u32, HashSet<Vec<u8>>>,
}

impl Facts {
    pub fn read(client: &mut Client) -> Result<Facts> {
        let settings =
            "SELECT pg_is_in_recovery(), current_setting('search_path'), current_setting('lc_monetary'),
            ascii(substring(1.5::money::text FROM '1(.)5'))";
        let enums = "SELECT unnest(ARRAY[t.oid, t.typarray]), e.enumlabel
            FROM pg_enum e JOIN pg_type t ON t.oid = e.enumtypid";
        let [settings, enums] = query(client, [settings, enums])?;
        let mut labels: HashMap<u32, HashSet<Vec<u8>>> = HashMap::new();
        for mut fields in enums.iter().map(Fields::of) {
            labels.entry(fields.value()?).or_default().insert(fields.value::<String>()?.into_bytes());
        }
        let mut fields = Fields::of(settings.first().ok_or_else(garbled)?);
        Ok(Facts {
            server: client.announced().clone(),
            is_standby: fields.flag()?,
            search_path: fields.value()?,
            lc_monetary: fields.value()?,
            money_point: fields.optional()?.unwrap_or(b'.'),
            labels,
        })
    }
}

/// The last words of `Column::native`.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{always_identity} {built_in} {delimiter}")]
pub struct Traits {
    /// GENERATED ALWAYS AS IDENTITY.
    pub always_identity: bool,
    /// Whether every database has its type.
    pub built_in: bool,
    /// What separates the elements of an array.
    pub delimiter: u8,
}

impl Traits {
    /// Of `pg_attribute a`. Objects from 10000 up are made by initdb's scripts, or by users.
    pub const SQL: &str =
        "a.attidentity = 'a', a.atttypid < 10000, (SELECT typdelim::int FROM pg_type WHERE oid = a.atttypid)";

    pub fn read(fields: &mut Fields<'_>) -> Result<Traits> {
        Ok(Traits { always_identity: fields.flag()?, built_in: fields.flag()?, delimiter: fields.value()? })
    }

    pub fn of(column: &Column) -> Traits {
        let mut words = column.native.rsplit(' ');
        let delimiter = words.next().and_then(|word| word.parse().ok()).unwrap_or(b',');
        Traits {
            delimiter,
            built_in: words.next() == Some("true"),
            always_identity: words.next() == Some("true"),
        }
    }
}
