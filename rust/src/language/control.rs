//! Run-time loops and branches. Rust's own `for` unrolls, and its `if` compiles one side.
//!
//! The closures are `Fn`, and run when the kernel is compiled: what changes at run time goes in and out as a [`State`].

use std::marker::PhantomData;

use super::trace::{self, apply, apply_named, constant, here, Handle};
use super::{Integer, Mask, Operand, Tile};

/// What loops carry and branches give: a tile, or a tuple or an array of `State`s.
pub trait State: Copy {
    #[doc(hidden)]
    fn flatten(self, handles: &mut Vec<Handle>);
    #[doc(hidden)]
    fn rebuild(next: &mut dyn FnMut() -> Handle) -> Self;
}

impl<T> State for Tile<T> {
    fn flatten(self, handles: &mut Vec<Handle>) {
        handles.push(self.0);
    }
    fn rebuild(next: &mut dyn FnMut() -> Handle) -> Self {
        Self::of(next())
    }
}

impl State for () {
    fn flatten(self, _: &mut Vec<Handle>) {}
    fn rebuild(_: &mut dyn FnMut() -> Handle) {}
}

impl<S: State, const N: usize> State for [S; N] {
    fn flatten(self, handles: &mut Vec<Handle>) {
        self.into_iter().for_each(|part| part.flatten(handles));
    }
    fn rebuild(next: &mut dyn FnMut() -> Handle) -> Self {
        std::array::from_fn(|_| S::rebuild(next))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: State, $($rest: State),*> State for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn flatten(self, handles: &mut Vec<Handle>) {
                let ($first, $($rest),*) = self;
                $first.flatten(handles);
                $($rest.flatten(handles);)*
            }
            fn rebuild(next: &mut dyn FnMut() -> Handle) -> Self {
                ($first::rebuild(next), $($rest::rebuild(next)),*)
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);

pub(super) fn handles_of(state: impl State) -> Vec<Handle> {
    let mut handles = Vec::new();
    state.flatten(&mut handles);
    handles
}

pub(super) fn state_of<S: State>(handles: &[Handle]) -> S {
    let mut handles = handles.iter();
    S::rebuild(&mut || *handles.next().expect("there is a handle for each tile"))
}

/// New variables with the same values, which later assignments to the old ones leave alone.
fn copy<S: State>(state: S) -> S {
    state_of(&handles_of(state).into_iter().map(trace::variable).collect::<Vec<_>>())
}

#[track_caller]
fn assign<S: State>(variables: S, values: S) {
    here();
    for (variable, value) in handles_of(variables).into_iter().zip(handles_of(values)) {
        trace::assign(variable, value);
    }
}

/// The iterations of a run-time loop; see [`range`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Range<T> {
    bounds: [Handle; 3],
    num_stages: i32,
    unroll: i32,
    flatten: bool,
    index: PhantomData<T>,
}

/// `start..end`, at run time.
#[track_caller]
pub fn range<T: Integer>(start: impl Operand<T>, end: impl Operand<T>) -> Range<T> {
    let bounds = [start.handle(), end.handle(), constant(1)];
    Range { bounds, num_stages: 0, unroll: 0, flatten: false, index: PhantomData }
}

impl<T: Integer> Range<T> {
    /// A negative step counts down.
    #[track_caller]
    pub fn step_by(mut self, step: impl Operand<T>) -> Self {
        self.bounds[2] = step.handle();
        self
    }

    /// A hint: how many iterations' loads are under way at once.
    pub fn num_stages(self, num_stages: i32) -> Self {
        Self { num_stages, ..self }
    }

    /// A hint: how many iterations to unroll.
    pub fn unroll(self, unroll: i32) -> Self {
        Self { unroll, ..self }
    }

    /// A hint: to make one loop of this and those inside it.
    pub fn flatten(self) -> Self {
        Self { flatten: true, ..self }
    }

    /// Carries a state through the iterations. Its tiles must keep their shapes.
    #[track_caller]
    pub fn fold<S: State>(self, initial: S, body: impl Fn(S, Tile<T>) -> S) -> S {
        let hints = [constant(self.num_stages), constant(self.unroll), constant(self.flatten)];
        let range = apply_named(c"range", &[self.bounds, hints].concat(), &[c"flatten"]);
        let state = copy(initial);
        trace::begin_for(range);
        loop {
            assign(state, body(copy(state), Tile::from_result(trace::loop_index())));
            if trace::repeat(trace::NONE) == 0 {
                return state;
            }
        }
    }

    /// Runs `body` for each index.
    #[track_caller]
    pub fn for_each(self, body: impl Fn(Tile<T>)) {
        self.fold((), |(), index| body(index));
    }
}

/// Applies `body` to a state for as long as `condition` gives a true scalar.
#[track_caller]
pub fn while_loop<S: State>(initial: S, condition: impl Fn(S) -> Mask, body: impl Fn(S) -> S) -> S {
    let enters = condition(initial);
    here();
    let state = copy(initial);
    trace::begin_while(enters.0);
    loop {
        let next = body(copy(state));
        let repeats = condition(next);
        assign(state, next);
        if trace::repeat(repeats.0) == 0 {
            return state;
        }
    }
}

/// A run-time `if` and `else` on a scalar. Both sides must give tiles of the same shapes.
#[track_caller]
pub fn branch<S: State>(condition: Mask, then: impl Fn() -> S, otherwise: impl Fn() -> S) -> S {
    here();
    let result = S::rebuild(&mut || trace::variable(trace::NONE));
    trace::begin_if(condition.0);
    assign(result, then());
    trace::begin_else();
    assign(result, otherwise());
    trace::end_if();
    result
}

/// A run-time `if` on a scalar.
#[track_caller]
pub fn when(condition: Mask, then: impl Fn()) {
    branch(condition, then, || ());
}

/// Python's `static_assert`. Autotuning skips a configuration that fails it.
#[track_caller]
pub fn require(condition: bool, message: &str) {
    apply(c"static_assert", &[constant(condition), trace::text(message)]);
}
