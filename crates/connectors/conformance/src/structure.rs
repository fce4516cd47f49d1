//! A database's structure, and the statements that mend it.

use rowproof_model::structure::{
    Change, Check, Collation, Definition, Expression, ForeignKey, Index, Mend, Method, Object, State,
    Structure, Table, Term, Values,
};

use super::*;

/// An expression's terms, with `~` before each that is its engine's own.
pub fn spelled(expression: &Expression) -> String {
    let term = |term: &Term| match term {
        Term::Column(word) | Term::Number(word) | Term::Word(word) => word.clone(),
        Term::Text(text) => format!("'{text}'"),
        Term::Bytes(hex) => format!("x'{hex}'"),
        Term::Native(word) => format!("~{word}"),
    };
    Vec::from_iter(expression.terms.iter().map(term))
        .join(" ")
        .replace("( ", "(")
        .replace(" )", ")")
        .replace(" ,", ",")
}

/// A line for each fact, without the names of schemas, constraints and indexes. What is usual is left unsaid.
pub fn lines(structure: &Structure) -> Vec<String> {
    let mut all = Vec::from_iter(structure.tables.iter().flat_map(table_lines));
    let seen = |definition: &Definition| if let Definition::Hidden(_) = definition { " hidden" } else { "" };
    for view in &structure.views {
        let (name, kind) = (&view.name.name, when(view.is_materialized, " materialized"));
        all.push(format!("view {name}{kind}{}{}", unusual(&view.state), seen(&view.definition)));
        all.extend(view.indexes.iter().map(|index| format!("{name} {}", index_line(index))));
    }
    all.extend(structure.triggers.iter().map(|it| {
        format!(
            "{} trigger {} {}{}{}",
            it.table.name,
            it.timing,
            it.events.join(" "),
            unusual(&it.state),
            seen(&it.definition)
        )
    }));
    all.extend(structure.routines.iter().map(|it| {
        let use_ = when(it.is_for_triggers, " for triggers");
        format!("{} {}({}){use_}{}", it.kind, it.name.name, it.arguments, seen(&it.definition))
    }));
    all.extend(structure.sequences.iter().map(|it| {
        let name = it.name.as_ref().map_or("counter".to_owned(), |name| format!("sequence {}", name.name));
        let fed: String =
            it.feeds.iter().map(|(table, column)| format!(" of {}.{column}", table.name)).collect();
        let next = it.next.map_or("hidden".to_owned(), |next| next.to_string());
        format!(
            "{name}{fed} next {next} by {}{}{}",
            it.step,
            when(it.is_unused, " unused"),
            when(it.cycles, " cycles")
        )
    }));
    all.extend(structure.unread.iter().map(|it| {
        format!(
            "unread {}{}",
            it.object,
            it.table.as_ref().map(|table| format!(" of {table}")).unwrap_or_default()
        )
    }));
    all
}

fn when(is_so: bool, words: &str) -> &str {
    if is_so { words } else { "" }
}

fn unusual<T: std::fmt::Debug + Default + PartialEq>(value: &T) -> String {
    if *value == T::default() { String::new() } else { format!(" {value:?}") }
}

fn ignored(it: &Collation) -> String {
    let all = [
        (it.ignores_case, " case"),
        (it.ignores_accents, " accents"),
        (it.ignores_trailing_spaces, " spaces"),
    ];
    let all: String = all.into_iter().map(|(is_so, words)| when(is_so, words)).collect();
    if all.is_empty() { all } else { format!(" ignores{all}") }
}

fn table_lines(table: &Table) -> Vec<String> {
    let (name, mut all) = (&table.name.name, Vec::new());
    for column in &table.columns {
        let mut say = |fact: String| all.push(format!("{name}.{} {fact}", column.name));
        let affinity = column.kind.affinity.map(|it| format!(" as {it:?}")).unwrap_or_default();
        say(format!("holds {}{}{affinity}", held(&column.kind.values), when(column.kind.is_array, "[]")));
        (!column.nullable).then(|| say("not null".to_owned()));
        column.identity.inspect(|identity| say(format!("identity {identity:?}")));
        Some(ignored(&column.collation)).filter(|it| !it.is_empty()).inspect(|it| say(it.trim().to_owned()));
        for (word, value) in
            [("default", &column.default), ("generated", &column.generated), ("on update", &column.on_update)]
        {
            value.iter().for_each(|value| say(format!("{word} {}", spelled(value))));
        }
    }
    let checks =
        table.checks.iter().map(|it| format!("check {}{}", spelled(&it.condition), unusual(&it.state)));
    let facts =
        (table.indexes.iter().map(index_line)).chain(table.foreign_keys.iter().map(key_line)).chain(checks);
    let partitions = (table.partitioning.iter())
        .map(|it| {
            format!("by {} in {}{}", it.key, it.bounds.len(), when(it.takes_every_row, " for every row"))
        })
        .chain(table.partition_of.iter().map(|parent| format!("partition of {}", parent.name)));
    all.extend(facts.chain(partitions).map(|fact| format!("{name} {fact}")));
    all
}

