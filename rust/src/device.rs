//! Where kernels run.

use std::ffi::{c_char, c_void};
use std::{fmt, ptr};

use crate::error::{borrowed, c_string, check, created, Result};
use crate::sys;

/// The CPU or a GPU. A CUDA device uses the current context if that is one of its own, and else its primary one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(pub(crate) *mut sys::tegula_device);

// SAFETY: a device lasts as long as the process, and any thread may use it.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    fn at(index: usize) -> Self {
        // SAFETY: any index is allowed.
        Self(unsafe { sys::tegula_device_at(index) })
    }

    /// The CPU, then the GPUs.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..).map(Self::at).take_while(|device| !device.0.is_null())
    }

    /// The host's own processors.
    pub fn cpu() -> Self {
        Self::at(0)
    }

    /// The first GPU, or the CPU if there is none.
    pub fn best() -> Result<Self> {
        // SAFETY: the name may be null.
        unsafe { created(|device| sys::tegula_device_find(ptr::null(), device)) }.map(Self)
    }

    /// By a name such as "cpu", "cuda" or "cuda:1".
    pub fn find(name: &str) -> Result<Self> {
        let name = c_string(name)?;
        // SAFETY: the name lasts for the call.
        unsafe { created(|device| sys::tegula_device_find(name.as_ptr(), device)) }.map(Self)
    }

    fn text(self, query: unsafe extern "C" fn(*const sys::tegula_device) -> *const c_char) -> &'static str {
        // SAFETY: a device's strings last as long as it does.
        unsafe { borrowed(query(self.0)) }
    }

    /// "cpu", "cuda:0".
    pub fn name(self) -> &'static str {
        self.text(sys::tegula_device_name)
    }

    /// "NVIDIA H100 80GB HBM3".
    pub fn model(self) -> &'static str {
        self.text(sys::tegula_device_model)
    }

    /// The target to build a bundle for: "cpu", "sm_90".
    pub fn target(self) -> &'static str {
        self.text(sys::tegula_device_target)
    }

    /// The number of multiprocessors, or of the CPU's threads.
    pub fn processors(self) -> i32 {
        // SAFETY: the device is valid.
        unsafe { sys::tegula_device_processors(self.0) }
    }

    /// Waits for all streams, and reports a kernel that failed.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the device is valid.
        unsafe { check(sys::tegula_device_synchronize(self.0)) }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A GPU's queue of work. The CPU ignores it.
#[derive(Clone, Copy, Debug)]
pub struct Stream(pub(crate) *mut c_void);

impl Stream {
    /// The driver's default stream, which a [`Buffer`](crate::Buffer)'s copies use.
    pub const DEFAULT: Self = Self(ptr::null_mut());

    /// # Safety
    /// `stream` is a `CUstream`, `cudaStream_t` or `hipStream_t` that lasts while this is used.
    pub unsafe fn from_raw(stream: *mut c_void) -> Self {
        Self(stream)
    }
}
