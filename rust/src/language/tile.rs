//! Tiles, and the kinds of their elements.

use std::marker::PhantomData;
use std::slice;

use super::trace::{self, apply, apply_named, constant, Handle};
use crate::error::printable;
use crate::{Argument, DType, Element, BF16, F16, F8E4M3, F8E5M2};

/// A run-time scalar, or a tile of any shape. Shapes broadcast as in NumPy.
pub struct Tile<T>(pub(super) Handle, PhantomData<fn() -> T>);

/// What comparisons give.
pub type Mask = Tile<bool>;

impl<T> Clone for Tile<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Tile<T> {}

/// What a tile can hold: an [`Element`], or a raw pointer to a `Type`.
pub trait Type: Copy + 'static {
    #[doc(hidden)]
    #[track_caller]
    fn dtype() -> Handle;
}

impl<T: Element> Type for T {
    fn dtype() -> Handle {
        constant(T::DTYPE)
    }
}

impl<T: Type> Type for *const T {
    fn dtype() -> Handle {
        apply_named(c"pointer_type", &[T::dtype(), constant(true)], &[c"const"])
    }
}

impl<T: Type> Type for *mut T {
    fn dtype() -> Handle {
        apply(c"pointer_type", &[T::dtype()])
    }
}

/// An integer or a float.
pub trait Number: Element {
    /// The type of a sum: integers have at least 32 bits.
    type Sum: Number;
    /// The type of a maximum or a minimum along an axis, which has at least 32 bits.
    type Wide: Number;
}
/// An integer, or `bool`.
pub trait Bits: Element {}
/// Of 8 to 64 bits, signed or not.
pub trait Integer: Number + Bits {}
/// Of 8 to 64 bits.
pub trait Float: Number {}

macro_rules! numbers {
    ($kinds:tt: $($type:ty => $sum:ty, $wide:ty;)*) => {$(
        impl Number for $type {
            type Sum = $sum;
            type Wide = $wide;
        }
        numbers!(@$kinds $type);
    )*};
    (@[$($kind:ident),*] $type:ty) => {$(impl $kind for $type {})*};
}
numbers!([Integer, Bits]: i8 => i32, i32; i16 => i32, i32; i32 => i32, i32; i64 => i64, i64;);
numbers!([Integer, Bits]: u8 => u32, i32; u16 => u32, i32; u32 => u32, u32; u64 => u64, u64;);
numbers!([Float]: F8E4M3 => F8E4M3, f32; F8E5M2 => F8E5M2, f32; F16 => F16, f32; BF16 => BF16, f32;);
numbers!([Float]: f32 => f32, f32; f64 => f64, f64;);
impl Bits for bool {}

/// A `Tile<T>`, or a constant of type `T`. The constants of floats narrower than `f32` are written as `f32`.
pub trait Operand<T>: Copy {
    #[doc(hidden)]
    #[track_caller]
    fn handle(self) -> Handle;
}

impl<T> Operand<T> for Tile<T> {
    fn handle(self) -> Handle {
        self.0
    }
}

macro_rules! constants {
    ($($type:ty => $($element:ty),+;)*) => {$(
        $(impl Operand<$element> for $type {
            fn handle(self) -> Handle {
                trace::here();
                trace::scalar(self.into(), <$element>::DTYPE as i32)
            }
        })+
        impl Value for $type {
            fn untyped(&self) -> Handle {
                constant(*self)
            }
        }
    )*};
}
constants! {
    bool => bool; i8 => i8; i16 => i16; i32 => i32; i64 => i64; u8 => u8; u16 => u16; u32 => u32; u64 => u64;
    f32 => f32, F16, BF16, F8E4M3, F8E5M2; f64 => f64;
}

impl<T> Tile<T> {
    pub(super) fn of(handle: Handle) -> Self {
        Self(handle, PhantomData)
    }
}

impl<T: Type> Tile<T> {
    /// Converts, so that a tile's elements are always what its Rust type says.
    #[track_caller]
    pub(super) fn from_result(handle: Handle) -> Self {
        Self::of(apply(c"cast", &[handle, T::dtype()]))
    }

    /// Calls a function of the language on `self` and `rest`.
    #[track_caller]
    pub(super) fn then<R: Type>(self, function: &std::ffi::CStr, rest: &[Handle]) -> Tile<R> {
        Tile::from_result(apply(function, &[&[self.0], rest].concat()))
    }

    /// A scalar with this value.
    #[track_caller]
    pub fn new(value: impl Operand<T>) -> Self {
        Self::of(value.handle())
    }

    /// Converts the elements. Floats round to the nearest even float, and toward zero to an integer.
    #[track_caller]
    pub fn to<U: Type>(self) -> Tile<U> {
        Tile::from_result(self.0)
    }

    /// Reads the elements' bits as another type of the same size.
    #[track_caller]
    pub fn bit_cast<U: Type>(self) -> Tile<U> {
        Tile::of(apply_named(c"cast", &[self.0, U::dtype(), constant(true)], &[c"bitcast"]))
    }

    /// Empty for a scalar.
    #[track_caller]
    pub fn shape(self) -> Vec<i32> {
        let shape = trace::read(apply(c".shape", &[self.0]));
        if shape.size == 0 {
            return Vec::new();
        }
        // SAFETY: a shape is a tuple of integers.
        unsafe {
            let extents = slice::from_raw_parts(shape.value.address.cast::<Argument>(), shape.size);
            extents.iter().map(|extent| extent.0.value.integer as i32).collect()
        }
    }

    /// Promises that a scalar is a multiple of `divisor`, or that each run of consecutive values starts at one.
    #[track_caller]
    pub fn multiple_of(self, divisor: i32) -> Self {
        self.then(c"multiple_of", &[constant(divisor)])
    }

    /// Prints the elements when the kernel runs.
    #[track_caller]
    pub fn print(self, prefix: &str) {
        apply(c"device_print", &[trace::text(prefix), self.0]);
    }
}

impl Mask {
    /// Promises that a scalar is true.
    #[track_caller]
    pub fn assume(self) {
        apply(c"assume", &[self.0]);
    }

    /// Fails the launch unless every element is true; checked only under the option `debug`.
    #[track_caller]
    pub fn assert(self, message: &str) {
        apply(c"device_assert", &[self.0, trace::text(message)]);
    }
}

/// An argument of [`call`]: a tile, a number, a string, a [`DType`], a shape, or `()` for Python's `None`.
pub trait Value {
    #[doc(hidden)]
    #[track_caller]
    fn untyped(&self) -> Handle;
}

impl<T> Value for Tile<T> {
    fn untyped(&self) -> Handle {
        self.0
    }
}

impl Value for &str {
    fn untyped(&self) -> Handle {
        trace::text(self)
    }
}

impl Value for DType {
    fn untyped(&self) -> Handle {
        constant(*self)
    }
}

impl Value for &[i32] {
    fn untyped(&self) -> Handle {
        apply(c"()", &self.iter().copied().map(constant).collect::<Vec<_>>())
    }
}

impl Value for () {
    fn untyped(&self) -> Handle {
        trace::NONE
    }
}

/// Any function of the language by its name, for those that have no typed form here. The result is converted to `T`:
/// `call::<f32>("libdevice.pow", &[&x, &y])`.
#[track_caller]
pub fn call<T: Type>(function: &str, arguments: &[&dyn Value]) -> Tile<T> {
    let handles: Vec<_> = arguments.iter().map(|argument| argument.untyped()).collect();
    Tile::from_result(apply(&printable(function), &handles))
}
