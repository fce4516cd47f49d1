//! PostgreSQL's, which the server spells itself. None can be waived: a session cannot turn a check off, and turning
//! foreign keys off takes a superuser and stops deferred unique constraints too.

use rowproof_model::{Table, Violation};

use super::{PARENT, violation};

/// Yields a table's `at`, a constraint's description, its filter, and a column that it reads, once for each column.
/// `with` begins a recursive query, and defines `wanted (oid, at)` and `family (oid, at)`, which adds their partitions
/// and descendants. `to_jsonb` reaches the fields that only some versions have.
pub fn query(with: &str) -> String {
    format!(
        "{with}, own AS (
            SELECT wanted.at, k.*, root.relname AS root,
                CASE WHEN holder.relkind = 'r' AND (holder.oid <> root.oid OR k.connoinherit AND holder.relhassubclass)
                    THEN format('tableoid = %s::oid AND ', holder.oid) ELSE '' END AS scope
            FROM wanted JOIN family ON family.at = wanted.at
            JOIN (SELECT to_jsonb(c) AS fields, conname, contype, conrelid, confrelid, conkey, confkey,
                conpfeqop, confmatchtype, conbin, convalidated, coninhcount, connoinherit FROM pg_constraint c
                WHERE conrelid IN (SELECT oid FROM family)) k ON k.conrelid = family.oid
            JOIN pg_class root ON root.oid = wanted.oid JOIN pg_class holder ON holder.oid = family.oid
            WHERE (k.contype IN ('c', 'f') OR k.contype = 'n' AND NOT k.convalidated)
            AND k.fields ->> 'conenforced' IS DISTINCT FROM 'false' AND (holder.oid = root.oid OR k.coninhcount = 0)
            AND NOT EXISTS (SELECT FROM pg_constraint original
                WHERE original.oid = (k.fields ->> 'conparentid')::oid AND original.conrelid = k.conrelid)
            AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
                AND a.attname NOT IN (SELECT attname FROM pg_attribute WHERE attrelid = root.oid))
        ), parts (at, name, kind, value) AS (
            SELECT at, attname, atttypid, quote_ident(attname) COLLATE \"C\" FROM wanted
            JOIN pg_attribute ON attrelid = wanted.oid AND attnum > 0 AND NOT attisdropped
            UNION ALL SELECT at, name, within.* FROM parts JOIN pg_type t ON t.oid = kind, LATERAL (
                SELECT t.typbasetype, value WHERE t.typtype = 'd'
                UNION ALL SELECT t.typelem, format('unnest(%s)', value) WHERE t.typtype = 'b' AND t.typcategory = 'A'
                UNION ALL SELECT atttypid, format('(%s).%I', value, attname) FROM pg_attribute
                    WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) within
        )
        SELECT at, format(CASE contype WHEN 'f' THEN 'the foreign key `%s`' ELSE 'the constraint `%s`' END, conname),
            scope || CASE contype
                WHEN 'c' THEN format('NOT (%s)', pg_get_expr(conbin, conrelid))
                WHEN 'n' THEN format('num_nulls(%I) = 1', a.attname)
                ELSE (SELECT format('%s AND NOT EXISTS (SELECT FROM %s%I.%I {PARENT} WHERE %s)',
                        format(CASE confmatchtype WHEN 'f' THEN 'num_nonnulls(%s) > 0' ELSE 'num_nulls(%s) = 0' END,
                            string_agg(quote_ident(mine.attname), ', ' ORDER BY place)),
                        CASE p.relkind WHEN 'r' THEN 'ONLY ' END, n.nspname, p.relname,
                        string_agg(format('{PARENT}.%I OPERATOR(%s.%s) %I.%I%s', theirs.attname,
                            o.oprnamespace::regnamespace, o.oprname, root, mine.attname,
                            (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                                WHERE oid = theirs.attcollation AND oid <> mine.attcollation)), ' AND ' ORDER BY place))
                    FROM unnest(conkey, confkey, conpfeqop) WITH ORDINALITY pair (child, parent, equality, place)
                    JOIN pg_attribute mine ON mine.attrelid = conrelid AND mine.attnum = child
                    JOIN pg_attribute theirs ON theirs.attrelid = confrelid AND theirs.attnum = parent
                    JOIN pg_operator o ON o.oid = equality JOIN pg_class p ON p.oid = confrelid
                    JOIN pg_namespace n ON n.oid = p.relnamespace GROUP BY p.relkind, n.nspname, p.relname)
            END, coalesce(a.attname, '')
        FROM own LEFT JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = ANY (conkey)
        UNION ALL SELECT at, format('the constraint `%s` of the domain of `%s`', conname, name),
            format('EXISTS (SELECT FROM (SELECT %s) rowproof_domain (value) WHERE NOT (%s))', value, pg_get_expr(conbin, 0)), name
        FROM parts JOIN pg_constraint ON contypid = kind AND contype = 'c'
        ORDER BY 1, 2, 3"
    )
}

/// From one table's rows of `query`, without their first field.
pub fn read(table: &Table, rows: &[[String; 3]]) -> Vec<Violation> {
    let one = |rows: &[[String; 3]]| {
        let [constraint, filter, _] = rows[0].clone();
        violation(table, constraint, filter, |name| rows.iter().any(|[.., column]| column == name))
    };
    rows.chunk_by(|one, other| one[..2] == other[..2]).map(one).collect()
}
