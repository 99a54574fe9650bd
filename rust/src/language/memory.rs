//! Loads, stores and atomics.

use std::sync::atomic::Ordering;

use super::trace::{self, apply, constant, Handle};
use super::{Integer, Number, Operand, Tile, Type};

/// A pointer, or a tile of them, to read through.
pub type Ptr<T> = Tile<*const T>;
/// A pointer, or a tile of them, to read and write through.
pub type PtrMut<T> = Tile<*mut T>;

/// `*const T` or `*mut T`.
pub trait Pointer: Type {
    /// `T`.
    type Pointee: Type;
}
impl<T: Type> Pointer for *const T {
    type Pointee = T;
}
impl<T: Type> Pointer for *mut T {
    type Pointee = T;
}

impl<P: Pointer> Tile<P> {
    /// Reads through every pointer.
    #[track_caller]
    pub fn load(self) -> Tile<P::Pointee> {
        self.then(c"load", &[])
    }

    /// Where `mask` is false this reads nothing, and gives `other`.
    #[track_caller]
    pub fn load_where(self, mask: impl Operand<bool>, other: impl Operand<P::Pointee>) -> Tile<P::Pointee> {
        self.then(c"load", &[mask.handle(), other.handle()])
    }
}

impl<T: Type> PtrMut<T> {
    /// Writes through every pointer.
    #[track_caller]
    pub fn store(self, value: impl Operand<T>) {
        apply(c"store", &[self.0, value.handle()]);
    }

    /// Writes only where `mask` is true.
    #[track_caller]
    pub fn store_where(self, mask: impl Operand<bool>, value: impl Operand<T>) {
        apply(c"store", &[self.0, value.handle(), mask.handle()]);
    }

    /// Atomically writes `value` where memory holds `expected`, and returns what it held.
    #[track_caller]
    pub fn atomic_cas(self, expected: impl Operand<T>, value: impl Operand<T>, order: Ordering) -> Tile<T> {
        self.then(c"atomic_cas", &[expected.handle(), value.handle(), semantics(order)])
    }
}

#[track_caller]
fn semantics(order: Ordering) -> Handle {
    trace::here();
    constant(match order {
        Ordering::Relaxed => c"relaxed",
        Ordering::Acquire => c"acquire",
        Ordering::Release => c"release",
        Ordering::AcqRel => c"acq_rel",
        _ => {
            trace::fail("the strongest ordering of a kernel's atomics is AcqRel");
            c""
        }
    })
}

macro_rules! atomics {
    ($($kind:ident: $method:ident $name:literal $what:literal;)*) => {$(
        impl<T: $kind> PtrMut<T> {
            #[doc = concat!("Where `mask` is true, atomically ", $what, ". Returns what memory held.")]
            #[track_caller]
            pub fn $method(self, mask: impl Operand<bool>, value: impl Operand<T>, order: Ordering) -> Tile<T> {
                self.then($name, &[value.handle(), mask.handle(), semantics(order)])
            }
        }
    )*};
}
atomics! {
    Number: atomic_add c"atomic_add" "adds `value`";
    Number: atomic_min c"atomic_min" "keeps the lesser value";
    Number: atomic_max c"atomic_max" "keeps the greater value";
    Integer: atomic_and c"atomic_and" "applies `&`";
    Integer: atomic_or c"atomic_or" "applies `|`";
    Integer: atomic_xor c"atomic_xor" "applies `^`";
    Type: atomic_xchg c"atomic_xchg" "writes `value`";
}
