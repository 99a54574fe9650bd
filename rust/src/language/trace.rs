//! A safe layer over builder.h. The library checks every handle, and ignores calls from outside a kernel.

use std::ffi::{c_void, CStr};
use std::panic::{resume_unwind, Location};
use std::{ptr, slice};

use crate::error::{contain, printable};
use crate::sys;
pub(super) use crate::sys::Handle;
use crate::Argument;

pub(super) const NONE: Handle = Handle(0);

pub(super) fn locate(place: &Location) -> bool {
    // SAFETY: the string lasts for the call.
    unsafe { sys::tegula_build_at(printable(place.file()).as_ptr(), place.line(), place.column()) != 0 }
}

/// Attributes what follows to the user's line.
#[track_caller]
pub(super) fn here() {
    assert!(locate(Location::caller()), "tiles exist only inside a kernel; launch the result of Kernel::new instead");
}

pub(super) fn fail(message: &str) {
    // SAFETY: the string lasts for the call.
    unsafe { sys::tegula_build_fail(printable(message).as_ptr()) }
}

pub(super) fn constant<'a>(value: impl Into<Argument<'a>>) -> Handle {
    scalar(value.into(), sys::NO_DTYPE)
}

pub(super) fn scalar(value: Argument, dtype: i32) -> Handle {
    // SAFETY: what the argument points to lasts for the call.
    unsafe { sys::tegula_build_constant(&value.0, dtype) }
}

pub(super) fn text(text: &str) -> Handle {
    constant(printable(text).as_c_str())
}

/// What the result points to lasts as long as the kernel's function runs.
pub(super) fn read(value: Handle) -> sys::tegula_argument {
    let mut constant = Argument::NONE.0;
    // SAFETY: the result has room.
    if unsafe { sys::tegula_build_read(value, &mut constant) } == 0 {
        // The library holds the mistake, and the function must not go on without an answer.
        resume_unwind(Box::new(()));
    }
    constant
}

#[track_caller]
pub(super) fn apply(function: &CStr, arguments: &[Handle]) -> Handle {
    apply_named(function, arguments, &[])
}

/// `names` are those of the last arguments.
#[track_caller]
pub(super) fn apply_named(function: &CStr, arguments: &[Handle], names: &[&CStr]) -> Handle {
    here();
    call(function, arguments, names)
}

/// For closures, which do not pass their caller's place on.
pub(super) fn apply_at(place: &Location, function: &CStr, arguments: &[Handle]) -> Handle {
    locate(place);
    call(function, arguments, &[])
}

fn call(function: &CStr, arguments: &[Handle], names: &[&CStr]) -> Handle {
    let mut all_names = vec![ptr::null(); arguments.len() - names.len()];
    all_names.extend(names.iter().map(|name| name.as_ptr()));
    // SAFETY: both lists have that length, and their strings last for the call.
    unsafe { sys::tegula_build_call(function.as_ptr(), arguments.as_ptr(), all_names.as_ptr(), arguments.len()) }
}

#[track_caller]
pub(super) fn item(tuple: Handle, index: usize) -> Handle {
    apply(c"[]", &[tuple, constant(index)])
}

/// # Safety
/// `context` points to an `F`, and `arguments` to `count` handles.
pub(super) unsafe extern "C" fn call_back<F: Fn(&[Handle]) -> Handle>(
    context: *mut c_void,
    arguments: *const Handle,
    count: usize,
) -> Handle {
    // SAFETY: the caller's promise.
    let (function, arguments) =
        unsafe { (&*context.cast::<F>(), if count == 0 { &[] } else { slice::from_raw_parts(arguments, count) }) };
    contain("the kernel's function", || function(arguments)).unwrap_or_else(|message| {
        fail(&message);
        NONE
    })
}

/// Calls "reduce" or "associative_scan".
#[track_caller]
pub(super) fn apply_combiner<F: Fn(&[Handle]) -> Handle>(
    function: &CStr,
    [inputs, axis]: [Handle; 2],
    combine: F,
) -> Handle {
    // SAFETY: the handle is used only in the next line, while `combine` lives.
    let combiner = unsafe { sys::tegula_build_function(call_back::<F>, ptr::from_ref(&combine).cast_mut().cast()) };
    apply(function, &[inputs, axis, combiner])
}

macro_rules! safe {
    ($($name:ident = $raw:ident($($handle:ident),*) $(-> $result:ty)?;)*) => {$(
        pub(super) fn $name($($handle: Handle),*) $(-> $result)? {
            // SAFETY: it takes no pointers.
            unsafe { sys::$raw($($handle),*) }
        }
    )*};
}
safe! {
    variable = tegula_build_variable(value) -> Handle;
    assign = tegula_build_assign(variable, value);
    begin_for = tegula_build_for(range);
    begin_while = tegula_build_while(condition);
    loop_index = tegula_build_index() -> Handle;
    repeat = tegula_build_repeat(condition) -> std::ffi::c_int;
    begin_if = tegula_build_if(condition);
    begin_else = tegula_build_else();
    end_if = tegula_build_end_if();
}
