//! The one mend that needs the server's help: NOT NULL is changed only by giving the column's whole definition again.

use rowproof_model::Result;
use rowproof_model::structure::{Change, Mend};

use super::Server;
use crate::mysql::{qualified, quote};
use crate::structure::mend::Target;
use crate::structure::{AskAll, all_rows};
use crate::tokens::{Syntax, listed, outermost, tokens};

/// What may come after the place for NULL or NOT NULL, in the order in which the server writes a column.
const AFTER_NULL: [&str; 9] =
    ["NOT", "NULL", "INVISIBLE", "DEFAULT", "ON", "AUTO_INCREMENT", "COMMENT", "CHECK", "WITHOUT"];

pub fn mend(ask: &mut AskAll<'_>, mends: &[Mend]) -> Result<Vec<Option<String>>> {
    let [version] = all_rows(ask, ["SELECT VERSION()".to_owned()])?;
    let server = Server::new(version.first().map_or("", |record| record.text(0)));
    let target = match () {
        () if server.is_mariadb => Target::MariaDb,
        () if server.is_mysql_since([8, 0, 16]) => Target::MySql,
        () => Target::OldMySql,
    };
    let mut statements = Vec::from_iter(mends.iter().map(|mend| target.statement(mend)));
    let redefined = Vec::from_iter(mends.iter().enumerate().filter_map(|(at, mend)| match &mend.change {
        Change::SetNullable { column, nullable } => Some((at, &mend.table, column, *nullable)),
        _ => None,
    }));
    let queries = redefined.iter().map(|(_, table, ..)| format!("SHOW CREATE TABLE {}", qualified(table)));
    let answers = ask(&Vec::from_iter(queries))?;
    for ((at, table, column, nullable), answer) in redefined.into_iter().zip(answers) {
        let definition =
            answer.ok().and_then(|rows| with_nullability(rows.first()?.text(1), column, nullable));
        // The definition has the old default, which would undo a mend of that.
        let sets_default = |other: &Mend| {
            other.table == *table
                && matches!(&other.change, Change::SetDefault { column: of, .. } if of == column)
        };
        let again = mends[..at].iter().position(sets_default).and_then(|other| statements[other].clone());
        let again = again
            .filter(|it| nullable || !it.ends_with("NULL;"))
            .map(|it| format!(" {it}"))
            .unwrap_or_default();
        statements[at] = definition.map(|it| format!("ALTER TABLE {} MODIFY {it};{again}", qualified(table)));
    }
    Ok(statements)
}

/// `None` where the server's text for the column is not sure to be exact.
fn with_nullability(table: &str, column: &str, nullable: bool) -> Option<String> {
    let tokens = tokens(table, Syntax::MySql);
    let name = quote(column);
    let item =
        listed(&tokens).0.into_iter().find(|item| outermost(item).first().is_some_and(|it| it.1 == name))?;
    let outer = outermost(item);
    if outer.iter().any(|(_, word)| *word == "GENERATED")
        || item.iter().any(|it| it.contains(['?', '\u{fffd}']))
    {
        return None;
    }
    let place = outer.iter().find(|(_, word)| AFTER_NULL.contains(word) || word.starts_with("/*!8"));
    let (kind, rest) = item.split_at(place.map_or(item.len(), |&(at, _)| at));
    let rest = match rest {
        ["NOT", _, "NULL", rest @ ..] | ["NULL", rest @ ..] => rest,
        rest => rest,
    };
    let rest = match rest.windows(3).position(|words| words == ["DEFAULT", " ", "NULL"]) {
        Some(at) => [&rest[..at], &rest[at + 3..]].concat().concat(),
        None => rest.concat(),
    };
    let nullability = if nullable { "NULL" } else { "NOT NULL" };
    Some(format!("{} {nullability} {}", kind.concat().trim(), rest.trim()).trim_end().to_owned())
}
