//! Reaching one of several sources, for what only its own server can answer.

use std::sync::Arc;

use rowproof_model::{Connection, Database, Error, Fence, Result, Side};

use super::{Context, Pool};

/// Starts the `Fence::native` of one of several sources. Its position follows, and then this again.
const MARK: char = '\u{1f}';

/// Says which of several sources an error is about.
pub(crate) fn in_source(name: &str, error: Error) -> Error {
    error.context(format!("`{name}`"))
}

/// A fence of the source at `position`, for `Context::ask_about`.
pub(crate) fn fence_of(position: usize, fence: Fence) -> Fence {
    Fence { native: format!("{MARK}{position}{MARK}{}", fence.native), ..fence }
}

impl Context {
    /// For a source that is the union of these, in this order.
    pub fn with_sources(self, sources: impl IntoIterator<Item = (String, Arc<dyn Database>)>) -> Context {
        let pool = |(name, database)| (name, Arc::new(Pool::new(database)));
        Context { sources: sources.into_iter().map(pool).collect(), ..self }
    }

    pub(crate) fn has_several_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Each of several sources, with its name, as the only source of a context that stops with this one.
    pub(crate) fn each_source(&self) -> impl Iterator<Item = (&str, Context)> {
        self.sources.iter().map(|(name, pool)| {
            let mut own =
                Context { stop: Arc::clone(&self.stop), sources: Vec::new(), ..self.with_own_stop() };
            (own.pools.source, own.first_answers.source) = (Arc::clone(pool), Arc::default());
            (name.as_str(), own)
        })
    }

    /// Like `ask`, on the server that `fence` is about.
    pub(crate) fn ask_about<T>(
        &self,
        (side, fence): (Side, &Fence),
        query: impl Fn(&mut dyn Connection, &Fence) -> Result<T>,
    ) -> Result<T> {
        let of_one = fence.native.strip_prefix(MARK).and_then(|rest| {
            let (position, native) = rest.split_once(MARK)?;
            Some((self.each_source().nth(position.parse().ok()?)?, native.to_owned()))
        });
        let Some(((name, own), native)) = of_one else { return self.ask(side, |it| query(it, fence)) };
        let fence = Fence { witness: fence.witness, native };
        own.ask(side, |it| query(it, &fence)).map_err(|error| blame(name, error))
    }
}

/// Like `in_source`, for an error that may be the target's.
pub(crate) fn blame(name: &str, error: Error) -> Error {
    if error.side() == Some(Side::Source) { in_source(name, error) } else { error }
}
