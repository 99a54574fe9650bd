//! Kernels as plain Rust functions over typed tiles.
//!
//! ```
//! use tegula::language::*;
//!
//! fn scale(x: PtrMut<f32>, factor: Tile<f32>, block: i32) {
//!     let x = x + program_id(0) * block + arange(0, block);
//!     x.store(x.load() * factor);
//! }
//! let kernel = tegula::Kernel::new("scale", ["x", "factor", "BLOCK"], scale)?;
//! let mut x = [1.0f32; 8];
//! // SAFETY: two programs of four elements each stay inside `x`.
//! unsafe { kernel.launch([2], tegula::args![&mut x[..], 3.0, BLOCK = 4]) }?;
//! assert_eq!(x, [3.0; 8]);
//! # Ok::<(), tegula::Error>(())
//! ```
//!
//! The function runs when the kernel is compiled. What it does to plain values happens then; what it does to tiles
//! becomes the kernel's code. Functions mean what their namesakes in Python do. Element types are checked by the Rust
//! compiler, and never convert by themselves:
//!
//! ```compile_fail
//! # use tegula::language::*;
//! fn mixed(x: Tile<f32>, n: Tile<i32>) -> Tile<f32> {
//!     x * n
//! }
//! ```
//!
//! Shapes are checked when the kernel is compiled, and the error names the line. Outside a kernel, all of this panics.

mod control;
mod define;
mod math;
mod memory;
mod operators;
mod reductions;
mod shapes;
mod tile;
mod trace;

pub use control::{branch, range, require, when, while_loop, Range, State};
pub use define::{Body, Parameter};
pub use math::{dot, dot_with, rand, randn, Factor, Precision};
pub use memory::{Pointer, Ptr, PtrMut};
pub use operators::Offset;
pub use reductions::{reduce, scan};
pub use shapes::{arange, full, num_programs, program_id, zeros, Index, NewAxis, Subscript};
pub use tile::{call, Bits, Float, Integer, Mask, Number, Operand, Tile, Type, Value};
