//! Pairing a table's keys, indexes, checks and triggers with the target's by what they do, whatever they are called.

use rowproof_model::structure::{Change, Object, State};
use rowproof_model::{Side, Sides};

use super::findings::{Finding, Findings, noun};
use super::table::TablePair;

/// How near a target's object is to a source's, from best to worst. Their states are judged apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    Same,
    /// It may be the copy. The words follow "because".
    Unknown(String),
    /// It is an unfaithful copy. The words say how, and are empty where the definitions show that.
    Altered(String),
    Unrelated,
}

/// An object that belongs to a table.
pub(super) trait Matchable {
    /// Whether two that are alike do more than one does, and so need a copy each.
    const ADDS_UP: bool = false;

    fn object(&self) -> Object;

    /// Its own name, or else words that tell it from the table's others.
    fn name(&self) -> String;

    /// For people. It leaves out the state.
    fn describe(&self) -> String;

    fn state(&self) -> State;

    /// Whether any write meets it.
    fn is_at_work(&self) -> bool {
        self.state() != State::Disabled
    }

    /// All that it reads.
    fn columns(&self) -> Vec<&str>;

    fn likeness(pair: TablePair<'_>, objects: Sides<&Self>) -> Likeness;

    /// For a source's object that has no copy: whether the target does the same by other means.
    fn is_needless(&self, pair: TablePair<'_>) -> bool;

    /// For a target's object that is no copy: whether it could refuse or alter a row that the source takes.
    fn is_harmful(&self, pair: TablePair<'_>) -> bool;

    /// What would give the target this object of the source's.
    fn addition(&self, pair: TablePair<'_>) -> Option<Change>;

    /// What would put this object of the target's to work.
    fn activation(&self) -> Change;
}

pub(super) fn compare<T: Matchable>(pair: TablePair<'_>, all: Sides<Vec<&T>>, findings: &mut Findings) {
    let all = Sides::from_fn(|side| {
        let is_compared = |object: &&T| !pair.is_left_out(side, object.columns().into_iter());
        all[side].iter().copied().filter(is_compared).collect::<Vec<_>>()
    });
    // One faithful copy serves all the source's objects that do the same. Anything less stands for only one.
    let (mut is_taken, mut unmatched) = (vec![false; all.target.len()], Vec::new());
    for &source in &all.source {
        let mut has_copy = false;
        for (&target, is_taken) in all.target.iter().zip(&mut is_taken) {
            if T::ADDS_UP && (has_copy || *is_taken) {
                continue;
            }
            let objects = Sides { source, target };
            let is_copy =
                T::likeness(pair, objects) == Likeness::Same && state_fault(objects.map(T::state)).is_none();
            (has_copy, *is_taken) = (has_copy || is_copy, *is_taken || is_copy);
        }
        unmatched.extend((!has_copy).then_some(source));
    }
    let mut candidates = Vec::new();
    for (source_at, &source) in unmatched.iter().enumerate() {
        for (target_at, &target) in all.target.iter().enumerate() {
            let likeness = T::likeness(pair, Sides { source, target });
            // A name decides nothing but a tie.
            let is_renamed = !source.name().eq_ignore_ascii_case(&target.name());
            let rank = match likeness {
                Likeness::Same => 0,
                Likeness::Unknown(_) => 1,
                Likeness::Altered(_) => 2,
                Likeness::Unrelated => continue,
            };
            candidates.push((rank, is_renamed, source_at, target_at, likeness));
        }
    }
    candidates.sort();
    let mut nearest: Vec<Option<(&T, Likeness)>> = unmatched.iter().map(|_| None).collect();
    for (_, _, source_at, target_at, likeness) in candidates {
        if nearest[source_at].is_none() && !std::mem::replace(&mut is_taken[target_at], true) {
            nearest[source_at] = Some((all.target[target_at], likeness));
        }
    }
    for (source, nearest) in unmatched.into_iter().zip(nearest) {
        match nearest {
            Some((target, likeness)) => report_unfaithful(pair, Sides { source, target }, likeness, findings),
            None => report_missing(pair, source, findings),
        }
    }
    for (target, _) in all.target.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken) {
        if target.is_at_work() && target.is_harmful(pair) {
            let finding = Finding::extra(target.object(), &target.name(), with_state(*target));
            pair.add(findings, finding.because("it could refuse or alter a row that the source takes"), None);
        }
    }
}

fn report_missing<T: Matchable>(pair: TablePair<'_>, source: &T, findings: &mut Findings) {
    // A dump leaves out an index whose build failed, and not every engine can switch a thing off.
    let is_idle = match source.state() {
        State::Invalid => true,
        State::Disabled => !pair.is_same_dialect(),
        _ => false,
    };
    if !is_idle && !source.is_needless(pair) {
        let can_be_added =
            source.state() != State::Disabled && pair.has_partners(source.columns().into_iter());
        let change = can_be_added.then(|| source.addition(pair)).flatten();
        pair.add(findings, Finding::missing(source.object(), &source.name(), with_state(source)), change);
    }
}

fn report_unfaithful<T: Matchable>(
    pair: TablePair<'_>,
    objects: Sides<&T>,
    likeness: Likeness,
    findings: &mut Findings,
) {
    let (source, fault) = (objects[Side::Source], state_fault(objects.map(T::state)));
    let changed = Finding::changed(source.object(), &source.name(), objects.map(with_state));
    match (likeness, fault) {
        (Likeness::Altered(how), _) => pair.add(findings, changed.because(how), None),
        (_, Some(fault)) => {
            let change = (source.state() == State::Active).then(|| objects.target.activation());
            pair.add(findings, changed.because(fault), change);
        }
        (Likeness::Unknown(why), None) => findings.pass_over(noun(source.object()), &source.name(), why),
        (Likeness::Same | Likeness::Unrelated, None) => {}
    }
}

/// How the target's state falls short of the source's, or goes beyond it in a way that could refuse a row.
fn state_fault(states: Sides<State>) -> Option<&'static str> {
    match (states.source, states.target) {
        (source, target) if source == target => None,
        (State::Disabled, _) => Some("it is disabled in the source, and at work in the target"),
        (_, State::Active) | (State::Invalid, _) => None,
        (_, State::NotValidated) => Some("the target's stored rows were never checked against it"),
        (_, State::Invalid) => Some("the target's is invalid"),
        (_, State::Invisible) => Some("the target's queries do not use it"),
        (_, State::Disabled) => Some("the target's is disabled"),
    }
}

pub(super) fn with_state<T: Matchable>(object: &T) -> String {
    let state = match object.state() {
        State::Active => "",
        State::NotValidated => ", not validated",
        State::Invalid => ", invalid",
        State::Invisible => ", invisible",
        State::Disabled => ", disabled",
    };
    object.describe() + state
}
