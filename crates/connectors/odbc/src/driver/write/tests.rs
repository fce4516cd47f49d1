//! The statements, constants and bindings that go to engines that no test can run.

use odbc_api::DataType;
use rowproof_model::{
    Column, Constraints, Date, DateTime, Edit, Edited, Fields, Logging, Only, Output, Read, RowBuf, Script,
    Table, TableName, Triggers, Type, Value, WriteOptions,
};
use rowproof_sql::edit::WriteDialect;
use rowproof_sql::guard::Guard;

use super::apply::bind;
use super::dialect::OdbcWriteDialect;
use super::parameters::describe;
use super::script::OdbcScript;
use super::value::{objection, sent};
use crate::driver::dialect::OdbcDialect;
use crate::driver::profile::Profile;
use crate::driver::types::Native;

const MOMENT: DateTime = DateTime { date: Date { year: 2026, month: 3, day: 1 }, nanos: 3_000_000 };
const PADDED: Type = Type::Text { padded: true, max_chars: Some(9) };

fn dialect(engine: &str) -> OdbcWriteDialect {
    OdbcWriteDialect(Profile::named(engine).unwrap())
}

fn column(type_name: &str, kind: Type) -> Column {
    let column = Column { name: "c".into(), declared: type_name.to_uppercase(), kind, ..Column::default() };
    Column { native: Native { type_name, ..Native::of(&column) }.written(), ..column }
}

fn table(column: Column) -> Table {
    let name = TableName { schema: String::new(), name: "t".into() };
    Table { name, columns: vec![column], ..Table::default() }
}

/// An update of the one column from `value` to itself.
fn update(engine: &str, column: Column, key: Option<&[usize]>, value: Value<'_>) -> String {
    let fields = Some(Fields::from_iter([(0, value)]));
    let edit = Edit { before: fields.clone(), after: fields, copies: 1 };
    bind(dialect(engine), &table(column), key, &edit).unwrap().0
}

fn lookup(engine: &str, column: Column, value: Value<'_>) -> String {
    let (table, keys) = (table(column), [RowBuf::from_iter([value])]);
    let only = Some(Only::Keys { columns: &[0], keys: &keys });
    let read = Read { only, ..Read::new(&table, Output::unordered(&[0])) };
    OdbcDialect::new(dialect(engine).0).conditions(&read).unwrap().concat()
}

#[test]
fn a_script_escapes_or_refuses_text_that_would_be_altered_between_quotes() {
    for (engine, text, constant) in [
        ("SQL Server", "it's \\", Some("N'it''s \\'")),
        ("SQL Server", "\\\n", Some("CAST(0x5c000a00 AS nvarchar(max))")),
        ("SQL Server", "$(A)", Some("CAST(0x2400280041002900 AS nvarchar(max))")),
        ("SQL Server", "😀", Some("CAST(0x3dd800de AS nvarchar(max))")),
        ("Oracle", "a;\n/'\\é", Some(r"UNISTR('a;\000A/\0027\005C\00E9')")),
        ("Db2", "a\n", Some("UX'0061000A'")),
        ("SAP ASE", "a\ngo\n", None),
        ("Altibase", "a;\n", None),
        ("Altibase", "한", Some("'한'")),
        ("PostgreSQL", "\\\n$(A)", Some("'\\\n$(A)'")),
    ] {
        let stored = dialect(engine).stored(&column("nvarchar", Type::TEXT), Value::text(text));
        assert_eq!(stored.ok().as_deref(), constant, "{engine}");
    }
}

#[test]
fn a_script_refuses_a_name_that_its_client_would_take_for_a_variable() {
    let lock_timeout = std::time::Duration::ZERO;
    let options = WriteOptions { triggers: Triggers::Fire, lock_timeout, logging: Logging::Usual };
    let script = OdbcScript { dialect: dialect("SQL Server"), options, guard: Guard::absent("unknown") };
    let edit = Edit { before: None, after: Some(Fields::from_iter([(0, Value::text("$(A)"))])), copies: 0 };
    for (name, is_written) in [("c", true), ("$(A)", false)] {
        let table = table(Column { name: name.into(), ..column("nvarchar", Type::TEXT) });
        let edited = Edited { table: &table, constraints: &Constraints::default(), key: Some(&[0]) };
        assert_eq!(script.edit(edited, &edit).is_ok(), is_written);
        assert_eq!(script.create_table(&table.name, &table, &[]).is_ok(), is_written);
    }
}

#[test]
fn every_known_engine_can_confine_a_script_and_be_asked_its_probes() {
    let lock_timeout = std::time::Duration::ZERO;
    let options = WriteOptions { triggers: Triggers::Fire, lock_timeout, logging: Logging::Usual };
    for profile in crate::driver::profile::KNOWN {
        assert!(profile.script_identity.is_some(), "{}", profile.name);
        let mut script =
            OdbcScript { dialect: OdbcWriteDialect(profile), options, guard: Guard::absent("unknown") };
        assert!(script.confine(false).is_err());
        for probe in script.probes() {
            rowproof_sql::only_reads(probe).unwrap();
        }
    }
}

