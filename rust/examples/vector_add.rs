//! Adds two vectors on the first GPU, or on the CPU if there is none.

use tegula::language::*;
use tegula::{args, Buffer, Device, Kernel};

fn add(x: Ptr<f32>, y: Ptr<f32>, out: PtrMut<f32>, n: Tile<i32>, block: i32) {
    let i = program_id(0) * block + arange(0, block);
    let inside = i.lt(n);
    let sum = (x + i).load_where(inside, 0.0) + (y + i).load_where(inside, 0.0);
    (out + i).store_where(inside, sum);
}

fn main() -> tegula::Result<()> {
    let kernel = Kernel::new("add", ["x", "y", "out", "n", "BLOCK"], add)?;
    let device = Device::best()?;
    let n: usize = 100_000;
    let counting: Vec<f32> = (0..n).map(|i| i as f32).collect();
    let x = Buffer::from_slice(device, &counting)?;
    let y = Buffer::from_slice(device, &vec![0.5f32; n])?;
    let mut out = Buffer::<f32>::zeros(device, n)?;

    // SAFETY: the mask keeps every access below `n`, and each element is written once.
    unsafe { kernel.launch([n.div_ceil(1024)], args![&x, &y, &mut out, n, BLOCK = 1024]) }?;

    assert!(out.to_vec()?.iter().zip(&counting).all(|(&sum, &x)| sum == x + 0.5));
    println!("{n} sums are right on {}", device.name());
    Ok(())
}
