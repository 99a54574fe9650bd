//! Running kernels.

use std::fmt;
use std::time::Duration;

use crate::error::{borrowed, check, Result};
use crate::{sys, Argument, Launch};

/// A kernel from a Rust function, a Python file or a bundle.
pub struct Kernel(pub(crate) *mut sys::tegula_kernel);

// SAFETY: any thread may use a kernel, and several at once.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// As it was defined.
    pub fn name(&self) -> &str {
        // SAFETY: the name lasts as long as the kernel.
        unsafe { borrowed(sys::tegula_kernel_name(self.0)) }
    }

    /// Compiles, tunes and loads whatever these arguments need, and runs it. On the CPU this returns when the kernel has
    /// ended, and on a GPU when it is queued.
    ///
    /// # Safety
    /// With this grid and these arguments the kernel must
    /// - reach only the arrays that it is given, and keep the promises that it makes (`assume`, `multiple_of`);
    /// - write only 0 and 1 to an array of `bool`;
    /// - be free of data races, between its programs and with whatever else uses the arrays while it runs.
    ///
    /// Memory behind an [`Argument::array`] must last until the kernel has ended.
    pub unsafe fn launch<'a>(&self, launch: impl Into<Launch<'a>>, arguments: &[Argument]) -> Result<()> {
        let launch = launch.into();
        // SAFETY: the caller vouches for the kernel, and `launch` outlasts the call.
        unsafe { check(sys::tegula_kernel_launch(self.0, &launch.raw(arguments)?)) }
    }

    /// Compiles and loads as a launch would, but runs nothing.
    pub fn prepare<'a>(&self, launch: impl Into<Launch<'a>>, arguments: &[Argument]) -> Result<()> {
        let launch = launch.into();
        // SAFETY: this follows no pointer to an array, and `launch` outlasts the call.
        unsafe { check(sys::tegula_kernel_prepare(self.0, &launch.raw(arguments)?)) }
    }

    /// Launches once, then `repeats` more times, and gives the median of those by the device's clock. On a GPU each
    /// starts with a cold L2 cache. For `repeats` of 0 it spends about 0.1 s.
    ///
    /// # Safety
    /// As for any number of calls to [`Kernel::launch`].
    pub unsafe fn time<'a>(
        &self,
        launch: impl Into<Launch<'a>>,
        arguments: &[Argument],
        repeats: u16,
    ) -> Result<Duration> {
        let launch = launch.into();
        let mut seconds = 0.0;
        // SAFETY: as in `launch`.
        unsafe { check(sys::tegula_kernel_time(self.0, &launch.raw(arguments)?, repeats.into(), &mut seconds)) }?;
        Ok(Duration::from_secs_f64(seconds))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { sys::tegula_kernel_free(self.0) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
