//! The softmax of each row of a matrix, and its backward pass.

use tegula::language::*;
use tegula::{args, Buffer, Device, Kernel};

fn softmax(x: Ptr<f32>, y: PtrMut<f32>, columns: Tile<i32>, block: i32) {
    let c = arange(0, block);
    let (at, inside) = (program_id(0) * columns + c, c.lt(columns));
    let row = (x + at).load_where(inside, f32::NEG_INFINITY);
    let weights = (row - row.max(0)).exp();
    (y + at).store_where(inside, weights / weights.sum(0));
}

fn softmax_backward(y: Ptr<f32>, dy: Ptr<f32>, dx: PtrMut<f32>, columns: Tile<i32>, block: i32) {
    let c = arange(0, block);
    let (at, inside) = (program_id(0) * columns + c, c.lt(columns));
    let p = (y + at).load_where(inside, 0.0);
    let gradient = (dy + at).load_where(inside, 0.0);
    (dx + at).store_where(inside, p * (gradient - (p * gradient).sum(0)));
}

fn reference(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().map(|x| x.exp()).sum();
    row.iter().map(|x| x.exp() / total).collect()
}

/// The derivative of `dy · softmax(row)` by one element, from a central difference.
fn slope(row: &[f64], dy: &[f32], column: usize) -> f64 {
    let loss = |step: f64| {
        let mut moved = row.to_vec();
        moved[column] += step;
        reference(&moved).iter().zip(dy).map(|(y, &dy)| y * f64::from(dy)).sum::<f64>()
    };
    (loss(1e-4) - loss(-1e-4)) / 2e-4
}

fn main() -> tegula::Result<()> {
    let (rows, columns) = (16, 100usize);
    let inputs: Vec<f32> = (0..rows * columns).map(|i| 3.0 * (i as f32).sin()).collect();
    let gradients: Vec<f32> = (0..rows * columns).map(|i| (0.3 * i as f32).cos()).collect();
    let device = Device::best()?;
    let (x, dy) = (Buffer::from_slice(device, &inputs)?, Buffer::from_slice(device, &gradients)?);
    let (mut y, mut dx) = (Buffer::<f32>::zeros(device, x.len())?, Buffer::<f32>::zeros(device, x.len())?);

    let forward = Kernel::new("softmax", ["x", "y", "columns", "BLOCK"], softmax)?;
    let backward = Kernel::new("softmax_backward", ["y", "dy", "dx", "columns", "BLOCK"], softmax_backward)?;
    let block = columns.next_power_of_two();
    // SAFETY: each program stays in a row of its own.
    unsafe {
        forward.launch([rows], args![&x, &mut y, columns, block])?;
        backward.launch([rows], args![&y, &dy, &mut dx, columns, block])?;
    }

    let (y, dx) = (y.to_vec()?, dx.to_vec()?);
    for first in (0..inputs.len()).step_by(columns) {
        let row: Vec<f64> = inputs[first..][..columns].iter().map(|&x| x.into()).collect();
        for (column, expected) in reference(&row).into_iter().enumerate() {
            assert!((f64::from(y[first + column]) - expected).abs() < 1e-6);
            assert!((f64::from(dx[first + column]) - slope(&row, &gradients[first..], column)).abs() < 1e-6);
        }
    }
    println!("softmax and its gradient are right on {}", device.name());
    Ok(())
}
