//! What PostgreSQL is asked. Definitions are asked for in their pretty form, whose brackets do not depend on how the
//! statement was first written.

use crate::postgres::string;

/// Each column that a sequence feeds, for the tables in `wanted`. A default that does more than take the next value has
/// no known relation to the column's values.
pub const FEEDS: &str = r"(
        SELECT refobjid, refobjsubid, objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype = 'i'
        UNION SELECT f.adrelid, f.adnum, d.refobjid FROM wanted JOIN pg_attrdef f ON f.adrelid = wanted.oid
        JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid AND d.refclassid = 'pg_class'::regclass
        WHERE pg_get_expr(f.adbin, f.adrelid) ~ $re$^\(?nextval\('([^']|'')*'::regclass\)(\)::\w+)?$$re$
    ) feeds (holder, number, sequence)";

pub(super) struct Queries {
    /// Defines `schemas` and the relations in them, `wanted`.
    with: String,
    version: u32,
}

/// The objects of a catalog that belong to an extension, or are a part of another object.
fn owned(catalog: &str, kinds: &str) -> String {
    format!("(SELECT objid FROM pg_depend WHERE classid = '{catalog}'::regclass AND deptype IN ({kinds}))")
}

/// The names of the columns `numbers` of `table`, as a JSON array.
fn names(table: &str, numbers: &str) -> String {
    format!(
        "to_json(ARRAY(SELECT attname FROM unnest({numbers}) WITH ORDINALITY listed (number, place)
            JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY place))::text"
    )
}

