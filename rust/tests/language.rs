//! Kernels written in Rust give the right numbers.

use std::sync::atomic::Ordering;

use tegula::language::*;
use tegula::{args, Buffer, Device, Element, Kernel, BF16, F16};

/// The `len` elements of the tile that `body` gives for a run-time `n`.
fn evaluate<T: Element>(n: i32, len: usize, body: fn(Tile<i32>) -> Tile<T>) -> Vec<T> {
    let kernel = Kernel::new("evaluate", ["out", "n"], move |out: PtrMut<T>, n: Tile<i32>| {
        (out + arange(0, len as i32)).store(body(n).reshape([len as i32]));
    });
    let mut out = Buffer::zeros(Device::best().unwrap(), len).unwrap();
    // SAFETY: the kernel writes `len` elements.
    unsafe { kernel.unwrap().launch([1], args![&mut out, n]) }.unwrap();
    out.to_vec().unwrap()
}

#[test]
fn operators_mean_what_they_do_in_rust() {
    let results = evaluate(-7, 4, |n| {
        let mut x = n + arange(0, 4);
        x *= 3;
        (x / 2 + x % 4 * 100 - (1 << arange(0, 4))) ^ (!x & 5) | (-x >> 3)
    });
    let expected = (0..4).map(|i| {
        let x = (i - 7) * 3;
        (x / 2 + x % 4 * 100 - (1 << i)) ^ (!x & 5) | (-x >> 3)
    });
    assert_eq!(results, expected.collect::<Vec<i32>>());
}

#[test]
fn constants_keep_all_their_bits() {
    assert_eq!(evaluate(3, 1, |n| (n.to::<f64>() * 0.0).maximum(0.1)), [0.1]);
    assert_eq!(evaluate(3, 1, |n| u64::MAX - n.to::<u64>()), [u64::MAX - 3]);
    assert_eq!(evaluate(3, 1, |n| (n.to::<F16>() / 2.0).to::<f32>()), [1.5]);
    assert_eq!(evaluate(1, 1, |n| n.to::<f32>().bit_cast::<u32>()), [1f32.to_bits()]);
}

#[test]
fn indices_add_cut_and_pick_axes() {
    fn table() -> Tile<i32> {
        arange(0, 3).at((.., NewAxis)) * 10 + arange(0, 4).at((NewAxis, ..))
    }
    assert_eq!(evaluate(2, 2, |n| table().at((n, 1..3))), [21, 22]);
    assert_eq!(evaluate(0, 3, |_| table().trans().at(-1)), [3, 13, 23]);
    assert_eq!(evaluate(0, 1, |_| Tile::new(table().shape().iter().product::<i32>())), [12]);
    assert_eq!(evaluate(0, 4, |_| arange(0, 2).join(arange(5, 7)).split().1.cat(arange(0, 2), 0)), [5, 6, 0, 1]);
}

#[test]
fn loops_carry_their_state() {
    fn fibonacci(n: Tile<i32>) -> Tile<i64> {
        range(0, n).fold((Tile::new(0), Tile::new(1)), |(a, b), _| (b, a + b)).0
    }
    for (n, expected) in [(0, 0), (1, 1), (50, 12586269025)] {
        assert_eq!(evaluate(n, 1, fibonacci), [expected]);
    }
    let nested = evaluate(5, 1, |n| {
        range(n, 0).step_by(-2).fold(Tile::new(0), |sum, i| range(0, i).unroll(2).fold(sum, |sum, j| sum + j))
    });
    assert_eq!(nested, [10 + 3]);
}

#[test]
fn while_loops_and_branches_nest() {
    fn collatz_steps(n: Tile<i32>) -> Tile<i32> {
        let step = |n: Tile<i32>| branch((n % 2).eq(0), || n / 2, || 3 * n + 1);
        while_loop([n, Tile::new(0)], |[n, _]| n.ne(1), |[n, steps]| [step(n), steps + 1])[1]
    }
    assert_eq!(evaluate(27, 1, collatz_steps), [111]);
    assert_eq!(evaluate(1, 1, collatz_steps), [0]);
}

#[test]
fn reductions_and_scans_take_closures() {
    assert_eq!(evaluate(2, 1, |n| reduce(arange(1, 5) * n, 0, |a, b| a * b)), [384]);
    // Horner's rule as a scan of affine maps, which do not commute.
    let digits = evaluate(10, 4, |n| scan((full([4], n), arange(1, 5)), 0, |(a, b), (c, d)| (a * c, b * c + d)).1);
    assert_eq!(digits, [1, 12, 123, 1234]);
    assert_eq!(evaluate(100, 1, |n| full::<i8>([4], n.to::<i8>()).sum(None)), [400]);
    assert_eq!(evaluate(2, 1, |n| (arange(0, 6) - n).abs().argmin(0)), [2]);
    assert_eq!(evaluate(3, 4, |n| (arange(0, 4) * n % 4).sort(0).flip(0).cumsum(0)), [3, 5, 6, 6]);
}

#[test]
fn functions_without_a_typed_form_are_called_by_name() {
    assert_eq!(evaluate(3, 1, |n| call::<f32>("libdevice.pow", &[&2.0f32, &n.to::<f32>()])), [8.0]);
}

