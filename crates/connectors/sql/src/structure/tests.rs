//! Expressions as each engine was seen to write them. The readers are tested on real servers, beside their connectors.

use rowproof_model::Type;
use rowproof_model::structure::{Column, ColumnType, Expression};

use super::expression::Scope;
use super::{definition, values};
use crate::tokens::Syntax::{self, MySql, Postgres, Sqlite};

pub(super) fn condition(syntax: Syntax, text: &str) -> Expression {
    let kinds = [
        ("n", Type::signed(32)),
        ("m", Type::signed(32)),
        ("s", Type::TEXT),
        ("f", Type::Boolean),
        ("at", Type::Instant { digits: 6 }),
    ];
    let column = |(name, kind): (&str, Type)| Column {
        name: name.to_owned(),
        kind: ColumnType { values: values(&kind, ""), ..ColumnType::default() },
        ..Column::default()
    };
    Scope { syntax, schema: "shop", columns: &kinds.map(column) }.condition(text)
}

/// Each group means one thing, and no two groups mean the same.
pub(super) const MEANINGS: &[&[(Syntax, &str)]] = &[
    &[(Postgres, "n > 0"), (MySql, "(`n` > 0)"), (Sqlite, "0 < [N] -- why"), (Sqlite, "NOT n <= '0'")],
    &[(Postgres, "n >= 0"), (Postgres, "n::numeric >= 0::numeric"), (MySql, "`n` >= 0.00")],
    &[(Postgres, "n >= '-1'::integer AND n <= 2"), (MySql, "(`n` between -(1) and 2)")],
    &[(Postgres, "n < '-1'::integer OR n > 2"), (MySql, "`n` not between -1 and 2")],
    &[
        (Postgres, "s::text = ANY (ARRAY['a'::character varying, 'b''c'::character varying]::text[])"),
        (Postgres, "s::text = ANY (ARRAY['a'::character varying::text, 'b''c'::character varying::text])"),
        (MySql, r"(`s` in (_utf8mb4'a',_utf8mb4'b\'c'))"),
        (Sqlite, r#"s = "b'c" or s == 'a'"#),
    ],
    &[(Postgres, "s <> ALL (ARRAY['a'::text, 'b''c'::text])"), (Sqlite, "s NOT IN ('b''c', 'a')")],
    &[(Postgres, "f"), (MySql, "(0 <> `f`)"), (MySql, "`f` = true"), (Sqlite, "f = 1")],
    &[(Postgres, "NOT f"), (MySql, "`f` = 0"), (Postgres, "f = false")],
    &[
        (Postgres, "NOT (n IS NULL AND m < n)"),
        (MySql, "`n` is not null or `m` >= `n`"),
        (Sqlite, "n NOTNULL OR n <= m"),
    ],
    &[(Postgres, "length(s) < 3"), (MySql, "char_length(`s`) < 3"), (Sqlite, "LENGTH(s)<3")],
    &[(Postgres, "octet_length(s) < 3"), (MySql, "length(`s`) < 3")],
    &[(Postgres, "s::text !~~ 'a%'::text"), (MySql, "(not((`s` like _utf8mb4'a%')))")],
    &[(Postgres, "(s || 'x'::text) <> TRIM(BOTH FROM s)"), (MySql, "concat(`s`,'x') <> trim(`s`)")],
    &[(Postgres, "at > '2020-01-01 00:00:00+00'::timestamp with time zone"), (MySql, "`at` > '2020-01-01'")],
    &[(Postgres, "at < now()"), (Sqlite, "at < datetime('now')"), (MySql, "`at` < current_timestamp(3)")],
    &[(Postgres, "(n + m * 2) = 1"), (MySql, "((`n` + (`m` * 2)) = 1)")],
    &[(Postgres, "((n + m) * 2) = 1"), (Sqlite, "(n+m)*2=1")],
    &[
        (Postgres, "CASE WHEN n > 1 THEN s ELSE NULL::text END IS NULL"),
        (MySql, "if(`n` > 1,`s`,NULL) is null"),
        (Sqlite, "case when n > 1 then s end isnull"),
    ],
];

/// No two mean the same, and none is known to mean the same in another engine.
pub(super) const OWN: &[(Syntax, &str)] = &[
    (Postgres, "(n / m) > 1"),
    (Postgres, "(n::numeric / m::numeric) > 1::numeric"),
    (Sqlite, "n / 2 > 1"),
    (Sqlite, "n / 2.0 > 1"),
    (Postgres, "s ~ '^a'::text"),
    (Postgres, "s ~* '^a'::text"),
    (Postgres, "n::text <> ''::text"),
    (Postgres, "concat(s, 'x') <> ''::text"),
    (Postgres, "EXTRACT(year FROM at) > 2000::numeric"),
    (Postgres, "(at AT TIME ZONE 'UTC'::text) IS NOT NULL"),
    (Postgres, "at < (now() + '1 day'::interval)"),
];

#[test]
fn each_meaning_has_one_form_in_every_engine_and_no_other_meaning_has_it() {
    let mut seen = Vec::new();
    for group in MEANINGS {
        let first = condition(group[0].0, group[0].1);
        assert!(first.is_portable() && !seen.contains(&first.terms), "{first:?}");
        for &(syntax, text) in *group {
            assert_eq!(condition(syntax, text).terms, first.terms, "{text}");
        }
        seen.push(first.terms);
    }
    for &(syntax, text) in OWN {
        let own = condition(syntax, text);
        assert!(!own.is_portable() && !seen.contains(&own.terms) && own.columns().count() > 0, "{own:?}");
        seen.push(own.terms);
    }
}

#[test]
fn a_definition_loses_its_layout_and_its_own_schema_but_keeps_its_strings() {
    let normal = |text| definition::normal(text, MySql, "shop");
    assert_eq!(
        normal("SELECT `shop`.`T`.a # note\n FROM shop.t -- note\n;"),
        normal("select t.a /* */ from `t`")
    );
    assert_ne!(normal("SELECT a FROM other.t"), normal("SELECT a FROM t"));
    assert_ne!(normal("SELECT 'shop.A  -- b'"), normal("SELECT 'shop.A -- b'"));
    assert_ne!(normal("SELECT \"A\""), normal("SELECT \"a\""));
}

#[test]
fn deep_nesting_overflows_no_stack_and_multiplies_no_terms() {
    for (before, after) in
        [("(", ")"), ("NOT ", ""), ("f(", ")"), ("", " + 1"), ("(", " BETWEEN 1 AND 2)"), ("- ", "")]
    {
        for depth in [40, 3000] {
            let text = format!("{}n{}", before.repeat(depth), after.repeat(depth));
            assert!(condition(Sqlite, &text).terms.len() < 20 * depth);
        }
    }
}
