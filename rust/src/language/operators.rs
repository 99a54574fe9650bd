//! Operators and comparisons. Both operands have one element type; `/` and `%` on integers round toward zero.

use std::ops::*;

use super::trace::{apply, constant, Handle};
use super::{Bits, Integer, Mask, Number, Operand, Tile, Type};
use crate::{DType, Element, BF16, F16};

/// What moves a pointer, in elements: an integer, or a tile of them.
pub trait Offset: Copy {
    #[doc(hidden)]
    fn offset(self) -> Handle;
}

impl<I: Integer> Offset for Tile<I> {
    fn offset(self) -> Handle {
        self.0
    }
}

macro_rules! offsets {
    ($($type:ty),*) => {$(
        impl Offset for $type {
            fn offset(self) -> Handle {
                constant(self)
            }
        }
    )*};
}
offsets!(i32, i64, isize, u32, u64, usize);

fn is_float<T: Element>() -> bool {
    T::DTYPE as i32 >= DType::F16 as i32
}

/// An operator on tiles of `$kind`, its assigning form, and its form with a constant of each listed type on the left.
macro_rules! operator {
    ($trait:ident::$method:ident, $assign:ident::$assign_method:ident, $kind:ident, $name:expr,
     [$($constant:ty => $element:ty),*]) => {
        impl<T: $kind, R: Operand<T>> $trait<R> for Tile<T> {
            type Output = Self;
            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.then($name, &[other.handle()])
            }
        }
        impl<T, R> $assign<R> for Tile<T>
        where
            Self: $trait<R, Output = Self>,
        {
            #[track_caller]
            fn $assign_method(&mut self, other: R) {
                *self = (*self).$method(other);
            }
        }
        $(impl $trait<Tile<$element>> for $constant {
            type Output = Tile<$element>;
            #[track_caller]
            fn $method(self, other: Tile<$element>) -> Tile<$element> {
                Tile::<$element>::new(self).$method(other)
            }
        })*
    };
}

macro_rules! on_integers {
    ($($head:tt)::+, $($assign:tt)::+, $kind:ident, $name:expr $(, $constant:ty => $element:ty)*) => {
        operator!($($head)::+, $($assign)::+, $kind, $name, [
            i8 => i8, i16 => i16, i32 => i32, i64 => i64, u8 => u8, u16 => u16, u32 => u32, u64 => u64
            $(, $constant => $element)*
        ]);
    };
}

macro_rules! on_numbers {
    ($($head:tt)::+, $($assign:tt)::+, $name:expr) => {
        on_integers!($($head)::+, $($assign)::+, Number, $name, f32 => F16, f32 => BF16, f32 => f32, f64 => f64);
    };
}

on_numbers!(Add::add, AddAssign::add_assign, c"+");
on_numbers!(Sub::sub, SubAssign::sub_assign, c"-");
on_numbers!(Mul::mul, MulAssign::mul_assign, c"*");
on_numbers!(Div::div, DivAssign::div_assign, if is_float::<T>() { c"/" } else { c"//" });
on_numbers!(Rem::rem, RemAssign::rem_assign, c"%");
on_integers!(BitAnd::bitand, BitAndAssign::bitand_assign, Bits, c"&", bool => bool);
on_integers!(BitOr::bitor, BitOrAssign::bitor_assign, Bits, c"|", bool => bool);
on_integers!(BitXor::bitxor, BitXorAssign::bitxor_assign, Bits, c"^", bool => bool);
on_integers!(Shl::shl, ShlAssign::shl_assign, Integer, c"<<");
on_integers!(Shr::shr, ShrAssign::shr_assign, Integer, c">>");

macro_rules! on_pointers {
    ($($trait:ident::$method:ident, $pointer:ty, $name:expr;)*) => {$(
        impl<T: Type, R: Offset> $trait<R> for Tile<$pointer> {
            type Output = Self;
            #[track_caller]
            fn $method(self, elements: R) -> Self {
                self.then($name, &[elements.offset()])
            }
        }
    )*};
}
on_pointers! {
    Add::add, *const T, c"+";
    Add::add, *mut T, c"+";
    Sub::sub, *const T, c"-";
    Sub::sub, *mut T, c"-";
}

impl<T: Number> Neg for Tile<T> {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        self.then(c"-", &[])
    }
}

impl<T: Bits> Not for Tile<T> {
    type Output = Self;
    #[track_caller]
    fn not(self) -> Self {
        self.then(c"~", &[])
    }
}

macro_rules! comparisons {
    ($($method:ident $name:literal $spelling:literal),*) => {
        /// Rust's comparison operators must give a `bool`, so these are methods.
        impl<T: Type> Tile<T> {$(
            #[doc = concat!("`self ", $spelling, " other`, element by element.")]
            #[track_caller]
            pub fn $method(self, other: impl Operand<T>) -> Mask {
                Tile::of(apply($name, &[self.0, other.handle()]))
            }
        )*}
    };
}
comparisons!(eq c"==" "==", ne c"!=" "!=", lt c"<" "<", le c"<=" "<=", gt c">" ">", ge c">=" ">=");
