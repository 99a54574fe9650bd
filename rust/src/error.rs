//! Errors, and the strings and panics that meet them at the C API.

use std::ffi::{c_char, CStr, CString};
use std::fmt;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::ptr;

use crate::sys;

/// What went wrong, and whose fault it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A mistake in a kernel.
    Kernel = 1,
    /// A kernel's compile-time assertion failed.
    StaticAssert,
    /// The call was refused before anything ran.
    Argument,
    /// A valid program that the target cannot run.
    Unsupported,
    /// Too few registers, threads or bytes of memory.
    OutOfResources,
    /// The vendor's assembler refused the code.
    Assembler,
    /// A driver or the operating system failed.
    Device,
    /// A running kernel failed.
    Fault,
    /// A bug in Tegula.
    Internal,
    /// Not a bundle, a damaged one, or one of a newer format.
    Bundle,
}

/// The error of every function here.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// A result with Tegula's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Argument, message: message.into() }
    }

    pub(crate) fn into_status(self) -> sys::Status {
        // SAFETY: the string lasts for the call.
        unsafe { sys::tegula_error_create(self.kind as i32, printable(&self.message).as_ptr()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Unescaped, since `main` and `unwrap` show this form and a compiler's message has several lines.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// # Safety
/// `status` is what a function of the C API has just returned.
pub(crate) unsafe fn check(status: sys::Status) -> Result<()> {
    use ErrorKind::*;
    if status.is_null() {
        return Ok(());
    }
    // SAFETY: the error is ours, and its message is copied before it is freed.
    unsafe {
        let number = sys::tegula_error_get_kind(status);
        let kinds = [Kernel, StaticAssert, Argument, Unsupported, OutOfResources, Assembler, Device, Fault, Bundle];
        let kind = kinds.into_iter().find(|&kind| kind as i32 == number).unwrap_or(Internal);
        let message = CStr::from_ptr(sys::tegula_error_message(status)).to_string_lossy().into_owned();
        sys::tegula_error_free(status);
        Err(Error { kind, message })
    }
}

/// The handle that a function of the C API writes through its last argument.
///
/// # Safety
/// `call` returns what that function returns.
pub(crate) unsafe fn created<T>(call: impl FnOnce(*mut *mut T) -> sys::Status) -> Result<*mut T> {
    let mut handle = ptr::null_mut();
    // SAFETY: the caller's promise.
    unsafe { check(call(&mut handle)) }.map(|()| handle)
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let bytes = text.as_ref();
    CString::new(bytes).map_err(|_| Error::argument(format!("{:?} holds a zero byte", String::from_utf8_lossy(bytes))))
}

/// For text that is only shown.
pub(crate) fn printable(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// # Safety
/// `text` is a C string that lasts for `'a`.
pub(crate) unsafe fn borrowed<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("\u{FFFD}")
}

/// Runs code that the C API calls back. A panic must not leave that, so it becomes a message.
pub(crate) fn contain<T>(what: &str, body: impl FnOnce() -> T) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        format!("{what} panicked: {}", text.unwrap_or("no message"))
    })
}