#[test]
fn a_key_that_no_constant_is_sure_to_find_is_looked_for_in_every_row() {
    for engine in ["SQL Server", "SAP ASE"] {
        assert_eq!(lookup(engine, column("nvarchar", Type::TEXT), Value::text("a\\\nb")), "");
    }
    let moment = |type_name| {
        lookup("SQL Server", column(type_name, Type::Timestamp { digits: 3 }), Value::Timestamp(MOMENT))
    };
    assert!(moment("datetime").contains("CONVERT(datetime, '2026-03-01 00:00:00.003', 121)"));
    assert_eq!(moment("computed"), "");
}

#[test]
fn names_reach_the_catalog_as_unicode() {
    let about = OdbcDialect::new(dialect("SQL Server").0).about("{schema} {table}", "한", "\\\n");
    assert_eq!(about, "N'한' CAST(0x5c000a00 AS nvarchar(max))");
}

#[test]
fn a_narrow_key_meets_narrow_text() {
    let find = |type_name| lookup("SQL Server", column(type_name, Type::TEXT), Value::text("a"));
    assert!(find("varchar").contains("('a')") && find("nvarchar").contains("(N'a')"));
    let bound = |is_ascii| describe(dialect("SQL Server").0, &column("varchar", Type::TEXT), 1, is_ascii);
    assert!(matches!(bound(true).data_type, DataType::Varchar { .. }));
    assert!(matches!(bound(false).data_type, DataType::WVarchar { .. }));
}

#[test]
fn a_datetime_is_bound_as_one_and_the_statement_counts_its_own_rows() {
    let column = column("datetime", Type::Timestamp { digits: 3 });
    assert_eq!(
        update("SQL Server", column, Some(&[0]), Value::Timestamp(MOMENT)),
        r#"SET NOCOUNT ON; UPDATE "t" SET "c" = CAST(? AS datetime) WHERE "c" = CAST(? AS datetime); SELECT @@ROWCOUNT"#
    );
}

#[test]
fn a_time_with_a_zone_is_bound_in_a_stated_format() {
    let (oracle, column) =
        (dialect("Oracle"), column("timestamp(6) with time zone", Type::Instant { digits: 6 }));
    assert_eq!(oracle.marker(&column), "FROM_TZ(TO_TIMESTAMP(?, 'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00')");
    assert_eq!(
        *sent(oracle.0, &column, Value::Instant(MOMENT)).unwrap().unwrap(),
        *b"2026-03-01 00:00:00.003"
    );
}

#[test]
fn a_padded_key_is_compared_with_padded_text_even_if_it_is_blank() {
    let (padded, blank) = (column("char", PADDED), Value::text(""));
    assert_eq!(
        update("Oracle", padded.clone(), Some(&[0]), blank),
        r#"UPDATE "t" SET "c" = ? WHERE "c" = CAST(? AS CHAR(2000 BYTE))"#
    );
    assert_eq!(*sent(dialect("Oracle").0, &padded, blank).unwrap().unwrap(), *b" ");
    assert!(lookup("Oracle", padded, blank).contains("(' ')"));
}

#[test]
fn a_blob_is_in_no_condition_unless_its_engine_compares_it() {
    let (blob, bytes) = (column("blob", Type::Bytes), Value::Bytes(b"a"));
    for engine in ["Oracle", "Db2", "Db2 for z/OS or i", "Altibase", "SAP HANA"] {
        assert!(update(engine, blob.clone(), None, bytes).ends_with("WHERE 1 = 1"), "{engine}");
        assert!(dialect(engine).holds(&blob, bytes).is_err(), "{engine}");
    }
    assert!(dialect("MariaDB").holds(&blob, bytes).is_ok());
}

#[test]
fn empty_text_is_refused_where_a_mode_would_store_it_as_null() {
    let db2 = Profile::for_product("DB2/LINUXX8664");
    let objects = |profile| objection(profile, &column("varchar", Type::TEXT), Value::text("")).is_some();
    let (_, mode) = db2.variant.unwrap();
    assert!(!objects(db2) && objects(Profile::named(mode.name).unwrap()));
}

#[test]
fn a_standby_is_looked_for_in_every_mode_of_an_engine() {
    for product in ["DB2/LINUXX8664", "Microsoft SQL Server"] {
        let (_, mode) = Profile::for_product(product).variant.unwrap();
        assert!(rowproof_sql::topology::standby::Standbys::of(mode.engine()).is_some(), "{}", mode.name);
    }
}
