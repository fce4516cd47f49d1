//! Triggers: by definition within a dialect, and by the events that set them off across dialects.

use rowproof_model::structure::{Change, Definition, Object, State, Trigger};
use rowproof_model::{Side, Sides};

use super::blurred;
use super::findings::{Finding, Findings, OTHER_DIALECT};
use super::matching::{self, Likeness, Matchable};
use super::objects::{text_of, unreadable};
use super::table::TablePair;

const UPDATE: &str = "UPDATE";

/// An event that few engines have.
const TRUNCATE: &str = "TRUNCATE";

pub(super) fn compare(pair: TablePair<'_>, findings: &mut Findings) {
    let all = Sides::from_fn(|side| pair.catalogs.triggers(side, &pair.tables[side].name).to_vec());
    if pair.is_same_dialect() {
        matching::compare(pair, all.clone(), findings);
        compare_order(pair, &all, findings);
        for trigger in &all.source {
            if blurred::has_definition(pair.structures().source, &trigger.definition)
                && !findings.has(Object::Trigger, &trigger.name)
            {
                findings.pass_over("trigger", &trigger.name, blurred::WHY);
            }
        }
        return;
    }
    // One engine's trigger for several events is several triggers in another. So each event is matched on its
    // own, and what is found about one trigger is put together again.
    let single = all.map(|triggers| triggers.into_iter().flat_map(by_event).collect::<Vec<_>>());
    let mut own = Findings::default();
    matching::compare(pair, single.as_ref().map(|triggers| triggers.iter().collect()), &mut own);
    own.found.dedup_by(|next, first| {
        let key = |it: &Finding| (it.mismatch.kind, it.mismatch.name.clone());
        let is_one_trigger = key(next) == key(first);
        for side in Side::BOTH.into_iter().filter(|_| is_one_trigger) {
            let triggers = pair.catalogs.triggers(side, &pair.tables[side].name);
            if let Some(whole) = triggers.iter().find(|trigger| trigger.name == first.mismatch.name) {
                first.mismatch.definitions[side]
                    .iter_mut()
                    .for_each(|text| *text = matching::with_state(*whole));
            }
        }
        is_one_trigger
    });
    findings.found.append(&mut own.found);
    own.unjudged.into_iter().for_each(|it| findings.pass_over(it.noun, &it.name, it.why));
}

/// Triggers that one write sets off at the same moment see each other's work, so their order is part of what they do.
fn compare_order(pair: TablePair<'_>, all: &Sides<Vec<&Trigger>>, findings: &mut Findings) {
    let is_per_statement = |it: &Trigger| text_of(&it.definition).contains("FOR EACH STATEMENT");
    // Each of the source's so far, with its copy's place in the target's order.
    let mut earlier: Vec<(&Trigger, usize)> = Vec::new();
    for &source in all.source.iter().filter(|it| it.state == State::Active) {
        let copy = all.target.iter().enumerate().find(|&(at, &target)| {
            target.state == State::Active
                && earlier.iter().all(|it| it.1 != at)
                && Trigger::likeness(pair, Sides { source, target }) == Likeness::Same
        });
        let Some((at, &target)) = copy else { continue };
        let overtaken = earlier.iter().find(|(other, place)| {
            *place > at
                && (&other.timing, is_per_statement(other)) == (&source.timing, is_per_statement(source))
                && other.events.iter().any(|event| source.events.contains(event))
        });
        if let Some((other, _)) = overtaken {
            let definitions = Sides { source, target }.map(matching::with_state);
            let reason = format!("the target fires it and `{}` in the other order", other.name);
            pair.add(
                findings,
                Finding::changed(Object::Trigger, &source.name, definitions).because(reason),
                None,
            );
        }
        earlier.push((source, at));
    }
}

fn by_event(trigger: &Trigger) -> impl Iterator<Item = Trigger> {
    let events = trigger.events.iter().filter(|event| *event != TRUNCATE || trigger.events.len() == 1);
    events.map(|event| Trigger { events: vec![event.clone()], ..trigger.clone() })
}

/// Whether `side` has a trigger that could do what a column's `on_update` does in another dialect.
pub(super) fn may_set_on_update(pair: TablePair<'_>, side: Side) -> bool {
    let mut triggers = pair.catalogs.triggers(side, &pair.tables[side].name).iter();
    !pair.is_same_dialect()
        && triggers.any(|it| it.state != State::Disabled && it.events.iter().any(|it| it == UPDATE))
}

/// Whether `side`'s `trigger` may stand for an `on_update` that only the other side's column has.
fn may_be_on_update(pair: TablePair<'_>, side: Side, trigger: &Trigger) -> bool {
    let is_set = |side: Side, name: &str| pair.column(side, name).is_some_and(|it| it.on_update.is_some());
    let is_one_sided =
        |names: &Sides<String>| is_set(side.other(), &names[side.other()]) && !is_set(side, &names[side]);
    !pair.is_same_dialect() && trigger.events == [UPDATE] && pair.paired.columns.iter().any(is_one_sided)
}

impl Matchable for Trigger {
    const ADDS_UP: bool = true;

    fn object(&self) -> Object {
        Object::Trigger
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn describe(&self) -> String {
        let events = format!("{} {}", self.timing, self.events.join(" or ")).to_lowercase();
        let replication = if self.fires_in_replication { ", in replication" } else { "" };
        format!("{events}{replication}: {}", text_of(&self.definition))
    }

    fn state(&self) -> State {
        self.state
    }

    fn is_at_work(&self) -> bool {
        self.state != State::Disabled || self.fires_in_replication
    }

    fn columns(&self) -> Vec<&str> {
        Vec::new()
    }

    fn likeness(pair: TablePair<'_>, triggers: Sides<&Trigger>) -> Likeness {
        let Sides { source, target } = triggers;
        let has_same_events = source.events == target.events;
        if !pair.is_same_dialect() {
            // What one engine does before a write, another can only do after it.
            return if has_same_events {
                Likeness::Unknown(OTHER_DIALECT.to_owned())
            } else {
                Likeness::Unrelated
            };
        }
        let is_set_off_alike = has_same_events && source.timing == target.timing;
        match (&source.definition, &target.definition) {
            (Definition::Known { normal: one, .. }, Definition::Known { normal: other, .. })
                if one == other =>
            {
                match (source.fires_in_replication, target.fires_in_replication) {
                    (true, false) => {
                        Likeness::Altered("only the source's fires for replicated rows".to_owned())
                    }
                    (false, true) => {
                        Likeness::Altered("only the target's fires for replicated rows".to_owned())
                    }
                    _ => Likeness::Same,
                }
            }
            _ if is_set_off_alike && let Some(why) = unreadable(triggers.map(|it| &it.definition)) => {
                Likeness::Unknown(why)
            }
            _ if is_set_off_alike || source.name == target.name => Likeness::Altered(String::new()),
            _ => Likeness::Unrelated,
        }
    }

    fn is_needless(&self, pair: TablePair<'_>) -> bool {
        may_be_on_update(pair, Side::Source, self)
    }

    fn is_harmful(&self, pair: TablePair<'_>) -> bool {
        !may_be_on_update(pair, Side::Target, self)
    }

    fn addition(&self, _: TablePair<'_>) -> Option<Change> {
        None
    }

    fn activation(&self) -> Change {
        Change::ActivateTrigger(self.clone())
    }
}
