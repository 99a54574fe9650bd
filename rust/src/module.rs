//! Kernels from files.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::error::{borrowed, c_string, created, Result};
use crate::{sys, Kernel};

/// The kernels of a Python file or of a bundle, by name.
pub struct Module(*mut sys::tegula_module);

// SAFETY: any thread may use a module, and several at once.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    /// Reads the `@triton.jit` functions of a Python file, and the constants that they use. Its host code is skipped.
    #[cfg(feature = "compiler")]
    pub fn load_source(path: impl AsRef<Path>) -> Result<Self> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        // SAFETY: the path lasts for the call.
        unsafe { created(|module| sys::tegula_source_load(path.as_ptr(), module)) }.map(Self)
    }

    /// The same for text in memory, such as that of `include_str!`. Messages call it `path`.
    #[cfg(feature = "compiler")]
    pub fn from_source(text: &str, path: &str) -> Result<Self> {
        let path = c_string(path)?;
        // SAFETY: both strings last for the call.
        unsafe {
            created(|module| sys::tegula_source_from_text(text.as_ptr().cast(), text.len(), path.as_ptr(), module))
        }
        .map(Self)
    }

    /// Reads kernels that were compiled ahead of time. Damage is detected.
    ///
    /// # Safety
    /// A bundle holds machine code: load only one that you would trust as a shared library.
    pub unsafe fn load_bundle(path: impl AsRef<Path>) -> Result<Self> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        // SAFETY: the path lasts for the call.
        unsafe { created(|module| sys::tegula_bundle_load(path.as_ptr(), module)) }.map(Self)
    }

    /// The same for bytes in memory, such as those of `include_bytes!`.
    ///
    /// # Safety
    /// As for [`Module::load_bundle`].
    pub unsafe fn from_bundle(bytes: &[u8]) -> Result<Self> {
        // SAFETY: the bytes last for the call.
        unsafe { created(|module| sys::tegula_bundle_from_bytes(bytes.as_ptr().cast(), bytes.len(), module)) }.map(Self)
    }

    /// The names of all its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        // SAFETY: any index is allowed, and a name lasts as long as the module.
        (0..).map_while(|index| unsafe {
            let name = sys::tegula_module_kernel_name(self.0, index);
            (!name.is_null()).then(|| borrowed(name))
        })
    }

    /// The kernel may outlive the module.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name)?;
        // SAFETY: the name lasts for the call.
        unsafe { created(|kernel| sys::tegula_module_kernel(self.0, name.as_ptr(), kernel)) }.map(Kernel)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { sys::tegula_module_free(self.0) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.kernel_names()).finish()
    }
}
