//! The grid; making tiles, and changing their shapes.

use std::ops::{Range, RangeFull};

use super::trace::{self, apply, apply_named, constant, item, Handle};
use super::{Integer, Operand, Tile, Type, Value};

/// This program's place along an axis of the grid.
#[track_caller]
pub fn program_id(axis: i32) -> Tile<i32> {
    Tile::of(apply(c"program_id", &[constant(axis)]))
}

/// The grid's extent along an axis.
#[track_caller]
pub fn num_programs(axis: i32) -> Tile<i32> {
    Tile::of(apply(c"num_programs", &[constant(axis)]))
}

/// The integers of `start..end`.
#[track_caller]
pub fn arange(start: i32, end: i32) -> Tile<i32> {
    Tile::of(apply(c"arange", &[constant(start), constant(end)]))
}

/// A tile filled with one scalar.
#[track_caller]
pub fn full<T: Type>(shape: impl AsRef<[i32]>, value: impl Operand<T>) -> Tile<T> {
    Tile::of(apply(c"full", &[shape.as_ref().untyped(), value.handle(), T::dtype()]))
}

/// A tile of zeros.
#[track_caller]
pub fn zeros<T: Type>(shape: impl AsRef<[i32]>) -> Tile<T> {
    Tile::of(apply(c"zeros", &[shape.as_ref().untyped(), T::dtype()]))
}

/// As an index, adds an axis of extent 1.
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

/// What [`Tile::at`] does at one axis: `..`, `start..end`, a position, or [`NewAxis`].
pub trait Index {
    #[doc(hidden)]
    #[track_caller]
    fn index(self) -> Handle;
}

macro_rules! indices {
    ($([$($generics:tt)*] $type:ty => |$self:ident| $handle:expr;)*) => {$(
        impl<$($generics)*> Index for $type {
            fn index($self) -> Handle {
                $handle
            }
        }
    )*};
}
indices! {
    [] NewAxis => |self| trace::NONE;
    [] RangeFull => |self| apply(c":", &[trace::NONE; 3]);
    [] Range<i32> => |self| apply(c":", &[constant(self.start), constant(self.end), trace::NONE]);
    [] i32 => |self| constant(self);
    [I: Integer] Tile<I> => |self| self.0;
}

/// An [`Index`], or a tuple of them.
pub trait Subscript {
    #[doc(hidden)]
    #[track_caller]
    fn subscript(self) -> Handle;
}

impl<A: Index> Subscript for A {
    fn subscript(self) -> Handle {
        self.index()
    }
}

macro_rules! subscripts {
    ($(($($index:ident $place:tt),*)),*) => {$(
        impl<$($index: Index),*> Subscript for ($($index,)*) {
            fn subscript(self) -> Handle {
                apply(c"()", &[$(self.$place.index()),*])
            }
        }
    )*};
}
subscripts!((A 0, B 1), (A 0, B 1, C 2), (A 0, B 1, C 2, D 3), (A 0, B 1, C 2, D 3, E 4));

impl<T: Type> Tile<T> {
    /// `x.at((.., NewAxis))` is Python's `x[:, None]`.
    #[track_caller]
    pub fn at(self, subscript: impl Subscript) -> Self {
        self.then(c"[]", &[subscript.subscript()])
    }

    /// Repeats the elements along new axes, and along those of extent 1.
    #[track_caller]
    pub fn broadcast_to(self, shape: impl AsRef<[i32]>) -> Self {
        self.then(c"broadcast_to", &[shape.as_ref().untyped()])
    }

    /// Keeps the elements in row-major order. One extent may be -1.
    #[track_caller]
    pub fn reshape(self, shape: impl AsRef<[i32]>) -> Self {
        self.then(c"reshape", &[shape.as_ref().untyped()])
    }

    /// Swaps the last two axes.
    #[track_caller]
    pub fn trans(self) -> Self {
        self.then(c"trans", &[])
    }

    /// Reorders the axes.
    #[track_caller]
    pub fn permute(self, axes: impl AsRef<[i32]>) -> Self {
        self.then(c"permute", &[axes.as_ref().untyped()])
    }

    /// Appends `other` along an axis.
    #[track_caller]
    pub fn cat(self, other: Self, axis: i32) -> Self {
        Self::of(apply_named(c"cat", &[self.0, other.0, constant(axis)], &[c"dim"]))
    }

    /// Stacks two tiles along a new last axis.
    #[track_caller]
    pub fn join(self, other: Self) -> Self {
        self.then(c"join", &[other.0])
    }

    /// The inverse of [`Tile::join`].
    #[track_caller]
    pub fn split(self) -> (Self, Self) {
        let both = apply(c"split", &[self.0]);
        (Self::of(item(both, 0)), Self::of(item(both, 1)))
    }

    /// Picks, for each element of `index`, that position along an axis.
    #[track_caller]
    pub fn gather<I: Integer>(self, index: Tile<I>, axis: i32) -> Self {
        self.then(c"gather", &[index.0, constant(axis)])
    }
}