fn held(values: &Values) -> String {
    match values {
        Values::Integer { min, max, is_flag } => format!("{min}..{max}{}", when(*is_flag, " flag")),
        Values::Text { max_chars, max_bytes, repertoire, is_padded } => {
            let limit = max_chars
                .map(|it| format!(" {it} characters"))
                .or(max_bytes.map(|it| format!(" {it} bytes")));
            format!("{}{}{}", repertoire.name, limit.unwrap_or_default(), when(*is_padded, " padded"))
        }
        other => format!("{other:?}"),
    }
}

fn index_line(index: &Index) -> String {
    let parts = index.parts.iter().map(|part| {
        let words: String = part.class.iter().chain(&part.operator).map(|word| format!(" {word}")).collect();
        let prefix = part.prefix.map(|length| format!(":{length}")).unwrap_or_default();
        let order = [when(part.is_descending, " desc"), when(part.moves_nulls, " nulls moved")].concat();
        format!("{}{prefix}{order}{words}", spelled(&part.value))
    });
    let method =
        if let Method::Other(name) = &index.method { format!(" {name}") } else { unusual(&index.method) };
    let mut line = format!("{:?}{method} ({})", index.role, Vec::from_iter(parts).join(", "));
    line.extend(index.included.iter().map(|name| format!(" with {name}")));
    line.extend(index.predicate.iter().map(|it| format!(" where {}", spelled(it))));
    line.extend([
        when(index.nulls_are_equal, " nulls equal"),
        &unusual(&index.deferral),
        &unusual(&index.state),
    ]);
    line + when(index.is_implied, " implied")
}

fn key_line(key: &ForeignKey) -> String {
    let (own, theirs) = (key.columns.join(", "), key.parent_columns.join(", "));
    let mut line = format!("foreign key ({own}) {} ({theirs})", key.parent.name);
    for (event, action) in [("delete", unusual(&key.on_delete)), ("update", unusual(&key.on_update))] {
        line.extend((!action.is_empty()).then(|| format!(" {event}{action}")));
    }
    line.extend(key.set_on_delete.iter().map(|name| format!(" only {name}")));
    line + when(key.matches_fully, " full") + &unusual(&key.deferral) + &unusual(&key.state)
}

/// That of the default schema.
pub fn read(connection: &mut dyn Connection) -> Structure {
    let schema = connection.server().unwrap().default_schema.unwrap();
    connection.structure(&[schema]).unwrap()
}

/// Asserts that each line of `expected` is among `lines`, or is not if it begins with `!`.
#[track_caller]
pub fn assert_has(structure: &Structure, expected: &str) {
    let found = lines(structure);
    let is_wrong = |line: &&str| match line.strip_prefix('!') {
        Some(start) => found.iter().any(|it| it.starts_with(start)),
        None => !line.is_empty() && !found.iter().any(|it| it == line),
    };
    let wrong = Vec::from_iter(expected.lines().map(str::trim).filter(is_wrong));
    assert!(wrong.is_empty(), "wrong:\n{}\n\nfound:\n{}", wrong.join("\n"), found.join("\n"));
}

/// The changes that give `target` the indexes, constraints, defaults and NOT NULLs of `source`, which has its columns.
pub fn lacking(source: &Table, target: &Table, is_same_dialect: bool) -> Vec<Mend> {
    let indexes = source.indexes.iter().filter(|it| !it.is_implied).cloned().map(Change::AddIndex);
    let retarget = |key: &ForeignKey| {
        let parent = TableName { schema: target.name.schema.clone(), ..key.parent.clone() };
        Change::AddForeignKey(ForeignKey { parent, name: String::new(), ..key.clone() })
    };
    let unnamed = |check: &Check| Change::AddCheck(Check { name: String::new(), ..check.clone() });
    let defaults = source.columns.iter().filter(|it| it.default.is_some());
    let required = source.columns.iter().filter(|it| !it.nullable);
    let changes = (defaults
        .map(|it| Change::SetDefault { column: it.name.clone(), default: it.default.clone() }))
    .chain(required.map(|it| Change::SetNullable { column: it.name.clone(), nullable: false }))
    .chain(indexes)
    .chain(source.foreign_keys.iter().map(retarget))
    .chain(source.checks.iter().map(unnamed));
    changes
        .map(|change| Mend {
            table: target.name.clone(),
            columns: target.columns.clone(),
            is_same_dialect,
            change,
        })
        .collect()
}

