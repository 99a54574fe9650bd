//! Tile kernels for GPUs and CPUs.
//!
//! A [`Kernel`] comes from a Rust function (see `language`), from a Python file of Triton kernels, or from a bundle
//! that was compiled ahead of time (see [`Module`]). It runs on the [`Device`] that holds its [`Buffer`]s. Launching is
//! `unsafe`, since nothing proves that a kernel stays inside its arrays.
#![warn(missing_docs, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

mod argument;
mod buffer;
#[cfg(feature = "compiler")]
mod compiler;
mod device;
mod element;
mod error;
mod kernel;
#[cfg(feature = "compiler")]
pub mod language;
mod launch;
mod module;
mod sys;

pub use argument::Argument;
pub use buffer::Buffer;
#[cfg(feature = "compiler")]
pub use compiler::{build_bundle, Output, Tuning};
pub use device::{Device, Stream};
pub use element::{DType, Element, BF16, F16, F8E4M3, F8E5M2};
pub use error::{Error, ErrorKind, Result};
pub use kernel::Kernel;
pub use launch::{Chosen, Launch};
pub use module::Module;
