//! Reductions, which take an axis or `None` for all, and scans.

use std::ffi::CStr;
use std::panic::Location;

use super::control::{handles_of, state_of};
use super::trace::{apply, apply_at, apply_combiner, constant, item, Handle};
use super::{Number, State, Tile};

macro_rules! reductions {
    ($($method:ident $name:literal -> $result:ty: $what:literal;)*) => {
        impl<T: Number> Tile<T> {$(
            #[doc = concat!($what, " along an axis, or with `None` over all.")]
            #[track_caller]
            pub fn $method(self, axis: impl Into<Option<i32>>) -> Tile<$result> {
                self.then($name, &[constant(axis.into())])
            }
        )*}
    };
}
reductions! {
    sum c"sum" -> T::Sum: "The sum";
    max c"max" -> T::Wide: "The greatest element";
    min c"min" -> T::Wide: "The least element";
    argmax c"argmax" -> i32: "The place of the first greatest element";
    argmin c"argmin" -> i32: "The place of the first least element";
}

impl<T: Number> Tile<T> {
    /// The running sums along an axis.
    #[track_caller]
    pub fn cumsum(self, axis: i32) -> Tile<T::Sum> {
        self.then(c"cumsum", &[constant(axis)])
    }

    /// The running products along an axis.
    #[track_caller]
    pub fn cumprod(self, axis: i32) -> Self {
        self.then(c"cumprod", &[constant(axis)])
    }

    /// Ascending along an axis.
    #[track_caller]
    pub fn sort(self, axis: i32) -> Self {
        self.then(c"sort", &[constant(axis)])
    }

    /// Reversed along an axis.
    #[track_caller]
    pub fn flip(self, axis: i32) -> Self {
        self.then(c"flip", &[constant(axis)])
    }
}

#[track_caller]
fn combine_along<S: State>(function: &CStr, inputs: S, axis: Option<i32>, combine: impl Fn(S, S) -> S) -> S {
    let place = Location::caller();
    let inputs = handles_of(inputs);
    let combined = apply_combiner(function, [apply(c"()", &inputs), constant(axis)], |scalars: &[Handle]| {
        let (left, right) = scalars.split_at(inputs.len());
        let results = handles_of(combine(state_of(left), state_of(right)));
        apply_at(place, c"()", &results)
    });
    let mut results = Vec::new();
    for index in 0..inputs.len() {
        results.push(item(combined, index));
    }
    state_of(&results)
}

/// Reduces a tile, or a tuple of tiles together. `combine` gets scalars. It must be associative and commutative, and
/// can use no tile from outside.
#[track_caller]
pub fn reduce<S: State>(inputs: S, axis: impl Into<Option<i32>>, combine: impl Fn(S, S) -> S) -> S {
    combine_along(c"reduce", inputs, axis.into(), combine)
}

/// The inclusive prefixes along an axis. `combine` is as for [`reduce`], but need not commute.
#[track_caller]
pub fn scan<S: State>(inputs: S, axis: i32, combine: impl Fn(S, S) -> S) -> S {
    combine_along(c"associative_scan", inputs, Some(axis), combine)
}
