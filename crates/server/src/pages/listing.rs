//! Which items a list shows, and in what order. The page's address holds both, so that it can be kept and shared.

use maud::{Markup, html};
use rowproof_model::{Grouped, counted};
use serde::Deserialize;

use super::parts::encoded;

/// A shorter list of tables gets no filter.
pub const FEWEST_TO_FILTER: usize = 4;

/// A choice's value in the address, its label, and what it does. The first is the default.
pub type Choice<T> = (&'static str, &'static str, T);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    q: String,
    show: String,
    sort: String,
}

impl View {
    pub fn shown<T: Copy, const N: usize>(&self, choices: &[Choice<T>; N]) -> T {
        chosen(choices, &self.show)
    }

    pub fn order<T: Copy, const N: usize>(&self, choices: &[Choice<T>; N]) -> T {
        chosen(choices, &self.sort)
    }

    /// Whether `text` has every word that is sought, in any case.
    pub fn finds(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.q.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// Empty for the default view.
    pub fn query(&self) -> String {
        let given = [("q", &self.q), ("show", &self.show), ("sort", &self.sort)];
        let pairs = given.iter().filter(|(_, value)| !value.is_empty());
        Vec::from_iter(pairs.map(|(name, value)| format!("{name}={}", encoded(value)))).join("&")
    }

    /// `hint` says what can be sought.
    pub fn form<S, O>(
        &self,
        id: &str,
        action: &str,
        hint: &str,
        shown: &[Choice<S>],
        orders: &[Choice<O>],
    ) -> Markup {
        html! {
            form.filter.listing id=(id) method="get" action=(action) role="search" data-live {
                label.sought {
                    span { "Find" }
                    input type="search" name="q" value=(self.q) placeholder=(hint) autocomplete="off";
                }
                (select("Show", "show", shown, &self.show))
                (select("Order", "sort", orders, &self.sort))
                div.actions { button { "Filter" } }
            }
        }
    }
}

/// Nothing unless some tables are left out. `anchor` is their list's place on the page.
pub fn tables_shown(shown: usize, total: usize, anchor: &str) -> Markup {
    html! {
        @if shown < total {
            "Showing " (Grouped(shown as u64)) " of " (counted(total as u64, "table")) ". "
            a href={ "?" (anchor) } { "Show all" }
        }
    }
}

fn chosen<T: Copy, const N: usize>(choices: &[Choice<T>; N], value: &str) -> T {
    choices.iter().find(|choice| choice.0 == value).unwrap_or(&choices[0]).2
}

fn select<T>(label: &str, name: &str, choices: &[Choice<T>], value: &str) -> Markup {
    html! {
        label {
            span { (label) }
            select name=(name) { @for (own, words, _) in choices { option value=(own) selected[*own == value] { (words) } } }
        }
    }
}
