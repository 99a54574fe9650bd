//! Tunes a matmul with a fused epilogue, and checks it at sizes that no tile divides.

mod kernel;

use tegula::{args, Buffer, Chosen, Device, Launch, Tuning, F16};

fn waves(len: usize, frequency: f32) -> Vec<F16> {
    (0..len).map(|i| F16::from_f32((frequency * i as f32).sin())).collect()
}

fn main() -> tegula::Result<()> {
    let (m, n, k) = (200, 136, 72);
    let (left, right, shifts) = (waves(m * k, 0.7), waves(k * n, 1.3), waves(n, 0.1));
    let device = Device::best()?;
    let (a, b) = (Buffer::from_slice(device, &left)?, Buffer::from_slice(device, &right)?);
    let bias = Buffer::from_slice(device, &shifts)?;
    let mut c = Buffer::<F16>::zeros(device, m * n)?;

    let matmul = kernel::matmul_kernel()?.autotune(Tuning {
        configs: &[args![BM = 64, BN = 64, BK = 32], args![BM = 128, BN = 128, BK = 64, num_warps = 8]],
        key: &["M", "N", "K"],
        ..Default::default()
    })?;
    let grid = |chosen: &Chosen| {
        let tiles = |size: usize, name| size.div_ceil(chosen.integer(name).unwrap() as usize) as u32;
        [tiles(m, "BM") * tiles(n, "BN"), 1, 1]
    };
    // SAFETY: the sizes and strides are the arrays', and each program writes a tile of its own.
    unsafe { matmul.launch(Launch::computed(&grid), args![&a, &b, &mut c, &bias, m, n, k, k, 1, n, 1, n, 1]) }?;

    for (at, result) in c.to_vec()?.into_iter().enumerate() {
        let (i, j) = (at / n, at % n);
        let product: f32 = (0..k).map(|l| left[i * k + l].to_f32() * right[l * n + j].to_f32()).sum();
        let sum = product + shifts[j].to_f32();
        let expected = sum / (1.0 + (-sum).exp());
        assert!((result.to_f32() - expected).abs() <= 1e-3 * (1.0 + expected.abs()), "wrong at {i}, {j}");
    }
    println!("silu(A @ B + bias) is right on {}", device.name());
    Ok(())
}
