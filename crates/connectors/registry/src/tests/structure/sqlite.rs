use super::*;

const SHOP: &str = r#"
CREATE TABLE Parent (Id INTEGER PRIMARY KEY AUTOINCREMENT, [check] TEXT COLLATE nocase UNIQUE) STRICT;
INSERT INTO parent VALUES (7, 'a'); DELETE FROM parent;
CREATE TABLE plain (id integer PRIMARY KEY, x ANY) STRICT; INSERT INTO plain VALUES (3, 0);
CREATE TABLE t ( -- CHECK (a comment)
    code varchar(9) PRIMARY KEY, 'qty' SMALLINT CONSTRAINT positive CHECK (QTY > 0) DEFAULT '3',
    a REFERENCES PARENT DEFERRABLE INITIALLY DEFERRED, b int REFERENCES parent (ID) NOT DEFERRABLE INITIALLY DEFERRED,
    ok boolean DEFAULT TRUE, word text DEFAULT qty, quoted text DEFAULT "it", price decimal(7, 2) DEFAULT (+1.50),
    at datetime DEFAULT (datetime('now')), raw blob DEFAULT X'FF', g real AS (qty * (price + 1)),
    CHECK (word <> 'CHECK (x)') CHECK (length(word) < 9)
    FOREIGN KEY (word) REFERENCES parent ("check") ON UPDATE SET DEFAULT);
CREATE UNIQUE INDEX i ON t (lower(word) COLLATE rtrim DESC, qty) WHERE ok;
CREATE VIEW v AS SELECT qty FROM t; CREATE VIEW broken AS SELECT 1 FROM absent;
CREATE TRIGGER one UPDATE OF qty ON T BEGIN DELETE FROM plain; END;
CREATE TRIGGER two INSTEAD OF INSERT ON v BEGIN SELECT 1; END;
"#;

const FACTS: &str = r#"
Parent.Id holds -9223372036854775808..9223372036854775807
Parent.Id identity ByDefault
Parent.check holds unicode
Parent.check ignores case
Parent PrimaryKey (Id)
Parent Unique (check)
counter of Parent.Id next 8 by 1
counter of plain.id next 4 by 1
plain.x holds Any as None
t.code holds unicode 9 characters as Text
t.code not null
!t.code identity
t PrimaryKey (code)
t.qty holds -32768..32767 as Numeric
t.qty default 3
t.a holds Any as None
t.ok default 1
t.word default 'qty'
t.quoted default 'it'
t.price holds Decimal { limits: Some((7, 2)), is_unsigned: false } as Numeric
t.price default 1.5
t.at default CURRENT_TIMESTAMP
t.raw default x'ff'
t.g generated qty * (price + 1)
t check qty > 0
t check word <> 'CHECK (x)'
t check CHAR_LENGTH (word) < 9
!t check ~
t foreign key (a) Parent (Id) Deferred
t foreign key (b) Parent (Id)
t foreign key (word) Parent (check) update SetDefault
t Unique (LOWER (word) desc, qty) where ok = 1
view broken
t trigger BEFORE UPDATE
v trigger INSTEAD OF INSERT
!sqlite_
!unread
"#;

#[test]
fn everything_is_read_by_meaning_however_it_was_typed() {
    let source = scratch(Engine::Sqlite, SHOP);
    let original = structure(&source.url());
    assert_has(&original, FACTS);
    let retyped = SHOP
        .replace(
            "one UPDATE OF qty ON T BEGIN",
            "IF NOT EXISTS other before update of \"qty\" on main.t FOR EACH ROW begin",
        )
        .replace("VIEW v AS SELECT qty", "view main.v as /* all */ select [QTY]");
    let target = scratch(Engine::Sqlite, &retyped);
    assert_eq!(definitions(&structure(&target.url())), definitions(&original));

    let advance = |at: usize| {
        change(table(&original, "t"), Change::Advance { sequence: original.sequences[at].clone(), next: 50 })
    };
    apply(&source, &[advance(0)]);
    assert_has(&structure(&source.url()), "counter of Parent.Id next 50 by 1");
    assert_eq!(connect(&source.url()).mend(&[advance(1)]).unwrap(), [None]);
}
