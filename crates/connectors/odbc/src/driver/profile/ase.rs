//! SAP ASE 16.
//!
//! Found only in other projects' code: the catalog of triggers. Not confirmed: the product name, keywords, `AT
//! ISOLATION`, and the catalog queries other than those of decrypt defaults and predicates.

use rowproof_model::Type;

use super::{
    Case, Clause, Created, IdentityInsert, IdentitySql, Literals, Masks, Profile, RowLimit, STANDARD,
    ScriptWords, Sized, TypeRule,
};

pub(super) const ASE: Profile = Profile {
    name: "SAP ASE",
    // Older servers still give the name that Microsoft's took from them.
    products: &["adaptive server enterprise", "ase", "sql server"],
    case: Case::Kept,
    default_schema: Some("SELECT user_name()"),
    incarnation: Some(
        "SELECT id, convert(varchar(30), crdate, 109) FROM sysobjects WHERE id = object_id({schema} + '.' + {table})",
    ),
    server_identity: Some("SELECT @@servername, db_name(), convert(varchar(30), @@boottime, 109)"),
    script_identity: Some(
        IdentitySql::new("@@servername + '/' + db_name()").started("convert(varchar(30), @@boottime, 109)"),
    ),
    row_estimate: Some("SELECT row_count(db_id(), object_id({schema} + '.' + {table}))"),
    // An access rule is bound to a column or to its type, and a predicate to a grant.
    row_security: &["SELECT 1 FROM syscolumns c, systypes t WHERE t.usertype = c.usertype \
         AND (c.accessrule > 0 OR t.accessrule > 0) AND c.id = object_id({schema} + '.' + {table}) \
         UNION ALL SELECT 1 FROM sysprotects WHERE pred_id > 0 AND action = 193 \
         AND id = object_id({schema} + '.' + {table})"],
    any_row_security: &["SELECT 1 FROM syscolumns c, systypes t WHERE t.usertype = c.usertype \
         AND (c.accessrule > 0 OR t.accessrule > 0) \
         UNION ALL SELECT 1 FROM sysprotects WHERE pred_id > 0 AND action = 193"],
    // The catalog does not say whether a view reads another database.
    unseen_tables: &["SELECT 1 FROM sysobjects WHERE type = 'V' AND name <> 'sysquerymetrics'"],
    // A user who may not decrypt a column gets its decrypt default, if it has one.
    masks: Some(Masks {
        exempt: None,
        columns: &["SELECT user_name(o.uid), o.name, c.name FROM syscolumns c, sysobjects o \
             WHERE o.id = c.id AND c.encrtype > 0 \
             AND EXISTS (SELECT 1 FROM sysattributes WHERE class = 25 AND attribute = 1 AND object_type = 'EC')"],
        to_list: "grant SELECT on syscolumns, sysobjects and sysattributes",
        to_unmask: "drop the database's decrypt defaults",
    }),
    triggers: Some(
        "SELECT name FROM sysobjects WHERE type = 'TR' AND deltrig = object_id({schema} + '.' + {table})",
    ),
    generated_columns: Some(
        "SELECT name FROM syscolumns WHERE id = object_id({schema} + '.' + {table}) \
         AND (computedcol IS NOT NULL OR usertype = 80)",
    ),
    types: &[
        TypeRule::is("tinyint", Type::unsigned(8)),
        TypeRule::is("unsigned smallint", Type::unsigned(16)),
        TypeRule::is("unsigned int", Type::unsigned(32)),
        TypeRule::is("unsigned bigint", Type::unsigned(64)),
        // A row version, which is no time.
        TypeRule::is("timestamp", Type::Bytes),
        TypeRule::read_as("bigdatetime", Type::Timestamp { digits: 6 }, "convert(varchar(26), {}, 140)"),
        TypeRule::read_as("bigtime", Type::Time { digits: 6 }, "convert(varchar(15), {}, 137)"),
        TypeRule::read_as("time", Type::Time { digits: 3 }, "convert(varchar(15), {}, 137)"),
    ],
    large_objects: &["text", "unitext"],
    // A bare string takes its column's type, and so is rounded to 300ths of a second as a datetime is.
    literals: Literals {
        bytes: "0x{}",
        date: "'{}'",
        time: "'{}'",
        timestamp: "'{}'",
        instant: "'{}'",
        max_bytes: 16_000,
        ..STANDARD.literals
    },
    created: Created {
        boolean: "tinyint",
        decimal: Sized::up_to("numeric({})", 38),
        text: Sized::up_to("univarchar({})", 900).or("unitext"),
        bytes: Sized::up_to("varbinary({})", 1800).or("image"),
        time: Some(Sized::up_to("bigtime", 6)),
        timestamp: Sized::up_to("bigdatetime", 6),
        ..STANDARD.created
    },
    // Without the last three, long values are cut short in silence, and dates are read month first.
    session: &[
        "SET quoted_identifier ON",
        "SET transaction isolation level 1",
        "SET textsize 2147483647",
        "SET string_rtruncation ON",
        "SET dateformat ymd",
    ],
    row_limit: RowLimit::Head("TOP {}"),
    exact_count: Some(Clause::at_end(" AT ISOLATION 3")),
    lock: Some(Clause { after_table: " HOLDLOCK", at_end: "" }),
    count: "count_big(*)",
    no_table: "",
    lock_timeout: Some("SET lock wait {seconds}"),
    identity_insert: IdentityInsert::Switch {
        on: "SET identity_insert {} ON",
        off: "SET identity_insert {} OFF",
    },
    script: ScriptWords {
        header: &[],
        begin: Some("BEGIN TRANSACTION"),
        commit: "COMMIT",
        terminator: "\ngo",
    },
    ..STANDARD
};
