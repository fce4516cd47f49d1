//! Random damage has no cause, even among so few values that it often fits one by chance.

use fastrand::Rng;

use super::*;
use crate::tests::differential::seeds;

fn cents(cents: i64) -> String {
    format!("{cents}e-2")
}

fn letters(random: &mut Rng, length: std::ops::Range<usize>) -> String {
    (0..random.usize(length)).map(|_| random.alphabetic()).collect()
}

type Noise = fn(&mut Rng) -> Pair;

const NOISE: [(Heading, Noise); 18] = [
    (("one cent", "decimal(5,2)"), |random| {
        let price = random.i64(100..99_000);
        pair(cents(price), cents(price + random.choice([-1, 1]).unwrap()))
    }),
    (("one cent on 99", "decimal"), |random| {
        let price = random.i64(1..500) * 100;
        pair(cents(price - 1), cents(price))
    }),
    (("a few cents", "decimal"), |random| {
        let price = random.i64(100..99_000);
        pair(cents(price), cents(price + random.i64(-30..30)))
    }),
    (("any price", "decimal"), |random| {
        pair(cents(random.i64(..).rem_euclid(5000)), cents(random.i64(0..5000)))
    }),
    (("a small number", "bigint"), |random| pair(random.i64(0..60), random.i64(0..60))),
    (("a larger number", "bigint"), |random| pair(random.i64(-1000..1000), random.i64(-1000..1000))),
    (("another larger number", "bigint"), |random| pair(random.i64(-1000..1000), random.i64(-1000..1000))),
    (("one more", "bigint"), |random| {
        let number = random.i64(0..1 << 26);
        pair(number, number + 1)
    }),
    (("any double", "double"), |random| pair(random.f64(), cents(random.i64(0..100)))),
    (("any text", "text"), |random| pair(letters(random, 1..9), letters(random, 1..9))),
    (("a letter", "text"), |random| pair(random.alphabetic(), random.alphabetic())),
    (("a number as text", "text"), |random| pair(random.u32(..2000), random.u32(..200))),
    (("any cut", "text"), |random| {
        let text = letters(random, 60..90);
        pair(&text, &text[..random.usize(1..60)])
    }),
    (("the last letter", "text"), |random| {
        let text = letters(random, 8..10);
        pair(&text, &text[..text.len() - 1])
    }),
    (("any script", "text"), |random| pair(random.char('一'..'龥'), random.char('一'..'龥'))),
    (("any time", "timestamp"), |random| {
        pair(time(NEW_YEAR + random.i64(0..366 * DAY)), time(NEW_YEAR + random.i64(0..366 * DAY)))
    }),
    (("any midnight", "timestamp"), |random| {
        pair(time(NEW_YEAR + random.i64(0..90 * DAY)), time(NEW_YEAR + random.i64(0..90) * DAY))
    }),
    (("any hours", "timestamp"), |random| {
        let at = NEW_YEAR + random.i64(0..366 * DAY);
        pair(time(at), time(at + random.i64(-24..=24) * 3600))
    }),
];

#[test]
fn random_damage_is_unexplained() {
    let (headings, mut wrong) = (NOISE.map(|(heading, _)| heading), Vec::new());
    for seed in seeds().step_by(16) {
        let random = &mut Rng::with_seed(seed);
        let count = random.choice([1, 2, 3, 5, 8, 20, 60, 400]).unwrap();
        let rows: Vec<_> =
            (0..count).map(|_| NOISE.iter().map(|(_, noise)| noise(random)).collect()).collect();
        let claims = explain(&headings, &rows).into_iter().filter(|one| one.cause != Reason::Unexplained);
        let name = |one: &Explanation| headings[one.column.unwrap() - 1].0;
        wrong.extend(
            claims.map(|one| format!("seed {seed}, {}: {} of {count}, {}", name(&one), one.rows, one.text)),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn values_in_steps_are_not_rounded_or_cut_by_chance() {
    let random = &mut Rng::with_seed(1);
    let mut row = || {
        let (n, step) = (random.i64(100..9000), random.choice([-1, 1]).unwrap());
        let mut status = || random.choice(["paid", "paid_late", "new"]).unwrap();
        vec![
            pair(cents(n * 25), cents((n + 1) * 25)),
            pair(n * 5, (n + 1) * 5),
            pair(n * 10, (n + 1) * 10),
            pair(time(NEW_YEAR + n * 900), time(NEW_YEAR + (n + step) * 900)),
            pair(status(), status()),
        ]
    };
    let headings = [
        ("price", "decimal"),
        ("fives", "bigint"),
        ("tens", "bigint"),
        ("slot", "timestamp"),
        ("status", "text"),
    ];
    let found = explain(&headings, &Vec::from_iter((0..300).map(|_| row())));
    assert!(found.iter().all(|one| one.cause == Reason::Unexplained), "{found:#?}");
}

#[test]
fn a_column_of_few_values_has_no_constant_and_no_swap() {
    let random = &mut Rng::with_seed(1);
    let mut status =
        |common: usize| ["paid", "open", "void", "late"].get(random.usize(..common)).unwrap_or(&"shipped");
    let mut row = || [3, 3, 40].map(|common| pair(status(common), status(common))).to_vec();
    let rows: Vec<_> = (0..1500).map(|_| row()).collect();
    let found = explain(&[("one", "text"), ("another", "text"), ("skewed", "text")], &rows);
    assert!(found.iter().all(|one| one.cause == Reason::Unexplained), "{found:#?}");
}
