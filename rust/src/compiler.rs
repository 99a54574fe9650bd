//! Autotuning, and compiling ahead of time.

use std::ffi::{c_char, CString};
use std::{ptr, slice};

use crate::error::{c_string, created, Result};
use crate::{sys, Argument, Kernel};

/// What [`Kernel::autotune`] tries, and when. Write the fields that you need, and then `..Default::default()`.
#[derive(Clone, Copy, Default)]
pub struct Tuning<'a> {
    /// Named arguments, such as `BLOCK` and `num_warps`, that are tried together.
    pub configs: &'a [&'a [Argument<'a>]],
    /// The parameters whose new values call for tuning again.
    pub key: &'a [&'a str],
    /// Arrays that are cleared before each trial, and before the launch after them.
    pub reset_to_zero: &'a [&'a str],
    /// Arrays to put back after a trial that can only run in place.
    pub restore_value: &'a [&'a str],
}

/// What [`Kernel::compile`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Tile IR as text, before optimisation. It may change with each release.
    Ir = 1,
    /// PTX, or the assembly of a CPU or an AMD GPU.
    Assembly,
    /// A cubin, a code object or an ELF object, which takes only the kernel's own parameters.
    Binary,
}

/// C strings, and a list of them that ends with null.
pub(crate) struct Names {
    _owned: Vec<CString>,
    pub pointers: Vec<*const c_char>,
}

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a &'a str>) -> Result<Self> {
        let owned = names.into_iter().map(c_string).collect::<Result<Vec<_>>>()?;
        let pointers = owned.iter().map(|name| name.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { _owned: owned, pointers })
    }
}

/// # Safety
/// `call` returns what a function of the C API that gives bytes returns.
unsafe fn bytes_from(call: impl FnOnce(*mut *mut sys::tegula_bytes) -> sys::Status) -> Result<Vec<u8>> {
    // SAFETY: the bytes are ours, and are copied before they are freed.
    unsafe {
        let bytes = created(call)?;
        let copy = slice::from_raw_parts(sys::tegula_bytes_data(bytes).cast(), sys::tegula_bytes_size(bytes)).to_vec();
        sys::tegula_bytes_free(bytes);
        Ok(copy)
    }
}

impl Kernel {
    /// Gives a kernel that times the configurations on its first launch with each key, and then runs the fastest.
    pub fn autotune(&self, tuning: Tuning) -> Result<Kernel> {
        let configs = tuning
            .configs
            .iter()
            .map(|config| sys::tegula_config { arguments: config.as_ptr().cast(), argument_count: config.len() });
        let configs: Vec<_> = configs.collect();
        let key = Names::new(tuning.key)?;
        let reset_to_zero = Names::new(tuning.reset_to_zero)?;
        let restore_value = Names::new(tuning.restore_value)?;
        let tuning = sys::tegula_tuning {
            configs: configs.as_ptr(),
            config_count: configs.len(),
            key: key.pointers.as_ptr(),
            reset_to_zero: reset_to_zero.pointers.as_ptr(),
            restore_value: restore_value.pointers.as_ptr(),
        };
        // SAFETY: all that `tuning` points to lasts for the call.
        unsafe { created(|tuned| sys::tegula_kernel_autotune(self.0, &tuning, tuned)) }.map(Kernel)
    }

    /// Compiles for a target such as "cpu" or "sm_90", on any machine.
    ///
    /// The signature gives each parameter a type or a value, by position or by name, and then any options:
    /// `"*fp32:16, i32, i32:1, BLOCK=1024, num_warps=8"`. `:16` promises a multiple of 16, and `:1` the value 1.
    pub fn compile(&self, signature: &str, target: &str, output: Output) -> Result<Vec<u8>> {
        let (signature, target) = (c_string(signature)?, c_string(target)?);
        // SAFETY: the strings last for the call.
        unsafe {
            bytes_from(|bytes| {
                sys::tegula_kernel_compile(self.0, signature.as_ptr(), target.as_ptr(), output as i32, bytes)
            })
        }
    }
}

/// Compiles each kernel with its signature (see [`Kernel::compile`]) for every target, and gives what
/// [`Module::from_bundle`](crate::Module::from_bundle) loads.
pub fn build_bundle(variants: &[(&Kernel, &str)], targets: &[&str]) -> Result<Vec<u8>> {
    let signatures = Names::new(variants.iter().map(|(_, signature)| signature))?;
    let target_names = Names::new(targets)?;
    let variants: Vec<_> = (variants.iter().zip(&signatures.pointers))
        .map(|((kernel, _), &signature)| sys::tegula_variant { kernel: kernel.0, signature })
        .collect();
    let (first_target, target_count) = (target_names.pointers.as_ptr(), targets.len());
    // SAFETY: the lists and their strings last for the call.
    unsafe {
        bytes_from(|bytes| {
            sys::tegula_bundle_build(variants.as_ptr(), variants.len(), first_target, target_count, bytes)
        })
    }
}
