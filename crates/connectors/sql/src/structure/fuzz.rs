use rowproof_testkit::fuzz;

use super::tests::{MEANINGS, OWN, condition};
use crate::tokens::{Syntax, listed, tokens};

#[test]
fn expressions() {
    let samples = Vec::from_iter(MEANINGS.iter().copied().flatten().chain(OWN).map(|(_, text)| *text));
    let words = "( ) [ ] ' \" ` \\ $a$ E' /* */ -- # :: é 1e+ 1e999999999 0x x' CASE NOT IN IS , . COLLATE";
    fuzz::text(300, &samples, words, |text| {
        let is_read = |syntax| {
            listed(&tokens(text, syntax));
            condition(syntax, text).columns().next().is_some()
        };
        [Syntax::Postgres, Syntax::MySql, Syntax::Sqlite].map(is_read).contains(&true)
    });
}
