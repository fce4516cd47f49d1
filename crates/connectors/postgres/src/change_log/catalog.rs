//! The relations behind the followed tables, and stamps for the changes to them that the log does not show.

use std::collections::HashMap;

use rowproof_model::{
    CatalogStamps, Lack, Logged, Result, RowBuf, TableName, Type, Value, Watched, array_literal,
};
use rowproof_sql::Syntax;
use rowproof_sql::row_local::unlogged_reads;
use xxhash_rust::xxh3::xxh3_128;

use super::line::table_key;
use super::member::{Member, Relation};
use super::prerequisites::lack;
use super::undone::{Doubt, Excuse, RowVersions};
use crate::catalog::Fields;
use crate::catalog::relations::IS_READABLE;
use crate::client::{Announced, Client, Record, garbled};
use crate::dialect::{name_arrays, qualified};
use crate::transaction::query;

/// Lower OIDs are those of the server's own tables and types.
const FIRST_USER_OID: u32 = 16_384;

/// Every catalog that the queries below depend on.
const CATALOGS: [&str; 9] = [
    "pg_class",
    "pg_namespace",
    "pg_attribute",
    "pg_attrdef",
    "pg_inherits",
    "pg_index",
    "pg_constraint",
    "pg_type",
    "pg_enum",
];

/// These store an OID, and show the name that its object has now.
const NAMING_TYPES: &str = "aclitem regclass regcollation regconfig regdictionary regnamespace regoper regoperator \
    regproc regprocedure regrole regtype";

/// These have two codes for some characters, and a query finds only one of them.
const AMBIGUOUS_ENCODINGS: [&str; 3] = ["EUC_JP", "EUC_JIS_2004", "EUC_TW"];

#[derive(Default)]
pub struct Catalog {
    watched: Vec<Watched>,
    tables: Vec<Followed>,
    /// From a relation's name in the log to places in `tables` and in their `members`.
    by_name: HashMap<Vec<u8>, Vec<(usize, usize)>>,
    stamps: CatalogStamps,
    versions: RowVersions,
    /// For the reader to take.
    pub excuses: Vec<Excuse>,
    /// The answer to `writes_sql` when the rest was read.
    writes: Vec<Record>,
}

#[derive(Default)]
struct Followed {
    exists: bool,
    members: Vec<Member>,
    /// Why the log misses some of its rows.
    unlogged: Vec<Lack>,
}

impl Catalog {
    pub fn follow(&mut self, client: &mut Client, tables: &[Watched]) -> Result<()> {
        self.watched = tables.to_vec();
        self.load(client).map(drop)
    }

    /// Returns the tables whose members have changed, so that some of their rows may have been passed over.
    pub fn refresh(&mut self, client: &mut Client) -> Result<Vec<usize>> {
        let [writes] = query(client, [&writes_sql()])?;
        if writes == self.writes { Ok(Vec::new()) } else { self.load(client) }
    }

    fn load(&mut self, client: &mut Client) -> Result<Vec<usize>> {
        let tree = tree_sql(&self.watched);
        let relations = relations_sql(client.announced(), &tree);
        let [writes, listing, relations, types] =
            query(client, [&writes_sql(), &listing_sql(), &relations, &types_sql(&tree)])?;
        let mut tables: Vec<Followed> = self.watched.iter().map(|_| Followed::default()).collect();
        let mut facts = vec![String::new(); tables.len()];
        self.versions.begin();
        for row in &relations {
            let mut fields = Fields::of(row);
            let at: usize = fields.value()?;
            let (table, facts) = tables.get_mut(at).zip(facts.get_mut(at)).ok_or_else(garbled)?;
            *facts += &self.add_relation(at, table, fields)?;
        }
        for mut fields in types.iter().map(Fields::of) {
            *facts.get_mut(fields.value::<usize>()?).ok_or_else(garbled)? += &fields.value::<String>()?;
        }
        self.stamps = CatalogStamps {
            listing: Fields::of(listing.first().ok_or_else(garbled)?).value()?,
            tables: facts.iter().map(|facts| format!("{:032x}", xxh3_128(facts.as_bytes()))).collect(),
        };
        let differs =
            |at: &usize| self.tables.get(*at).map(|it| &it.members) != tables.get(*at).map(|it| &it.members);
        let changed = (0..tables.len()).filter(differs).collect();
        self.by_name.clear();
        for (at, table) in tables.iter().enumerate() {
            for (place, Member { relation: Relation { name, .. }, .. }) in table.members.iter().enumerate() {
                self.by_name.entry(table_key(&name.schema, &name.name)).or_default().push((at, place));
            }
        }
        (self.tables, self.writes) = (tables, writes);
        Ok(changed)
    }

