//! Builds the matmul for two GPUs and the CPU, on any machine. Writes matmul.bundle and matmul.ptx.

#[path = "matmul/kernel.rs"]
mod kernel;

use std::fs;

use tegula::{args, build_bundle, Buffer, Device, Module, Output, F16};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let matmul = kernel::matmul_kernel()?;
    let signature = "*fp16:16, *fp16:16, *fp16:16, *fp16:16, i32:16, i32:16, i32:16, \
                     i32:16, i32:1, i32:16, i32:1, i32:16, i32:1, BM=128, BN=128, BK=64, num_warps=8";
    fs::write("matmul.bundle", build_bundle(&[(&matmul, signature)], &["sm_90", "sm_80", "cpu"])?)?;
    fs::write("matmul.ptx", matmul.compile(signature, "sm_90", Output::Assembly)?)?;

    // The rest needs no compiler.
    // SAFETY: this program has just built the bundle.
    let loaded = unsafe { Module::load_bundle("matmul.bundle") }?.kernel("matmul")?;
    let (device, n) = (Device::best()?, 128);
    let ones = Buffer::from_slice(device, &vec![F16::from_f32(1.0); n * n])?;
    let mut c = Buffer::<F16>::zeros(device, n * n)?;
    // SAFETY: all matrices are n by n, which is one tile.
    unsafe { loaded.launch([1], args![&ones, &ones, &mut c, &ones, n, n, n, n, 1, n, 1, n, 1]) }?;

    assert!(c.to_vec()?.iter().all(|sum| sum.to_f32() == 129.0));
    println!("the bundle's matmul is right on {}", device.name());
    Ok(())
}
