//! The source and the target, and a pair of values with one for each.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

crate::worded! {
    /// One of the two databases in a comparison.
    pub enum Side {
        /// The truth.
        Source = "source",
        /// The copy.
        Target = "target",
    }
}

impl Side {
    /// The source, then the target.
    pub const BOTH: [Side; 2] = [Side::Source, Side::Target];

    /// The opposite side.
    pub fn other(self) -> Side {
        match self {
            Side::Source => Side::Target,
            Side::Target => Side::Source,
        }
    }
}

/// One `T` for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sides<T> {
    pub source: T,
    pub target: T,
}

impl<T> Sides<T> {
    #[inline]
    pub fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Sides { source: make(Side::Source), target: make(Side::Target) }
    }

    pub fn try_from_fn<E>(mut make: impl FnMut(Side) -> Result<T, E>) -> Result<Self, E> {
        Ok(Sides { source: make(Side::Source)?, target: make(Side::Target)? })
    }

    #[inline]
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides { source: change(self.source), target: change(self.target) }
    }

    #[inline]
    pub fn as_ref(&self) -> Sides<&T> {
        Sides { source: &self.source, target: &self.target }
    }

    #[inline]
    pub fn as_mut(&mut self) -> Sides<&mut T> {
        Sides { source: &mut self.source, target: &mut self.target }
    }

    #[inline]
    pub fn any(&self, mut test: impl FnMut(&T) -> bool) -> bool {
        test(&self.source) || test(&self.target)
    }

    #[inline]
    pub fn all(&self, mut test: impl FnMut(&T) -> bool) -> bool {
        test(&self.source) && test(&self.target)
    }
}

impl<T, E> Sides<Result<T, E>> {
    /// Both values, or every error.
    pub fn transpose(self) -> Result<Sides<T>, Vec<E>> {
        match self {
            Sides { source: Ok(source), target: Ok(target) } => Ok(Sides { source, target }),
            Sides { source, target } => Err(source.err().into_iter().chain(target.err()).collect()),
        }
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    #[inline]
    fn index(&self, side: Side) -> &T {
        match side {
            Side::Source => &self.source,
            Side::Target => &self.target,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    #[inline]
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Source => &mut self.source,
            Side::Target => &mut self.target,
        }
    }
}
