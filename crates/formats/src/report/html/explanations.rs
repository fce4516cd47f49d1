//! Why a table's rows differ, for the report and for the server's pages.

use rowproof_model::{Explanation, Kind, Subject, counted};

use super::escaped;
use crate::text::explanations::{example, label, largest_first};

/// A line for each cause, or nothing. `link` gets each one's position and words, as HTML, and may wrap them.
pub fn explanations_table(
    subject: &Subject,
    explanations: &[Explanation],
    has_examples: bool,
    link: &dyn Fn(usize, String) -> String,
) -> String {
    let line = |explanation: &Explanation| {
        let at = explanations.iter().position(|it| std::ptr::eq(it, explanation)).unwrap_or_default();
        let Explanation { kind, cause, rows, text, option, .. } = explanation;
        let label = match kind {
            Kind::Changed => format!("<code>{}</code>", escaped(label(subject, explanation))),
            _ => format!(r#"<span class="badge {kind}">{kind}</span>"#),
        };
        let mut words = link(at, escaped(text));
        let example = example(subject, explanation).filter(|_| has_examples);
        words.extend(example.map(|example| format!("<br/><code><bdi>{}</bdi></code>", escaped(&example))));
        words.extend(
            option.iter().map(|option| format!("<br/>If that is meant: <code>{}</code>", escaped(option))),
        );
        let rows = counted(*rows, "row");
        format!(
            r#"<tr><th>{label}</th><td class="n">{rows}</td><td>{words}</td><td class="n faint">{cause}</td></tr>"#
        )
    };
    match largest_first(explanations).into_iter().map(line).collect::<String>().as_str() {
        "" => String::new(),
        lines => format!(r#"<table class="causes"><tbody>{lines}</tbody></table>"#),
    }
}
