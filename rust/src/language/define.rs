//! From a function to a kernel.

use std::ffi::c_void;
use std::panic::Location;

use super::trace::{self, Handle};
use super::{Ptr, PtrMut, Tile};
use crate::compiler::Names;
use crate::error::{c_string, contain, created, Result};
use crate::{sys, DType, Element, Kernel};

/// What a kernel can take: a run-time scalar or pointer as a [`Tile`], a constexpr as a plain number or `bool`, or an
/// `Option` of one of these.
pub trait Parameter {
    #[doc(hidden)]
    const DECLARATION: (DType, i32);
    #[doc(hidden)]
    fn from_handle(handle: Handle) -> Self;
}

macro_rules! tiles {
    ($($tile:ty => $flags:expr;)*) => {$(
        impl<T: Element> Parameter for $tile {
            const DECLARATION: (DType, i32) = (T::DTYPE, $flags);
            fn from_handle(handle: Handle) -> Self {
                Self::of(handle)
            }
        }
    )*};
}
tiles! {
    Tile<T> => 0;
    Ptr<T> => sys::PARAMETER_POINTER | sys::PARAMETER_CONST;
    PtrMut<T> => sys::PARAMETER_POINTER;
}

macro_rules! constants {
    ($field:ident: $($type:ty => $dtype:ident),*) => {$(
        impl Parameter for $type {
            const DECLARATION: (DType, i32) = (DType::$dtype, sys::PARAMETER_CONSTEXPR);
            fn from_handle(handle: Handle) -> Self {
                // SAFETY: the library has converted the argument to the declared type.
                unsafe { trace::read(handle).value.$field as Self }
            }
        }
    )*};
}
constants!(integer: i8 => I8, i16 => I16, i32 => I32, i64 => I64);
constants!(integer: u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => U64);
constants!(real: f32 => F32, f64 => F64);

impl Parameter for bool {
    const DECLARATION: (DType, i32) = (DType::Bool, sys::PARAMETER_CONSTEXPR);
    fn from_handle(handle: Handle) -> Self {
        i64::from_handle(handle) != 0
    }
}

impl<P: Parameter> Parameter for Option<P> {
    const DECLARATION: (DType, i32) = (P::DECLARATION.0, P::DECLARATION.1 | sys::PARAMETER_OPTIONAL);
    fn from_handle(handle: Handle) -> Self {
        (handle != trace::NONE).then(|| P::from_handle(handle))
    }
}

/// A function or closure of `N` [`Parameter`]s, at most 32, that returns nothing.
pub trait Body<Parameters, const N: usize>: Send + Sync + 'static {
    #[doc(hidden)]
    const DECLARATIONS: [(DType, i32); N];
    #[doc(hidden)]
    fn run(&self, arguments: [Handle; N]);
}

macro_rules! bodies {
    () => {};
    ($first:ident $($rest:ident)*) => {
        bodies!(@$first $($rest)*);
        bodies!($($rest)*);
    };
    (@$($type:ident)*) => {
        impl<F, $($type: Parameter),*> Body<($($type,)*), { [$(stringify!($type)),*].len() }> for F
        where
            F: Fn($($type),*) + Send + Sync + 'static,
        {
            const DECLARATIONS: [(DType, i32); [$(stringify!($type)),*].len()] = [$($type::DECLARATION),*];
            #[allow(non_snake_case)]
            fn run(&self, [$($type),*]: [Handle; [$(stringify!($type)),*].len()]) {
                self($($type::from_handle($type)),*)
            }
        }
    };
}
bodies!(A0 A1 A2 A3 A4 A5 A6 A7 B0 B1 B2 B3 B4 B5 B6 B7 C0 C1 C2 C3 C4 C5 C6 C7 D0 D1 D2 D3 D4 D5 D6 D7);

impl Kernel {
    /// A kernel from a function over tiles; see [`language`](crate::language). The function is called on any thread
    /// whenever the kernel is compiled, so what it does must depend on its arguments alone. If it panics, the launch
    /// that called it returns an error.
    #[track_caller]
    pub fn new<P, B: Body<P, N>, const N: usize>(name: &str, parameter_names: [&str; N], body: B) -> Result<Self> {
        let place = Location::caller();
        let names = Names::new(&parameter_names)?;
        let parameters: Vec<_> = (B::DECLARATIONS.into_iter().zip(&names.pointers))
            .map(|((dtype, flags), &name)| sys::tegula_parameter { name, dtype: dtype as i32, flags })
            .collect();
        define(name, &parameters, move |arguments: &[Handle]| {
            trace::locate(place);
            body.run(arguments.try_into().expect("there is an argument for each parameter"));
            trace::NONE
        })
    }
}

fn define<F>(name: &str, parameters: &[sys::tegula_parameter], body: F) -> Result<Kernel>
where
    F: Fn(&[Handle]) -> Handle + Send + Sync + 'static,
{
    unsafe extern "C" fn free<F>(context: *mut c_void) {
        // SAFETY: the library calls this once, with the box that it was given.
        let body = unsafe { Box::from_raw(context.cast::<F>()) };
        // The panic hook has shown the message, and there is nobody to return it to.
        let _ = contain("a destructor", || drop(body));
    }
    let name = c_string(name)?;
    let definition = sys::tegula_definition {
        name: name.as_ptr(),
        parameters: parameters.as_ptr(),
        parameter_count: parameters.len(),
        body: trace::call_back::<F>,
        context: Box::into_raw(Box::new(body)).cast(),
        free_context: free::<F>,
    };
    // SAFETY: the names last for the call, and the library takes the context over.
    unsafe { created(|kernel| sys::tegula_kernel_define(&definition, kernel)) }.map(Kernel)
}
