//! Times the Rust example's matmul against the same kernel in Python. See `run`.

#[path = "../../rust/examples/matmul/kernel.rs"]
mod kernel;

use std::thread::sleep;
use std::time::Duration;

use tegula::{args, Buffer, Device, Module, F16};

const ROUNDS: usize = 11;
const LAUNCHES: u16 = 15;

/// Uniform between -1 and 1.
fn noise(len: usize, mut state: u32) -> Vec<F16> {
    let mut next = || {
        state = state.wrapping_mul(1664525).wrapping_add(1013904223);
        F16::from_f32(state as i32 as f32 / i32::MAX as f32)
    };
    (0..len).map(|_| next()).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().collect();
    let [_, path, size] = &words[..] else { return Err("usage: matmul KERNELS.py SIZE".into()) };
    let n: usize = size.parse()?;
    let (left, right, shifts) = (noise(n * n, 1), noise(n * n, 2), noise(n, 3));
    let device = Device::best()?;
    let (a, b) = (Buffer::from_slice(device, &left)?, Buffer::from_slice(device, &right)?);
    let (bias, mut c) = (Buffer::from_slice(device, &shifts)?, Buffer::<F16>::zeros(device, n * n)?);

    let kernels = [kernel::matmul_kernel()?, Module::load_source(path)?.kernel("matmul")?];
    let time = |side: usize, c: &mut Buffer<F16>| {
        let sizes = args![n, n, n, n, 1, n, 1, n, 1, 128, 256, 64, num_warps = 8, num_stages = 4];
        let arguments = [args![&a, &b, c, &bias], sizes, &args![WRAP = false][..side]].concat();
        // SAFETY: all matrices are n by n, and each program writes a tile of its own.
        unsafe { kernels[side].time([n.div_ceil(128) * n.div_ceil(256)], &arguments, LAUNCHES) }
    };

    let mut results = Vec::new();
    for side in 0..2 {
        c.write(0, &vec![F16::from_f32(f32::NAN); n * n])?;
        time(side, &mut c)?;
        results.push(c.to_vec()?);
    }
    assert!(results[0].iter().zip(&results[1]).all(|(ours, theirs)| ours.0 == theirs.0), "the results differ");
    let real = |x: F16| f64::from(x.to_f32());
    for (i, j) in (0..n).map(|i| (i, i * 37 % n)) {
        let sum = real(shifts[j]) + (0..n).map(|k| real(left[i * n + k]) * real(right[k * n + j])).sum::<f64>();
        let expected = sum / (1.0 + (-sum).exp());
        assert!((real(results[0][i * n + j]) - expected).abs() <= 2e-3 * (1.0 + expected.abs()), "wrong at {i}, {j}");
    }

    // A busy GPU slows its clock. So it rests before each short timing, and the sides take turns at going first.
    let mut rounds = [[0.0; 2]; ROUNDS];
    for (round, seconds) in rounds.iter_mut().enumerate() {
        for side in [round % 2, 1 - round % 2] {
            sleep(Duration::from_millis(100));
            seconds[side] = time(side, &mut c)?.as_secs_f64();
        }
    }
    let median = |of: fn([f64; 2]) -> f64| *rounds.map(of).select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    let (ours, theirs, ratio) = (median(|s| 1e6 * s[0]), median(|s| 1e6 * s[1]), median(|s| s[0] / s[1]));
    println!("{}, {n}^3: Rust {ours:.1} us, Python {theirs:.1} us, paired ratio {ratio:.3}", device.model());
    Ok(())
}
