//! How likely it is that rows which were lost at random would make a pattern.

/// The natural logarithm of a probability, or of a bound on one. The chances of independent things add up.
pub(super) type Chance = f64;

/// Whether random damage would do it in at most one table of 100,000.
pub(super) fn is_remote(chance: Chance) -> bool {
    chance <= 1e-5_f64.ln()
}

/// What it costs to have chosen the best of `choices`.
pub(super) fn among(choices: u64) -> Chance {
    (choices.max(1) as f64).ln()
}

/// That `given` rows are all lost, when `lost` of `rows` are.
pub(super) fn all_lost(given: u64, lost: u64, rows: u64) -> Chance {
    // Stopping early leaves a bound, and no choice is wide enough to make up for this much.
    const DECISIVE: Chance = -100_000.0;
    let mut chance = 0.0;
    for at in 0..given.min(lost) {
        chance += ((lost - at) as f64 / (rows.max(lost) - at) as f64).ln();
        if chance < DECISIVE {
            break;
        }
    }
    chance
}

/// That at least `hits` of `tries` succeed, when each does with the probability `share`. This is Chernoff's bound.
pub(super) fn at_least(hits: u64, tries: u64, share: f64) -> Chance {
    let (hits, misses, tries) = (hits as f64, (tries - hits) as f64, tries as f64);
    let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (expected / seen).ln() } else { 0.0 };
    if hits > tries * share { term(hits, tries * share) + term(misses, tries * (1.0 - share)) } else { 0.0 }
}
