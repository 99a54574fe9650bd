//! What kernels are given.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;

use crate::sys::{self, tegula_argument, Payload};
use crate::{Buffer, DType, Device, Element};

/// One argument of a launch: an array, a number, a constant or an option such as `num_warps`. [`args!`](crate::args)
/// makes lists of them.
///
/// A number takes its parameter's type. Where a Python kernel declares none, an integer is an int32 if it fits, and a
/// float is a float32; [`Argument::typed`] chooses another.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Argument<'a>(pub(crate) tegula_argument, PhantomData<&'a ()>);

impl<'a> Argument<'a> {
    /// Python's `None`, and the `None` of an optional parameter.
    pub const NONE: Self = Self::new(sys::NONE, Payload { integer: 0 });

    const fn new(kind: i32, value: Payload) -> Self {
        let (name, device, storage) = (ptr::null(), ptr::null_mut(), ptr::null());
        Self(
            tegula_argument { name, kind, dtype: sys::NO_DTYPE, value, device, storage, size: 0, flags: 0 },
            PhantomData,
        )
    }

    /// `len` elements in memory that something else manages. The kernel may reach no others through this argument.
    pub fn array<T: Element>(device: Device, first: *const T, len: usize) -> Self {
        let mut array = Self::new(sys::POINTER, Payload { address: first.cast() }).typed(T::DTYPE);
        array.0.device = device.0;
        array.0.storage = first.cast();
        array.0.size = len.saturating_mul(size_of::<T>());
        array
    }

    /// A tuple, for a Python kernel.
    pub fn tuple(items: &'a [Argument<'a>]) -> Self {
        let mut tuple = Self::new(sys::TUPLE, Payload { address: items.as_ptr().cast() });
        tuple.0.size = items.len();
        tuple
    }

    /// Passes it by name, not by position.
    pub fn named(mut self, name: &'a CStr) -> Self {
        self.0.name = name.as_ptr();
        self
    }

    /// Gives a number a type, or reads an array's bytes as elements of one.
    pub fn typed(mut self, dtype: DType) -> Self {
        self.0.dtype = dtype as i32;
        self
    }
}

macro_rules! conversions {
    ($($($type:ty),+ => |$value:ident| $argument:expr;)*) => {$($(
        impl From<$type> for Argument<'_> {
            fn from($value: $type) -> Self {
                $argument
            }
        }
    )+)*};
}
conversions! {
    bool => |truth| Self::new(sys::BOOL, Payload { integer: truth.into() });
    i64 => |integer| Self::new(sys::INTEGER, Payload { integer });
    i8, i16, i32, u8, u16, u32 => |number| Self::from(i64::from(number));
    u64 => |number| i64::try_from(number).map_or(Self::from(number as i64).typed(DType::U64), Self::from);
    isize => |number| Self::from(number as i64);
    usize => |number| Self::from(number as u64);
    f64 => |real| Self::new(sys::FLOAT, Payload { real });
    f32 => |number| Self::from(f64::from(number));
    DType => |dtype| Self::new(sys::DTYPE, Payload { integer: 0 }).typed(dtype);
}

impl<'a> From<&'a CStr> for Argument<'a> {
    fn from(text: &'a CStr) -> Self {
        Self::new(sys::STRING, Payload { address: text.as_ptr().cast() })
    }
}

impl<'a, A: Into<Argument<'a>>> From<Option<A>> for Argument<'a> {
    fn from(maybe: Option<A>) -> Self {
        maybe.map_or(Self::NONE, Into::into)
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::array(buffer.device(), buffer.as_ptr(), buffer.len())
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::from(&*buffer)
    }
}

/// An array on the CPU. A launch whose kernel may write to it is refused.
impl<'a, T: Element> From<&'a [T]> for Argument<'a> {
    fn from(slice: &'a [T]) -> Self {
        let mut array = Self::array(Device::cpu(), slice.as_ptr(), slice.len());
        array.0.flags = sys::READ_ONLY;
        array
    }
}

/// An array on the CPU.
impl<'a, T: Element> From<&'a mut [T]> for Argument<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        Self::array(Device::cpu(), slice.as_mut_ptr(), slice.len())
    }
}

/// A slice of [`Argument`]s, by position and then by name: `args![&x, &mut out, n, BLOCK = 1024, num_warps = 8]`.
#[macro_export]
macro_rules! args {
    (@[$($done:expr,)*]) => {
        &[$($done),*] as &[$crate::Argument]
    };
    (@[$($done:expr,)*] $name:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::args!(@[$($done,)* $crate::Argument::from($value).named(const {
            match ::std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }),] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $value:expr $(, $($rest:tt)*)?) => {
        $crate::args!(@[$($done,)* $crate::Argument::from($value),] $($($rest)*)?)
    };
    ($($arguments:tt)*) => {
        $crate::args!(@[] $($arguments)*)
    };
}
