//! For the tests of each format: every way to scan the same rows must agree.

use std::sync::Arc;

use rowproof_model::{
    Advice, Column, Fill, Hashers, Hashes, Result, RowBuf, RowHasher, Scan, Sieve, Type, Value, each_batch,
};

/// Against columns of `kinds`, which are called `a`, `b` and so on.
pub(crate) fn advice(settings: &str, kinds: &[Type]) -> Advice {
    let column = |(kind, name): (&Type, char)| Column {
        name: name.to_string(),
        kind: kind.clone(),
        nullable: true,
        ..Column::default()
    };
    let settings = settings.split_whitespace().map(str::to_owned).collect();
    Advice { settings, partners: kinds.iter().zip('a'..).map(column).collect(), ..Advice::default() }
}

/// With `|` between the values, and text in quotes.
pub(crate) fn shown(rows: &[RowBuf]) -> Vec<String> {
    let value = |value| if let Value::Text(_) = value { format!("'{value}'") } else { value.to_string() };
    rows.iter().map(|row| Vec::from_iter(row.as_row().values().map(value)).join("|")).collect()
}

pub(crate) fn rows(scan: &mut dyn Scan) -> Result<Vec<RowBuf>> {
    let mut rows = Vec::new();
    each_batch(scan, &mut |batch| rows.extend(batch.rows().map(|row| row.to_buf())))?;
    Ok(rows)
}

/// The rows of the scans that `open` gives, once their hashes and a sifted scan are seen to agree with them.
pub(crate) fn agreed<'a>(
    columns: usize,
    open: impl Fn() -> Result<Box<dyn Scan + 'a>>,
) -> Result<Vec<RowBuf>> {
    let inputs = Vec::from_iter((0..columns).map(|at| (at, false)));
    let key = RowHasher::new(2, &inputs[columns.saturating_sub(1)..]);
    let hashers = Hashers { row: RowHasher::new(1, &inputs), key: key.clone() };
    let (all, hashed) = (rows(&mut *open()?), hashes(&mut *open()?, &hashers));
    assert_eq!(all.as_ref().err().is_some(), hashed.as_ref().err().is_some());
    let all = all?;
    let expected = all.iter().map(|row| (hashers.row.hash(row.as_row()), key.hash(row.as_row())));
    assert!(expected.eq(hashed?), "the hashes are not those of the rows");
    for (one_in, remainder) in [(2, 0), (2, 1), (64, 0)] {
        let passes = move |hash: u64| hash % one_in == remainder;
        let mut sifted = open()?;
        sifted.sift(&Sieve { key: key.clone(), passes: Arc::new(passes) });
        let expected = all.iter().filter(|row| passes(key.hash(row.as_row())));
        assert!(expected.eq(&rows(&mut *sifted)?), "other rows have passed the sieve");
    }
    Ok(all)
}

fn hashes(scan: &mut dyn Scan, hashers: &Hashers) -> Result<Vec<(u64, u64)>> {
    let (mut all, mut some, mut fill) = (Vec::new(), Hashes::default(), Fill::More);
    while fill == Fill::More {
        fill = scan.fill_hashes(hashers, &mut some)?;
        all.extend(some.rows.iter().copied().zip(some.keys.iter().copied()));
    }
    Ok(all)
}