    /// Takes the rest of a row of `relations_sql`, and returns what it adds to the table's stamp.
    fn add_relation(&mut self, at: usize, table: &mut Followed, mut fields: Fields<'_>) -> Result<String> {
        let watched = self.watched.get(at).ok_or_else(garbled)?;
        let (oid, name): (u32, _) =
            (fields.value()?, TableName { schema: fields.value()?, name: fields.value()? });
        let (is_root, is_partition) = (name == watched.table.name, fields.flag()?);
        let inheritance = &watched.table.inheritance;
        let is_read = (is_root || is_partition || inheritance.reads_descendants)
            && !inheritance.left_out.contains(&name);
        // A query only borrows its name.
        if !is_read || watched.table.query.is_some() {
            return Ok(format!("{oid} "));
        }
        table.exists |= is_root;
        let (kind, is_logged, is_heap): (char, _, _) = (fields.value()?, fields.flag()?, fields.flag()?);
        let relation = Relation {
            name,
            logs_whole_rows: fields.flag()?,
            identity: list(&mut fields)?,
            has_deferrable_key: fields.flag()?,
            columns: list(&mut fields)?,
            labels: list(&mut fields)?.into_iter().map(String::into_bytes).collect(),
            declared: list(&mut fields)?,
        };
        let mut versions = Vec::new();
        for doubt in [Doubt::ReplicaIdentity, Doubt::SchemaName] {
            let (version, is_excused) = self.versions.next(&mut fields)?;
            versions.push(version);
            if is_excused {
                self.excuses.push((table_key(&relation.name.schema, &relation.name.name), doubt));
            }
        }
        let facts = format!("{oid} {relation:?} {versions:?} {} ", fields.value::<String>()?);
        let name = qualified(&relation.name);
        let unlogged = |what: &str, statement| {
            lack(format!("{name} {what}, so its changes are not logged"), statement, None)
        };
        match kind {
            'p' => {}
            'r' if !is_logged => {
                table.unlogged.push(unlogged("is unlogged", Some(format!("ALTER TABLE {name} SET LOGGED"))));
            }
            'r' if oid < FIRST_USER_OID => table.unlogged.push(unlogged("is part of the catalog", None)),
            'r' if !is_heap => table.unlogged.push(unlogged("is not stored as a heap", None)),
            'r' => table.members.push(Member::new(at, watched, relation)),
            _ => table.unlogged.push(unlogged("is not an ordinary table", None)),
        }
        Ok(facts)
    }

    /// `name` is as `table_key` gives it.
    pub fn members(&self, name: &[u8]) -> impl Iterator<Item = &Member> {
        let places = self.by_name.get(name).into_iter().flatten();
        places.filter_map(|&(table, member)| self.tables.get(table)?.members.get(member))
    }

    pub fn stamps(&self) -> &CatalogStamps {
        &self.stamps
    }

