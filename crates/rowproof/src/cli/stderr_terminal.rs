//! The terminal that the progress bar is drawn on.

use std::io;

use console::Term;
use indicatif::TermLike;
use rowproof_model::pass_on;

/// The bar fills its line. Without this room, the `^C` that the terminal echoes would wrap, and the line below
/// the bar would be cleared in its place.
const MARGIN: u16 = 8;

#[derive(Debug)]
pub struct StderrTerminal(Term);

impl StderrTerminal {
    /// `None` unless standard error is a terminal that can redraw a line.
    pub fn open() -> Option<StderrTerminal> {
        let (terminal, is_dumb) =
            (Term::buffered_stderr(), std::env::var("TERM").is_ok_and(|name| name == "dumb"));
        (terminal.is_term() && !is_dumb).then_some(StderrTerminal(terminal))
    }

    /// Takes the bar off the screen, for an exit that cannot wait for the run.
    pub fn wipe(&self) {
        let _ = self.0.clear_line().and_then(|()| self.0.flush());
    }
}

impl TermLike for StderrTerminal {
    pass_on! { to self.0;
        fn move_cursor_up(self: &Self, lines: usize) -> io::Result<()>;
        fn move_cursor_down(self: &Self, lines: usize) -> io::Result<()>;
        fn move_cursor_right(self: &Self, columns: usize) -> io::Result<()>;
        fn move_cursor_left(self: &Self, columns: usize) -> io::Result<()>;
        fn write_line(self: &Self, text: &str) -> io::Result<()>;
        fn write_str(self: &Self, text: &str) -> io::Result<()>;
        fn clear_line(self: &Self) -> io::Result<()>;
        fn flush(self: &Self) -> io::Result<()>;
    }

    fn width(&self) -> u16 {
        self.0.size().1.saturating_sub(MARGIN).max(1)
    }
}
