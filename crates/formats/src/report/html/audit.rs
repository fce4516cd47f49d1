//! A run's audit record, for the report and for the server's page.

use rowproof_model::{Audit, Side};

use super::escaped;
use crate::audit::{Seen, option_facts, period, titled_parts};

/// Nothing for a run that has no record.
pub fn audit_section(audit: &Audit) -> String {
    if audit.parts.is_empty() {
        return String::new();
    }
    let mut html = r#"<section id="audit"><h2>Audit record</h2><table class="rows">
<thead><tr><td></td><th>source</th><th>target</th></tr></thead>"#
        .to_owned();
    for (title, part) in titled_parts(audit) {
        let title = title.map(|title| title + ": ").unwrap_or_default();
        let heading = format!("{title}rowproof {}, {}", part.rowproof, period(part.started, part.ended));
        html += &format!(r#"<tbody><tr class="key"><th colspan="3">{}</th></tr>"#, escaped(&heading));
        let [source, target] = Side::BOTH.map(|side| Seen::of(part, side).labelled());
        for ((label, source), (_, target)) in source.into_iter().zip(target) {
            html +=
                &format!("<tr><th>{label}</th><td>{}</td><td>{}</td></tr>", escaped(source), escaped(target));
        }
        html += "</tbody>\n";
    }
    let option = |(name, flags): &(String, String)| {
        format!(r#"<tr><th>{}</th><td colspan="2"><bdi>{}</bdi></td></tr>"#, escaped(name), escaped(flags))
    };
    let options: String = option_facts(audit).iter().map(option).collect();
    format!(
        r#"{html}<tbody>{options}</tbody></table><p class="faint">Every other option that bears on the verdict had its
default.</p></section>"#
    )
}
