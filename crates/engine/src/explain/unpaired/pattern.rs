//! Patterns as data, so that stored differences can be put to the very test that counted them.

use rowproof_model::{ByKind, DateTime, Difference, Explanation, Kind, Row, RowBuf};
use serde::{Deserialize, Serialize};

use super::entry::{place, time_of};

/// The rows from one place to another, both included. A list of spans ascends.
pub(super) type Span = [Vec<u8>; 2];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Pattern {
    Places(Vec<Span>),
    /// A row of one value.
    Value {
        column: usize,
        value: RowBuf,
    },
    /// Both ends are included.
    Window {
        column: usize,
        from: DateTime,
        to: DateTime,
    },
}

impl Pattern {
    pub(super) fn fits(&self, place: &[u8], row: Row<'_>) -> bool {
        match self {
            Pattern::Places(spans) => holding(spans, place).is_some(),
            Pattern::Value { column, value } => row.split_each().nth(*column) == Some(value.as_row()),
            Pattern::Window { column, from, to } => {
                row.get(*column).and_then(time_of).is_some_and(|time| (*from..=*to).contains(&time))
            }
        }
    }
}

/// The position of the span that holds `place`.
pub(super) fn holding(spans: &[Span], place: &[u8]) -> Option<usize> {
    let at = spans.partition_point(|[_, last]| last.as_slice() < place);
    spans.get(at).filter(|[first, _]| first.as_slice() <= place).map(|_| at)
}

/// Which of one kind's rows an explanation counted. A row belongs to the first that holds for it, in this order.
#[derive(Serialize, Deserialize)]
pub(super) enum Claim {
    Copies,
    /// The pattern with the lower number comes first.
    Fits(usize, Pattern),
    Rest,
}

impl Claim {
    pub(super) fn written(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// The claims about missing and extra rows, in order, each with its explanation's position.
pub(crate) struct Picker(ByKind<Vec<(usize, Claim)>>);

impl Picker {
    pub(crate) fn of(explanations: &[Explanation]) -> Self {
        let of_kind = |kind| {
            let own = explanations.iter().enumerate().filter(|(_, explanation)| explanation.kind == kind);
            let claims =
                own.map(|(at, explanation)| Some((at, serde_json::from_str(&explanation.claim).ok()?)));
            // Without one of the claims, the later ones would take its rows.
            let mut claims: Vec<(usize, Claim)> = claims.collect::<Option<_>>().unwrap_or_default();
            claims.sort_by_key(|(_, claim)| match claim {
                Claim::Copies => None,
                Claim::Fits(number, _) => Some(*number),
                Claim::Rest => Some(usize::MAX),
            });
            claims
        };
        Picker(ByKind { missing: of_kind(Kind::Missing), extra: of_kind(Kind::Extra), changed: Vec::new() })
    }

    pub(crate) fn counting(&self, difference: &Difference) -> Option<usize> {
        let row = difference.row();
        let place = place(&difference.order, row, difference.subject.key_len);
        let holds = |claim: &Claim| match claim {
            Claim::Copies => difference.is_copy,
            Claim::Fits(_, pattern) => pattern.fits(&place, row),
            Claim::Rest => true,
        };
        self.0[difference.kind].iter().find(|(_, claim)| holds(claim)).map(|(at, _)| *at)
    }
}