impl Queries {
    pub fn new(schemas: &[String], version: u32) -> Queries {
        let listed = Vec::from_iter(schemas.iter().filter(|it| !it.contains('\0')).map(|it| string(it)));
        let with = format!(
            "WITH RECURSIVE schemas AS (
                SELECT oid, nspname FROM pg_namespace WHERE nspname::text = ANY (ARRAY[{}]::text[]) AND oid NOT IN {}
            ), wanted AS (
                SELECT c.oid, nspname, relname FROM pg_class c JOIN schemas n ON n.oid = relnamespace
                WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.oid NOT IN {}
            )",
            listed.join(", "),
            owned("pg_namespace", "'e'"),
            owned("pg_class", "'e'")
        );
        Queries { with, version }
    }

    pub fn all(&self) -> [String; 11] {
        [
            RELATIONS.to_owned(),
            BOUNDS.to_owned(),
            self.columns(),
            TYPES.to_owned(),
            self.collations(),
            self.indexes(),
            self.constraints(),
            self.triggers(),
            RULES.to_owned(),
            self.routines(),
            self.sequences(),
        ]
        .map(|query| format!("{} {query}", self.with))
    }

    /// `field`, or what stands for it before the version that brought it.
    fn since<'a>(&self, version: u32, field: &'a str, before: &'a str) -> &'a str {
        if self.version >= version { field } else { before }
    }

    /// From version 18, NOT NULL may be a constraint that the stored rows were never checked against.
    fn columns(&self) -> String {
        format!(
            "SELECT attrelid, attname, format_type(atttypid, atttypmod), atttypid, attcollation,
                attnotnull AND (attrelid, attnum) NOT IN
                    (SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'n' AND NOT convalidated),
                attidentity::text, {}, pg_get_expr(adbin, adrelid, true)
            FROM wanted JOIN pg_attribute ON attrelid = wanted.oid
            LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
            WHERE attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum",
            self.since(12, "attgenerated <> ''", "false")
        )
    }

    fn collations(&self) -> String {
        format!(
            "SELECT oid, collname, {}, {} FROM pg_collation WHERE oid IN
                (SELECT attcollation FROM pg_attribute UNION SELECT unnest(indcollation::oid[]) FROM pg_index)",
            self.since(12, "collisdeterministic", "true"),
            self.since(17, "colllocale", self.since(15, "colliculocale", "collcollate"))
        )
    }

    /// A row for each part of each index.
    fn indexes(&self) -> String {
        format!(
            "SELECT indrelid, i.relname, indisprimary, indisunique, indisexclusion, indisvalid, amname,
                pg_get_expr(indpred, indrelid, true), {}, k.condeferrable, k.condeferred, place > {}, attname,
                CASE WHEN attname IS NULL THEN pg_get_indexdef(indexrelid, place, true) END,
                indoption[place - 1], indcollation[place - 1], opcname, opcdefault,
                (SELECT oprname FROM pg_operator WHERE oid = k.conexclop[place])
            FROM wanted JOIN pg_index ON indrelid = wanted.oid JOIN pg_class i ON i.oid = indexrelid
            JOIN pg_am m ON m.oid = i.relam CROSS JOIN generate_series(1, indnatts::int) place
            LEFT JOIN pg_constraint k ON k.conrelid = indrelid AND k.conindid = indexrelid AND k.contype IN ('p', 'u', 'x')
            LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place - 1]
            LEFT JOIN pg_opclass o ON o.oid = indclass[place - 1]
            WHERE indislive ORDER BY indrelid, i.relname, place",
            self.since(15, "indnullsnotdistinct", "false"),
            self.since(11, "indnkeyatts", "indnatts")
        )
    }

    /// Checks and foreign keys. A key to a partitioned table has a copy for each partition, which is left out. A key is
    /// enforced by triggers, which can be disabled.
    fn constraints(&self) -> String {
        format!(
            "SELECT conrelid, conname, contype::text, convalidated, {} AND k.oid NOT IN
                    (SELECT tgconstraint FROM pg_trigger WHERE tgenabled IN ('D', 'R')),
                pg_get_expr(conbin, conrelid, true), condeferrable, condeferred, {}, pn.nspname, p.relname, {},
                confdeltype::text, confupdtype::text, confmatchtype = 'f', {}
            FROM wanted JOIN pg_constraint k ON conrelid = wanted.oid
            LEFT JOIN pg_class p ON p.oid = confrelid LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
            WHERE contype IN ('c', 'f')
                AND NOT EXISTS (SELECT FROM pg_constraint whole WHERE whole.oid = {} AND whole.conrelid = k.conrelid)
            ORDER BY conrelid, conname",
            self.since(18, "conenforced", "true"),
            names("conrelid", "conkey"),
            names("confrelid", "confkey"),
            names("conrelid", self.since(15, "confdelsetcols", "NULL::int2[]")),
            self.since(11, "k.conparentid", "0")
        )
    }

    /// A partition's copy of a trigger is left out, but counts against the trigger if it is disabled.
    fn triggers(&self) -> String {
        let parent = self.since(13, "tgparentid", "0::oid");
        format!(
            "SELECT nspname, relname, tgname, pg_get_triggerdef(t.oid, true), tgenabled IN ('O', 'A')
                AND t.oid NOT IN (SELECT {parent} FROM pg_trigger WHERE tgenabled IN ('D', 'R')),
                tgenabled IN ('A', 'R') AND t.oid NOT IN (SELECT {parent} FROM pg_trigger WHERE tgenabled IN ('D', 'O'))
            FROM wanted JOIN pg_trigger t ON tgrelid = wanted.oid
            WHERE NOT tgisinternal AND {parent} = 0 ORDER BY 1, 2, 3"
        )
    }

    fn routines(&self) -> String {
        let kind = self.since(11, "prokind::text", "CASE WHEN proisagg THEN 'a' ELSE 'f' END");
        format!(
            "SELECT nspname, proname, {kind}, oidvectortypes(proargtypes),
                prorettype IN ('trigger'::regtype, 'event_trigger'::regtype), lanname IN ('sql', 'plpgsql'),
                CASE WHEN aggfnoid IS NULL THEN pg_get_functiondef(p.oid) ELSE concat(
                    'CREATE AGGREGATE ', p.oid::regprocedure, ' (SFUNC = ', aggtransfn::regprocedure,
                    ', STYPE = ', format_type(aggtranstype, NULL), ', FINALFUNC = ' || nullif(aggfinalfn::oid, 0)::regprocedure,
                    ', INITCOND = ' || quote_literal(agginitval), ')') END
            FROM schemas n JOIN pg_proc p ON pronamespace = n.oid JOIN pg_language l ON l.oid = prolang
            LEFT JOIN pg_aggregate ON aggfnoid = p.oid WHERE p.oid NOT IN {} ORDER BY 1, 2, 4",
            owned("pg_proc", "'e', 'i'")
        )
    }

    /// A row for each column that each feeds, or else one row. A standby cannot read an unlogged one.
    fn sequences(&self) -> String {
        format!(
            "SELECT n.nspname, c.relname, seqincrement, seqmin, seqmax, seqcycle,
                has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
                    AND NOT (c.relpersistence = 'u' AND pg_is_in_recovery()),
                seqstart, w.nspname, w.relname, attname
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
            LEFT JOIN ({FEEDS} JOIN wanted w ON w.oid = holder JOIN pg_attribute ON attrelid = holder AND attnum = number)
                ON sequence = c.oid
            WHERE holder IS NOT NULL OR c.oid IN (SELECT oid FROM wanted) ORDER BY 1, 2, 9, 10, 11"
        )
    }
}