    pub fn logged(&self, server: &Announced) -> Vec<Logged> {
        let logged = |(watched, table): (&Watched, &Followed)| {
            let unlogged = unlogged_reads(watched, Syntax::Postgres)
                .or_else(|| (!table.exists).then(|| lack("it no longer exists", None, None)))
                .or_else(|| shows_names(watched))
                .or_else(|| has_ambiguous_key(watched, &server.encoding))
                .or_else(|| together(table.unlogged.iter().cloned()));
            let coarse =
                || together(table.members.iter().filter_map(Member::coarseness)).map(Logged::Coarsely);
            unlogged.map(Logged::No).or_else(coarse).unwrap_or(Logged::Rows)
        };
        self.watched.iter().zip(&self.tables).map(logged).collect()
    }
}

fn shows_names(Watched { table, columns, .. }: &Watched) -> Option<Lack> {
    let is_naming = |declared: &str| NAMING_TYPES.split(' ').any(|it| it == declared.trim_end_matches("[]"));
    let column = columns.iter().filter_map(|&at| table.columns.get(at)).find(|it| is_naming(&it.declared))?;
    Some(lack(format!("`{}` shows the names of objects, which a rename changes", column.name), None, None))
}

/// A row that the log names, and that a query does not find, would pass for deleted.
fn has_ambiguous_key(Watched { table, key, .. }: &Watched, encoding: &str) -> Option<Lack> {
    let mut key = key.iter().filter_map(|&at| table.columns.get(at));
    let is_ambiguous =
        AMBIGUOUS_ENCODINGS.contains(&encoding) && key.any(|it| matches!(it.kind, Type::Text { .. }));
    is_ambiguous.then(|| {
        lack(format!("its key has text in {encoding}, where a character can have two codes"), None, None)
    })
}

/// The first one's problem, with the statements of all.
fn together(lacks: impl Iterator<Item = Lack>) -> Option<Lack> {
    lacks.reduce(|first, next| {
        let statement =
            first.statement.into_iter().chain(next.statement).reduce(|all, one| all + "; " + &one);
        Lack { statement, ..first }
    })
}

/// The texts of the array that `fields` has next. NULL has none.
fn list(fields: &mut Fields<'_>) -> Result<Vec<String>> {
    let (literal, mut row) = (fields.optional::<String>()?, RowBuf::new());
    let element = |text: &str, out: &mut RowBuf| {
        out.push(Value::text(text));
        Some(())
    };
    array_literal::push(literal.as_deref().unwrap_or("{}"), &element, &mut row).ok_or_else(garbled)?;
    let Some(Value::Array(array)) = row.as_row().get(0) else { return Err(garbled()) };
    let text = |value| {
        if let Value::Text(text) = value { String::from_utf8_lossy(text).into() } else { String::new() }
    };
    Ok(array.elements.values().map(text).collect())
}

/// Its answer changes with any write to the catalogs, and with any role that changes whose rows are hidden. It costs far
/// less than describing thousands of tables.
fn writes_sql() -> String {
    let versions =
        CATALOGS.map(|catalog| format!("(SELECT sum(hashtext(xmin::text)) FROM pg_catalog.{catalog})"));
    let hidden = "SELECT sum(oid::int8) FROM pg_class WHERE CASE WHEN relrowsecurity THEN row_security_active(oid) END";
    format!("SELECT {}, ({hidden})", versions.join(", "))
}

fn listing_sql() -> String {
    format!(
        "SELECT concat_ws(' ', count(*), sum(hashtext(concat_ws(' ', c.oid, n.nspname, c.relname, c.relispartition))))
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE {IS_READABLE} AND c.relpersistence <> 't'"
    )
}

/// Each table and its descendants, with the table's position, and the version of the row that attaches each.
fn tree_sql(tables: &[Watched]) -> String {
    format!(
        "tree (at, oid, link) AS (
            SELECT wanted.at - 1, c.oid, '' FROM unnest({}) WITH ORDINALITY wanted (schema, name, at)
            JOIN pg_namespace n ON n.nspname = wanted.schema
            JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name AND {IS_READABLE}
            UNION SELECT at, i.inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid
            JOIN pg_class c ON c.oid = i.inhrelid AND c.relpersistence <> 't'
        )",
        name_arrays(tables.iter().map(|watched| &watched.table.name))
    )
}

