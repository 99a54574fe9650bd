//! The types of what arrays and tiles hold.

/// An element type as a value, for a constexpr parameter of a Python kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    Bool = 1,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    F8E4M3,
    F8E5M2,
}

mod sealed {
    pub trait Sealed {}
}

/// Plain data that kernels compute with, for which all-zero bytes are a value.
pub trait Element: Copy + Default + Send + Sync + 'static + sealed::Sealed {
    /// The type as a value.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}
elements!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(F16 => F16, BF16 => BF16, f32 => F32, f64 => F64, F8E4M3 => F8E4M3, F8E5M2 => F8E5M2);

/// The bits of an IEEE half-precision float.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct F16(pub u16);

/// The bits of a bfloat16: the upper half of an `f32`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct BF16(pub u16);

/// The bits of a `tl.float8e4nv`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct F8E4M3(pub u8);

/// The bits of a `tl.float8e5`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct F8E5M2(pub u8);

/// Drops low bits, rounding to the nearest even number.
fn shorten(bits: u32, dropped: u32) -> u16 {
    ((bits + (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped) as u16
}

impl F16 {
    const LEAST: f32 = 1.0 / (1 << 24) as f32;
    /// How much greater the exponent's bias is in an `f32`, at its place there.
    const REBIAS: u32 = (127 - 15) << 23;

    /// Rounds to the nearest even.
    pub fn from_f32(value: f32) -> Self {
        let size = match value.abs() {
            size if size.is_nan() => 0x7E00,
            size if size >= 65520.0 => 0x7C00,
            size if size < 1024.0 * Self::LEAST => (size / Self::LEAST).round_ties_even() as u16,
            size => shorten(size.to_bits() - Self::REBIAS, 13),
        };
        Self(size | (u16::from(value.is_sign_negative()) << 15))
    }

    /// Exact.
    pub fn to_f32(self) -> f32 {
        let size = match self.0 & 0x7FFF {
            bits @ ..0x400 => f32::from(bits) * Self::LEAST,
            bits @ ..0x7C00 => f32::from_bits((u32::from(bits) << 13) + Self::REBIAS),
            0x7C00 => f32::INFINITY,
            _ => f32::NAN,
        };
        f32::from_bits(size.to_bits() | (u32::from(self.0 >> 15) << 31))
    }
}

impl BF16 {
    /// Rounds to the nearest even.
    pub fn from_f32(value: f32) -> Self {
        Self(if value.is_nan() { 0x7FC0 } else { shorten(value.to_bits(), 16) })
    }

    /// Exact.
    pub fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}