/// A foreign table counts as a view of its server. A partitioned table stores no rows, so only its partitions can lose any.
const RELATIONS: &str = "SELECT c.oid, w.nspname, c.relname, c.relkind::text, pn.nspname, p.relname,
        CASE WHEN c.relkind = 'p' THEN pg_get_partkeydef(c.oid) END, c.relispopulated,
        CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END,
        (SELECT string_agg(option, ', ' ORDER BY option) FROM unnest(c.reloptions) option WHERE c.relkind = 'v'),
        (SELECT quote_ident(srvname) FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver WHERE ftrelid = c.oid),
        c.relkind = 'r' AND c.relpersistence = 'u'
    FROM wanted w JOIN pg_class c ON c.oid = w.oid LEFT JOIN pg_inherits ON inhrelid = c.oid AND c.relispartition
    LEFT JOIN pg_class p ON p.oid = inhparent LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE c.relkind <> 'S' ORDER BY 2, 3";

const BOUNDS: &str = "SELECT inhparent, pg_get_expr(c.relpartbound, c.oid, true), c.relkind = 'p'
    FROM wanted JOIN pg_inherits ON inhparent = wanted.oid JOIN pg_class c ON c.oid = inhrelid WHERE c.relispartition";

/// The columns' types and every type under those, with a row for each check of a domain.
const TYPES: &str = ", used (oid) AS (
        SELECT DISTINCT atttypid FROM wanted JOIN pg_attribute ON attrelid = wanted.oid
        UNION SELECT unnest(ARRAY[t.typbasetype, t.typelem]) FROM used JOIN pg_type t ON t.oid = used.oid
    )
    SELECT t.oid, t.typtype::text, t.typname, t.typbasetype, format_type(t.typbasetype, nullif(t.typtypmod, -1)),
        (SELECT e.oid FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid),
        t.typnotnull, pg_get_expr(t.typdefaultbin, 0, true),
        to_json(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))::text,
        (SELECT string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped),
        conname, pg_get_expr(conbin, 0, true), convalidated
    FROM used JOIN pg_type t ON t.oid = used.oid LEFT JOIN pg_constraint ON contypid = t.oid AND contype = 'c'
    ORDER BY t.oid, conname";

/// A rule does to a write what a trigger might, so it is listed among them.
const RULES: &str =
    "SELECT nspname, relname, rulename, pg_get_ruledef(r.oid, true), ev_enabled IN ('O', 'A'),
        ev_enabled IN ('A', 'R')
    FROM wanted JOIN pg_rewrite r ON ev_class = wanted.oid WHERE rulename <> '_RETURN' ORDER BY 1, 2, 3";