/// The facts about the table `name`, without its name.
pub fn facts(structure: &Structure, name: &str) -> Vec<String> {
    let table = structure.tables.iter().find(|table| table.name.name == name).unwrap();
    let mut all = table_lines(&Table { name: TableName::default(), ..table.clone() });
    all.sort();
    all
}

fn shop(engine: Engine) -> String {
    let sql = "CREATE TABLE p (a int NOT NULL, b int NOT NULL, PRIMARY KEY (b, a));
        CREATE TABLE c (id int NOT NULL, x int, y int, qty int NOT NULL DEFAULT -3, note varchar(9) DEFAULT 'it''s', \
            price decimal(7, 2) DEFAULT 1.50, PRIMARY KEY (id), FOREIGN KEY (x, y) REFERENCES p (b, a) ON DELETE CASCADE, \
            CHECK (qty BETWEEN -5 AND 5 OR NOT (note IN ('b', 'a'))));
        CREATE TABLE bare (id int, x int, y int, qty int, note varchar(9), price decimal(7, 2));
        CREATE UNIQUE INDEX i ON c (note, qty); CREATE VIEW v AS SELECT a FROM p;";
    (engine.respell)(sql)
}

pub fn what_every_engine_has_is_described_alike_or_said_to_be_unread(suite: Suite) {
    suite.run(shop, |subject| {
        let structure = read(&mut *subject.connection);
        assert_has(
            &structure,
            "p PrimaryKey (b, a)
             c PrimaryKey (id)
             c Unique (note, qty)
             c foreign key (x, y) p (b, a) delete Cascade
             c.qty not null
             !c.x not null
             !c.x default
             !bare Primary
             !v.",
        );
        let is_read = |object| structure.unread.iter().all(|unread| unread.object != object);
        if is_read(Object::Default) {
            assert_has(&structure, "c.qty default -3\n c.note default 'it's'\n c.price default 1.5");
        }
        // MySQL 5.7 accepts a check, and forgets it.
        if is_read(Object::Check) && !subject.connection.server().unwrap().product.contains(" 5.7") {
            assert_has(&structure, "c check ((qty >= -5) AND (qty <= 5)) OR (note NOT IN ('a', 'b'))");
        }
        let columns = &structure.tables.iter().find(|table| table.name.name == "c").unwrap().columns;
        assert!(matches!(columns[4].kind.values, Values::Text { max_chars: Some(9), .. }), "{columns:?}");
        assert_eq!(columns[5].kind.values, Values::Decimal { limits: Some((7, 2)), is_unsigned: false });
        assert_eq!(
            Vec::from_iter(structure.views.iter().map(|it| (&*it.name.name, it.state))),
            [("v", State::Active)]
        );

        let absent = subject.connection.structure(&["no such ' schema".to_owned()]).unwrap();
        assert_eq!(
            (absent.tables, absent.views, absent.dialect),
            (Vec::new(), Vec::new(), structure.dialect)
        );
    });
}

pub fn each_mend_that_is_offered_gives_the_table_what_it_lacked(suite: Suite) {
    suite.run(shop, |subject| {
        let before = read(&mut *subject.connection);
        let table = |name: &str| before.tables.iter().find(|table| table.name.name == name).unwrap();
        let mut mends = lacking(table("c"), table("bare"), true);
        for mend in &mut mends {
            if let Change::AddIndex(index) = &mut mend.change {
                index.name = format!("an \"odd\" `{:?}`", index.role);
            }
        }
        let statements = subject.connection.mend(&mends).unwrap();
        assert_eq!(statements.len(), mends.len());
        let offered = statements.iter().flatten().count();
        subject.scratch.execute(&Vec::from_iter(statements.iter().flatten().cloned()).join("\n"));
        let after = read(&mut *subject.connection);
        let (wanted, had, has) = (facts(&after, "c"), facts(&before, "bare"), facts(&after, "bare"));
        assert!(has.iter().all(|fact| wanted.contains(fact)), "{has:#?}");
        assert!(has.len() >= had.len() + offered, "{statements:#?} gave {has:#?}");
        assert!(offered < mends.len() || has == wanted, "{statements:#?} gave {has:#?}");
    });
}
