//! What is found about one table, or about the objects of no table: the mismatches, and what could not be judged.

use rowproof_model::structure::{Change, Mend, Object, Structure, Table, Unread};
use rowproof_model::{Kind, Mismatch, Side, Sides, TableName};

/// A mismatch, and the change that would mend it.
pub(super) struct Finding {
    pub mismatch: Mismatch,
    pub mend: Option<Mend>,
    pub is_of_partition: bool,
}

/// Something that exists, and of which it cannot be said whether the target has kept it.
#[derive(PartialEq)]
pub(super) struct Unjudged {
    /// Its plural ends in an added `s`.
    pub noun: &'static str,
    pub name: String,
    /// To follow "because".
    pub why: String,
}

#[derive(Default)]
pub(super) struct Findings {
    pub found: Vec<Finding>,
    pub unjudged: Vec<Unjudged>,
}

/// The reason why most things cannot be judged.
pub(super) const OTHER_DIALECT: &str = "each engine has it in its own words";

impl Finding {
    pub(super) fn missing(object: Object, name: &str, source: String) -> Finding {
        Finding::new(object, Kind::Missing, name, Sides { source: Some(source), target: None })
    }

    pub(super) fn extra(object: Object, name: &str, target: String) -> Finding {
        Finding::new(object, Kind::Extra, name, Sides { source: None, target: Some(target) })
    }

    pub(super) fn changed(object: Object, name: &str, definitions: Sides<String>) -> Finding {
        Finding::new(object, Kind::Changed, name, definitions.map(Some))
    }

    fn new(object: Object, kind: Kind, name: &str, definitions: Sides<Option<String>>) -> Finding {
        let name = name.to_owned();
        let mismatch = Mismatch { object, kind, name, definitions, reason: None, statement: None };
        Finding { mismatch, mend: None, is_of_partition: false }
    }

    pub(super) fn because(mut self, reason: impl Into<String>) -> Finding {
        self.mismatch.reason = Some(reason.into()).filter(|reason| !reason.is_empty());
        self
    }

    /// `table` is the target's.
    pub(super) fn mended_by(
        mut self,
        change: Option<Change>,
        table: &Table,
        is_same_dialect: bool,
    ) -> Finding {
        self.mend = change.map(|change| Mend {
            table: table.name.clone(),
            columns: table.columns.clone(),
            is_same_dialect,
            change,
        });
        self
    }
}

impl Findings {
    /// Adds `finding` about the tables or schemas at `places`, unless it rests on a list that may be short.
    pub(super) fn add(&mut self, finding: Finding, all: Sides<&Structure>, places: Sides<&TableName>) {
        let Mismatch { object, kind, name, .. } = &finding.mismatch;
        let lacking = match kind {
            Kind::Missing => Side::Target,
            Kind::Extra => Side::Source,
            Kind::Changed => return self.found.push(finding),
        };
        match unread(all[lacking], *object, places[lacking]) {
            Some(Unread { reason, .. }) => {
                self.pass_over(noun(*object), name, format!("on the {lacking}, {reason}"))
            }
            None => self.found.push(finding),
        }
    }

    pub(super) fn has(&self, object: Object, name: &str) -> bool {
        self.found.iter().any(|it| it.mismatch.object == object && it.mismatch.name == name)
    }

    pub(super) fn pass_over(&mut self, noun: &'static str, name: &str, why: impl Into<String>) {
        let unjudged = Unjudged { noun, name: name.to_owned(), why: why.into() };
        if !self.unjudged.contains(&unjudged) {
            self.unjudged.push(unjudged);
        }
    }
}

/// Why `structure` may not list every `object` of the table, view or routine at `place`.
fn unread<'a>(structure: &'a Structure, object: Object, place: &TableName) -> Option<&'a Unread> {
    structure.unread.iter().find(|unread| {
        unread.object == object
            && unread.schema == place.schema
            && unread.table.as_ref().is_none_or(|table| *table == place.name)
    })
}

pub(super) fn noun(object: Object) -> &'static str {
    match object {
        Object::PrimaryKey => "primary key",
        Object::Unique => "unique key",
        Object::ForeignKey => "foreign key",
        Object::Index => "index definition",
        other => other.word(),
    }
}
