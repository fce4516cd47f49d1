//! What a page's code blocks ask of its reader. Settings follow the language on the fence, where GitHub hides them.
//!
//! | block | means |
//! |---|---|
//! | `sh` | a command a line; a `\` at the end continues it |
//! | `console` or `text` that starts with `$ ` | commands, each followed by [its output](super::shown) |
//! | either, with `exits=1,0` | the commands' exit statuses, which are otherwise 0 |
//! | other `text` | more output of the last `rowproof watch` or `rowproof serve`, which stay running |
//! | `sql on=ADDRESS` | statements for that server's administrator |
//! | any language, with `file=NAME` | a file to save |
//! | `python` | nothing here: the Python package's tests run it |

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub enum Action {
    Run { command: String, exit: i32, shown: String },
    Start { command: String, shown: String },
    MoreOutput { shown: String },
    Save { name: String, text: String },
    Sql { address: String, text: String },
    Other { text: String },
}

impl Action {
    /// The text by which a scene names this action.
    pub fn text(&self) -> &str {
        match self {
            Action::Run { command, .. } | Action::Start { command, .. } => command,
            Action::MoreOutput { shown } => shown,
            Action::Save { text, .. } | Action::Sql { text, .. } | Action::Other { text } => text,
        }
    }

    /// Every text that may hold an address.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Action::Sql { address, text } => vec![address.as_str(), text.as_str()],
            _ => vec![self.text()],
        }
    }
}

pub fn actions(page: &str) -> Vec<Action> {
    let (mut actions, mut fence, mut text) = (Vec::new(), String::new(), String::new());
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                fence =
                    if let CodeBlockKind::Fenced(info) = kind { info.into_string() } else { String::new() };
                text.clear();
            }
            Event::Text(more) => text += &more,
            Event::End(TagEnd::CodeBlock) => actions.extend(of_block(&fence, text.clone())),
            _ => {}
        }
    }
    actions
}

fn of_block(fence: &str, text: String) -> Vec<Action> {
    let (language, settings) = fence.split_once(' ').unwrap_or((fence, ""));
    let setting = settings.split_once('=');
    match (language, setting) {
        (_, Some(("file", name))) => vec![Action::Save { name: name.into(), text }],
        ("sql", Some(("on", address))) => vec![Action::Sql { address: address.into(), text }],
        ("python", _) => Vec::new(),
        ("sh", _) => commands(&text, "", setting),
        ("console" | "text", _) if text.starts_with("$ ") => commands(&text, "$ ", setting),
        ("text", None) => vec![Action::MoreOutput { shown: text }],
        _ => vec![Action::Other { text }],
    }
}

fn commands(block: &str, prompt: &str, setting: Option<(&str, &str)>) -> Vec<Action> {
    let mut found: Vec<(String, String)> = Vec::new();
    for line in block.replace("\\\n", "").lines().filter(|line| !line.trim().is_empty()) {
        match line.strip_prefix(prompt) {
            Some(comment) if comment.starts_with('#') => {}
            Some(command) => found.push((command.into(), String::new())),
            None => found.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    let exits: Vec<i32> = match setting {
        None => vec![0; found.len()],
        Some(("exits", list)) => list.split(',').map(|status| status.parse().unwrap()).collect(),
        Some((other, _)) => panic!("a block of commands takes no `{other}`"),
    };
    assert!(exits.len() == found.len(), "`exits` needs one status for each command of\n{block}");
    let action = |((command, shown), exit): ((String, String), i32)| {
        if ["rowproof watch ", "rowproof serve "].iter().any(|start| command.starts_with(start)) {
            let command = command.split(" #").next().unwrap().trim_end().trim_end_matches('&').into();
            Action::Start { command, shown }
        } else {
            Action::Run { command, exit, shown }
        }
    };
    found.into_iter().zip(exits).map(action).collect()
}