#[test]
fn atomics_gather_the_work_of_all_programs() -> tegula::Result<()> {
    let kernel = Kernel::new("count", ["bins", "top"], |bins: PtrMut<i32>, top: Option<PtrMut<i32>>| {
        let id = program_id(0);
        (bins + id % 3).atomic_add(id.lt(90), 1, Ordering::Relaxed);
        if let Some(top) = top {
            when((id % 7).eq(0), || _ = top.atomic_max(true, id, Ordering::AcqRel));
        }
    })?;
    let device = Device::best()?;
    let (mut bins, mut top) = (Buffer::<i32>::zeros(device, 3)?, Buffer::<i32>::zeros(device, 1)?);
    // SAFETY: there are three bins and one maximum, and all accesses are atomic.
    unsafe {
        kernel.launch([100], args![&mut bins, &mut top])?;
        kernel.launch([3], args![&mut bins, None::<&Buffer<i32>>])?;
    }
    assert_eq!((bins.to_vec()?, top.to_vec()?), (vec![31; 3], vec![98]));
    Ok(())
}

#[test]
fn the_host_rounds_to_16_bits_as_kernels_do() -> tegula::Result<()> {
    let kernel =
        Kernel::new("narrow", ["x", "half", "brain"], |x: Ptr<f32>, half: PtrMut<F16>, brain: PtrMut<BF16>| {
            let i = program_id(0) * 256 + arange(0, 256);
            (half + i).store((x + i).load().to::<F16>());
            (brain + i).store((x + i).load().to::<BF16>());
        })?;
    // Every value of both types, every tie, and the neighbours of each.
    let bits = (0..1u32 << 20).flat_map(|high| [(high << 12).wrapping_sub(1), high << 12, (high << 12) + 1]);
    let x: Vec<f32> = bits.map(f32::from_bits).map(|x| if x.is_nan() { 0.0 } else { x }).collect();
    let (mut half, mut brain) = (vec![F16(0); x.len()], vec![BF16(0); x.len()]);
    // SAFETY: the blocks cover the arrays exactly.
    unsafe { kernel.launch([x.len() / 256], args![&x[..], &mut half[..], &mut brain[..]]) }?;
    for ((&x, half), brain) in x.iter().zip(half).zip(brain) {
        assert_eq!((F16::from_f32(x).0, BF16::from_f32(x).0), (half.0, brain.0), "{x:e}");
        assert_eq!((F16::from_f32(half.to_f32()).0, BF16::from_f32(brain.to_f32()).0), (half.0, brain.0));
    }
    assert!(F16::from_f32(f32::NAN).to_f32().is_nan() && BF16::from_f32(f32::NAN).to_f32().is_nan());
    Ok(())
}

/// Checks what each expression gives, in a kernel that has a zero to read and write at `$cell`.
macro_rules! check {
    (|$cell:ident| $($tile:expr => $expected:expr;)*) => {{
        let kernel = Kernel::new("check", ["out", "cell"], |mut out: PtrMut<f64>, $cell: PtrMut<i32>| {$(
            let len = $expected.len() as i32;
            (out + arange(0, len)).store($tile.to::<f64>().reshape([len]));
            out += len;
        )*});
        let expected = [$(&$expected.map(f64::from)[..]),*].concat();
        let mut out = vec![f64::NAN; expected.len()];
        // SAFETY: there is room for all that is expected.
        unsafe { kernel.unwrap().launch([1], args![&mut out[..], &mut [0][..]]) }.unwrap();
        assert!(out.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{out:?} is not {expected:?}");
    }};
}

#[test]
fn each_method_calls_its_builtin() {
    use Ordering::*;
    const X: f64 = 1.5;
    fn real(cell: PtrMut<i32>) -> Tile<f32> {
        cell.load().to::<f32>() + 1.5
    }
    fn table(cell: PtrMut<i32>) -> Tile<i32> {
        (arange(1, 7) + cell.load().multiple_of(16)).reshape([2, 3])
    }
    check! { |cell|
        real(cell).exp2() => [X.exp2()];
        real(cell).log() => [X.ln()];
        real(cell).log2() => [X.log2()];
        real(cell).sin() => [X.sin()];
        real(cell).cos() => [X.cos()];
        real(cell).sqrt() => [X.sqrt()];
        real(cell).rsqrt() => [1.0 / X.sqrt()];
        real(cell).tanh() => [X.tanh()];
        real(cell).erf() => [0.9661051];
        real(cell).floor().fma(10.0, real(cell).ceil()).clamp(0.0, 100.0) => [12];
        dot_with(Precision::Ieee, full([1, 4], real(cell)), full([4, 1], 2.0), zeros([1, 1])) => [12];
        (rand(cell.load(), arange(0, 4096)).sum(0) - 2048.0).abs().le(100.0) => [1];
        (randn(cell.load(), arange(0, 4096)).min(0)).lt(-2.0) => [1];
        table(cell).permute([1, 0]) => [1, 4, 2, 5, 3, 6];
        num_programs(1).broadcast_to([2]) => [1, 1];
        table(cell).gather(2 - table(cell) % 3, 1) => [2, 1, 3, 5, 4, 6];
        table(cell).argmax(0) => [1, 1, 1];
        table(cell).cumprod(1) => [1, 2, 6, 4, 20, 120];
        table(cell).gt(4).select(0, table(cell).ge(2).to::<i32>()) => [0, 1, 1, 1, 0, 0];
        cell.atomic_xchg(true, 12, Relaxed) => [0];
        cell.atomic_and(true, 6, Acquire) => [12];
        cell.atomic_or(true, 3, Release) => [4];
        cell.atomic_xor(true, 2, AcqRel) => [7];
        cell.atomic_min(true, -1, Relaxed) => [5];
        cell.atomic_cas(-1, 8, Relaxed) => [-1];
        ((cell + 1).to::<i64>().to::<*const u32>() - 1).load() => [8];
    }
}
