//! The troubleshooting page quotes the program in its exact words, so that a search for a message finds it.

use std::fs;

use pulldown_cmark::{Event, Parser, Tag};

use super::flags::sources;
use super::repository;

/// The code that starts each item of a list.
fn quotations(page: &str) -> Vec<String> {
    let events = Vec::from_iter(Parser::new(page));
    let quotation = |pair: &[Event<'_>]| match pair {
        [Event::Start(Tag::Item), Event::Code(message)] => Some(message.to_string()),
        [Event::Start(Tag::Item), other] => panic!("an item starts with {other:?}, and not with a message"),
        _ => None,
    };
    events.windows(2).filter_map(quotation).collect()
}

/// A file's lines without its comments and its tests. A string that `\` continues is one line.
fn code_lines(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let joined = String::from_iter(code.split("\\\n").map(str::trim_start));
    joined.lines().filter(|line| !line.trim_start().starts_with("//")).map(str::to_owned).collect()
}

/// Whether a string in the line has the message's words in order. `…` stands for a name or a number.
fn says(line: &str, message: &str) -> bool {
    let mut strings = line.split('"').skip(1).step_by(2);
    strings.any(|string| {
        message.split('…').try_fold(string, |rest, words| Some(rest.split_once(words)?.1)).is_some()
    })
}

#[test]
fn every_message_on_the_troubleshooting_page_is_in_the_program() {
    let page = fs::read_to_string(repository().join("docs/reference/troubleshooting.md")).unwrap();
    let lines = Vec::from_iter(sources().iter().flat_map(|(_, source)| code_lines(source)));
    let mut messages = quotations(&page);
    assert!(messages.len() > 20, "only {} messages were found", messages.len());
    messages.retain(|message| !lines.iter().any(|line| says(line, message)));
    assert!(messages.is_empty(), "the program never says {messages:#?}");
}
