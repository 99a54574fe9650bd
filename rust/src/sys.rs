//! The C API. Its headers, in include/tegula, document it.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name {
            _private: [u8; 0],
        }
    )*};
}
opaque!(tegula_error, tegula_device, tegula_buffer, tegula_kernel, tegula_module);

/// Null, or an error to free.
pub type Status = *mut tegula_error;

pub const NO_DTYPE: i32 = 0;

pub const NONE: i32 = 0;
pub const BOOL: i32 = 1;
pub const INTEGER: i32 = 2;
pub const FLOAT: i32 = 3;
pub const POINTER: i32 = 4;
pub const STRING: i32 = 5;
pub const DTYPE: i32 = 6;
pub const TUPLE: i32 = 7;

#[repr(C)]
#[derive(Clone, Copy)]
pub union Payload {
    pub integer: i64,
    pub real: f64,
    pub address: *const c_void,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct tegula_argument {
    pub name: *const c_char,
    pub kind: i32,
    pub dtype: i32,
    pub value: Payload,
    pub device: *mut tegula_device,
    pub storage: *const c_void,
    pub size: usize,
    pub flags: u64,
}

pub const READ_ONLY: u64 = 1;

pub type GridFunction = unsafe extern "C" fn(*mut c_void, *const tegula_argument, usize, *mut [u32; 3]) -> Status;

#[repr(C)]
pub struct tegula_launch {
    pub arguments: *const tegula_argument,
    pub argument_count: usize,
    pub grid: [u32; 3],
    pub grid_function: Option<GridFunction>,
    pub grid_context: *mut c_void,
    pub device: *mut tegula_device,
    pub stream: *mut c_void,
}

extern "C" {
    pub fn tegula_error_create(kind: i32, message: *const c_char) -> Status;
    pub fn tegula_error_get_kind(error: *const tegula_error) -> i32;
    pub fn tegula_error_message(error: *const tegula_error) -> *const c_char;
    pub fn tegula_error_free(error: *mut tegula_error);

    pub fn tegula_device_at(index: usize) -> *mut tegula_device;
    pub fn tegula_device_find(name: *const c_char, device: *mut *mut tegula_device) -> Status;
    pub fn tegula_device_name(device: *const tegula_device) -> *const c_char;
    pub fn tegula_device_model(device: *const tegula_device) -> *const c_char;
    pub fn tegula_device_target(device: *const tegula_device) -> *const c_char;
    pub fn tegula_device_processors(device: *const tegula_device) -> i32;
    pub fn tegula_device_synchronize(device: *mut tegula_device) -> Status;

    pub fn tegula_buffer_allocate(device: *mut tegula_device, size: usize, buffer: *mut *mut tegula_buffer) -> Status;
    pub fn tegula_buffer_free(buffer: *mut tegula_buffer);
    pub fn tegula_buffer_address(buffer: *const tegula_buffer) -> *mut c_void;
    pub fn tegula_buffer_write(
        buffer: *mut tegula_buffer,
        offset: usize,
        from: *const c_void,
        size: usize,
        stream: *mut c_void,
    ) -> Status;
    pub fn tegula_buffer_read(
        buffer: *const tegula_buffer,
        offset: usize,
        to: *mut c_void,
        size: usize,
        stream: *mut c_void,
    ) -> Status;

    pub fn tegula_kernel_name(kernel: *const tegula_kernel) -> *const c_char;
    pub fn tegula_kernel_launch(kernel: *const tegula_kernel, launch: *const tegula_launch) -> Status;
    pub fn tegula_kernel_prepare(kernel: *const tegula_kernel, launch: *const tegula_launch) -> Status;
    pub fn tegula_kernel_time(
        kernel: *const tegula_kernel,
        launch: *const tegula_launch,
        repeats: i32,
        seconds: *mut f64,
    ) -> Status;
    pub fn tegula_kernel_free(kernel: *mut tegula_kernel);

    pub fn tegula_bundle_load(path: *const c_char, module: *mut *mut tegula_module) -> Status;
    pub fn tegula_bundle_from_bytes(bytes: *const c_void, size: usize, module: *mut *mut tegula_module) -> Status;
    pub fn tegula_module_kernel_name(module: *const tegula_module, index: usize) -> *const c_char;
    pub fn tegula_module_kernel(
        module: *const tegula_module,
        name: *const c_char,
        kernel: *mut *mut tegula_kernel,
    ) -> Status;
    pub fn tegula_module_free(module: *mut tegula_module);
}

#[cfg(feature = "compiler")]
pub use compiler::*;

#[cfg(feature = "compiler")]
mod compiler {
    use super::*;
    use std::ffi::c_int;