/// A deferrable primary key is no replica identity. The table's row type is renamed with it. A virtual column's
/// expression can change without a rewrite. Nothing here waits for a table's lock.
fn relations_sql(server: &Announced, tree: &str) -> String {
    let key_count = if server.major_version() >= 11 { "i.indnkeyatts" } else { "i.indnatts" };
    let generated = if server.major_version() >= 12 { "a.attgenerated" } else { "''" };
    format!(
        "WITH RECURSIVE {tree}
        SELECT tree.at, c.oid, n.nspname, c.relname, c.relispartition, c.relkind, c.relpersistence = 'p',
            c.relam = 0 OR c.relam IN (SELECT oid FROM pg_am WHERE amhandler = to_regproc('heap_tableam_handler')),
            c.relreplident = 'f', columns.identity,
            EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate),
            columns.names, columns.labels, columns.declared,
            'table ' || c.oid, c.xmin,
            ROW(c.relacl, c.reloptions, c.relchecks, c.relhastriggers, c.relhassubclass),
            'schema ' || n.oid, n.xmin, ROW(n.nspacl),
            ROW(c.relfilenode, c.relpersistence, row_security_active(c.oid), columns.details,
                (SELECT string_agg(link, ' ' ORDER BY link) FROM unnest(tree.links) link),
                (SELECT xmin FROM pg_type WHERE oid = c.reltype),
                (SELECT min(oid::int8) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND c.relreplident = 'd'),
                CASE c.relreplident WHEN 'i' THEN i.xmin END)
        FROM (SELECT at, oid, array_agg(link) AS links FROM tree GROUP BY 1, 2) tree
        JOIN pg_class c ON c.oid = tree.oid
        JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
            AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END
        CROSS JOIN LATERAL (
            SELECT array_agg(attname ORDER BY attnum) AS names,
                array_agg(attname ORDER BY attnum)
                    FILTER (WHERE attnum = ANY ((i.indkey::int2[])[0:{key_count} - 1])) AS identity,
                array_agg(format(' %I[%s]:', attname, format_type(atttypid, NULL)) ORDER BY attnum) AS labels,
                array_agg(CASE WHEN {generated} = 'v' THEN '' ELSE format_type(atttypid, atttypmod) END
                    ORDER BY attnum) AS declared,
                array_agg(concat_ws(' ', attnum, atttypid, attcollation, CASE WHEN {generated} = 'v' THEN
                    (SELECT xmin FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END) ORDER BY attnum) AS details
            FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        ) columns
        ORDER BY 1, 2"
    )
}

/// The enums' labels and the composites' fields that each table's values are spelled with, at any depth.
fn types_sql(tree: &str) -> String {
    format!(
        "WITH RECURSIVE {tree}, used (at, oid) AS (
            SELECT at, atttypid FROM tree JOIN pg_attribute ON attrelid = tree.oid
            WHERE link = '' AND atttypid >= {FIRST_USER_OID}
            UNION SELECT at, part FROM used JOIN pg_type t ON t.oid = used.oid, LATERAL (
                SELECT refobjid FROM pg_depend
                WHERE classid = 'pg_type'::regclass AND objid = t.oid AND refclassid = classid
                UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND atttypid >= {FIRST_USER_OID}
            ) parts (part)
        )
        SELECT at, concat_ws(' ', count(*), sum(hashtext(item))) FROM used JOIN pg_type t ON t.oid = used.oid, LATERAL (
            SELECT concat_ws(' ', e.oid, e.xmin, enumlabel) FROM pg_enum e WHERE enumtypid = t.oid
            UNION ALL SELECT concat_ws(' ', attrelid, attnum, attname, atttypid) FROM pg_attribute WHERE attrelid = t.typrelid
        ) items (item)
        GROUP BY 1"
    )
}
