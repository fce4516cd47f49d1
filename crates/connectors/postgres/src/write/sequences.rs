//! Sequences: those behind serial and identity columns, and those that only applications call.

use rowproof_model::{Result, Sequence, SequenceObject, Table, TableName};
use rowproof_sql::structure::postgres::FEEDS;

use super::constraints::{position, wanted};
use crate::catalog::Fields;
use crate::client::{Client, garbled};
use crate::literal::string;
use crate::transaction::query;

/// How many sequences one query reads. The server's stack limits the length of a UNION.
const AT_ONCE: usize = 500;

const SEQUENCES: &str =
    "pg_sequence s JOIN pg_class c ON c.oid = s.seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace";

/// What `described` takes, from `SEQUENCES`.
const DESCRIPTION: &str = "format('%I.%I', n.nspname, c.relname), s.seqincrement,
    has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')";

pub fn read(client: &mut Client, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
    let sql = format!(
        "{} SELECT at, a.attname, {DESCRIPTION} FROM {SEQUENCES} JOIN {FEEDS} ON sequence = c.oid
        JOIN wanted ON wanted.oid = holder JOIN pg_attribute a ON a.attrelid = holder AND a.attnum = number
        ORDER BY 1, a.attnum",
        wanted(tables)
    );
    let [rows] = query(client, [&sql])?;
    let mut all = vec![Vec::new(); tables.len()];
    for mut fields in rows.iter().map(Fields::of) {
        let at = fields.value()?;
        let Some(column) = position(tables, at, &mut fields)? else { continue };
        all.get_mut(at).ok_or_else(garbled)?.push(Sequence { column, ..described(&mut fields)? });
    }
    read_positions(client, all.iter_mut().flatten())?;
    Ok(all)
}

pub fn objects(client: &mut Client) -> Result<Vec<SequenceObject>> {
    let sql = format!(
        "WITH wanted (oid) AS (SELECT DISTINCT adrelid FROM pg_attrdef)
        SELECT n.nspname, c.relname, c.oid IN (SELECT sequence FROM {FEEDS}), {DESCRIPTION} FROM {SEQUENCES}
        WHERE n.nspname !~ '^pg_' AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e'
            AND (classid, objid) IN (('pg_class'::regclass, c.oid), ('pg_namespace'::regclass, n.oid)))
        ORDER BY 1, 2"
    );
    let [rows] = query(client, [&sql])?;
    let object = |mut fields: Fields<'_>| {
        let name = TableName { schema: fields.value()?, name: fields.value()? };
        Ok(SequenceObject { name, feeds_column: fields.flag()?, state: described(&mut fields)? })
    };
    let mut all = rows.iter().map(Fields::of).map(object).collect::<Result<Vec<_>>>()?;
    read_positions(client, all.iter_mut().map(|object| &mut object.state))?;
    Ok(all)
}

/// `Sequence::native` is the step.
fn described(fields: &mut Fields<'_>) -> Result<Sequence> {
    let (name, step, is_hidden): (String, i64, bool) = (fields.value()?, fields.value()?, !fields.flag()?);
    Ok(Sequence { name, ascending: step > 0, is_hidden, native: step.to_string(), ..Sequence::default() })
}

fn read_positions<'a>(client: &mut Client, all: impl Iterator<Item = &'a mut Sequence>) -> Result<()> {
    let mut readable = Vec::from_iter(all.filter(|sequence| !sequence.is_hidden));
    for some in readable.chunks_mut(AT_ONCE) {
        let each =
            some.iter().enumerate().map(|(at, it)| format!("SELECT {}, {at} FROM {}", next(it), it.name));
        let [rows] =
            query(client, [&format!("{} ORDER BY 2", each.collect::<Vec<_>>().join(" UNION ALL "))])?;
        for (sequence, row) in some.iter_mut().zip(&rows) {
            sequence.next = Fields::of(row).value()?;
        }
    }
    Ok(())
}

fn next(sequence: &Sequence) -> String {
    format!("last_value::numeric + is_called::int * ({})", sequence.native)
}

/// It moves by whole steps, because servers that share a table may each own one remainder.
pub fn advance(sequence: &Sequence, last: i128) -> String {
    let (name, step, behind) =
        (&sequence.name, &sequence.native, if sequence.ascending { "<=" } else { ">=" });
    format!(
        "SELECT setval({}, ({last} - ({last} - last_value::numeric) % ({step}))::int8) FROM {name} WHERE {} {behind} {last}",
        string(name),
        next(sequence)
    )
}