    opaque!(tegula_bytes);

    #[repr(C)]
    pub struct tegula_config {
        pub arguments: *const tegula_argument,
        pub argument_count: usize,
    }

    #[repr(C)]
    pub struct tegula_tuning {
        pub configs: *const tegula_config,
        pub config_count: usize,
        pub key: *const *const c_char,
        pub reset_to_zero: *const *const c_char,
        pub restore_value: *const *const c_char,
    }

    #[repr(C)]
    pub struct tegula_variant {
        pub kernel: *const tegula_kernel,
        pub signature: *const c_char,
    }

    /// A `tegula_value`. Other crates cannot name it, which seals the traits that mention it.
    #[repr(transparent)]
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Handle(pub(crate) u64);

    pub type Callback = unsafe extern "C" fn(*mut c_void, *const Handle, usize) -> Handle;

    pub const PARAMETER_CONSTEXPR: i32 = 1;
    pub const PARAMETER_POINTER: i32 = 2;
    pub const PARAMETER_CONST: i32 = 4;
    pub const PARAMETER_OPTIONAL: i32 = 8;

    #[repr(C)]
    pub struct tegula_parameter {
        pub name: *const c_char,
        pub dtype: i32,
        pub flags: i32,
    }

    #[repr(C)]
    pub struct tegula_definition {
        pub name: *const c_char,
        pub parameters: *const tegula_parameter,
        pub parameter_count: usize,
        pub body: Callback,
        pub context: *mut c_void,
        pub free_context: unsafe extern "C" fn(*mut c_void),
    }

    extern "C" {
        pub fn tegula_source_load(path: *const c_char, module: *mut *mut tegula_module) -> Status;
        pub fn tegula_source_from_text(
            text: *const c_char,
            size: usize,
            path: *const c_char,
            module: *mut *mut tegula_module,
        ) -> Status;
        pub fn tegula_kernel_autotune(
            kernel: *const tegula_kernel,
            tuning: *const tegula_tuning,
            tuned: *mut *mut tegula_kernel,
        ) -> Status;
        pub fn tegula_bytes_data(bytes: *const tegula_bytes) -> *const c_char;
        pub fn tegula_bytes_size(bytes: *const tegula_bytes) -> usize;
        pub fn tegula_bytes_free(bytes: *mut tegula_bytes);
        pub fn tegula_kernel_compile(
            kernel: *const tegula_kernel,
            signature: *const c_char,
            target: *const c_char,
            output: i32,
            bytes: *mut *mut tegula_bytes,
        ) -> Status;
        pub fn tegula_bundle_build(
            variants: *const tegula_variant,
            variant_count: usize,
            targets: *const *const c_char,
            target_count: usize,
            bytes: *mut *mut tegula_bytes,
        ) -> Status;

        pub fn tegula_kernel_define(definition: *const tegula_definition, kernel: *mut *mut tegula_kernel) -> Status;
        pub fn tegula_build_at(file: *const c_char, line: u32, column: u32) -> c_int;
        pub fn tegula_build_fail(message: *const c_char);
        pub fn tegula_build_constant(constant: *const tegula_argument, dtype: i32) -> Handle;
        pub fn tegula_build_read(value: Handle, constant: *mut tegula_argument) -> c_int;
        pub fn tegula_build_call(
            function: *const c_char,
            arguments: *const Handle,
            names: *const *const c_char,
            count: usize,
        ) -> Handle;
        pub fn tegula_build_function(callback: Callback, context: *mut c_void) -> Handle;
        pub fn tegula_build_variable(value: Handle) -> Handle;
        pub fn tegula_build_assign(variable: Handle, value: Handle);
        pub fn tegula_build_for(range: Handle);
        pub fn tegula_build_while(condition: Handle);
        pub fn tegula_build_index() -> Handle;
        pub fn tegula_build_repeat(condition: Handle) -> c_int;
        pub fn tegula_build_if(condition: Handle);
        pub fn tegula_build_else();
        pub fn tegula_build_end_if();
    }
}
