//! A mistake in a kernel is an error that names its line.

use std::cell::Cell;
use std::sync::Mutex;

use tegula::language::*;
use tegula::{args, Error, ErrorKind, Kernel};

fn error_of(body: impl Fn(Tile<i32>) + Send + Sync + 'static) -> Error {
    let kernel = Kernel::new("wrong", ["out", "n"], move |_: PtrMut<i32>, n: Tile<i32>| body(n)).unwrap();
    kernel.prepare([1], args![&mut [0][..], 5]).unwrap_err()
}

/// The mistake is on the line of this call.
#[track_caller]
fn refuses(text: &str, body: impl Fn(Tile<i32>) + Send + Sync + 'static) {
    let place = std::panic::Location::caller();
    let message = error_of(body).to_string();
    assert!(message.starts_with(&format!("{}:{}:", place.file(), place.line())), "{message}");
    assert!(message.contains(text), "{message}");
}

#[test]
fn the_line_is_named() {
    refuses("do not broadcast", |_| _ = arange(0, 3) + arange(0, 2));
    refuses("invalid axis", |_| _ = arange(0, 3).argmax(1));
    refuses("but int32[4] after an iteration", |n| _ = range(0, n).fold(n, |sum, _| sum + arange(0, 4)));
    refuses("on one side of the run-time branch", |n| _ = branch(n.lt(0), || n, || arange(0, 4)) + 1);
    refuses("only its arguments and constants", |n| _ = reduce(arange(0, 4), 0, |a, b| a + b + n));
    refuses("no function 'lod'", |n| _ = call::<i32>("lod", &[&n]));
    refuses("tl.arange", |_| _ = 1 / arange(3, 0).shape()[0]);
}

#[test]
fn a_value_cannot_leave_its_loop() {
    let error = error_of(|n| {
        let last = Cell::new(n);
        range(0, n).for_each(|i| last.set(i));
        last.get().print("last");
    });
    assert!(error.to_string().contains("was made inside the loop on line"), "{error}");
}

#[test]
fn a_loop_cannot_carry_a_plain_value() {
    let error = error_of(|n| {
        let count = Cell::new(0);
        range(0, n).for_each(|i| (i + count.replace(count.get() + 1)).print("sum"));
    });
    assert!(error.to_string().contains("a run-time loop carries only tiles"), "{error}");
}

#[test]
fn a_value_cannot_leave_its_kernel() {
    static KEPT: Mutex<Option<Tile<i32>>> = Mutex::new(None);
    error_of(|n| {
        *KEPT.lock().unwrap() = Some(n);
        require(false, "enough");
    });
    let stray = KEPT.lock().unwrap().unwrap();
    refuses("was made outside this kernel", move |n| _ = n + stray);
    assert!(std::panic::catch_unwind(|| stray + 1).is_err());
}

#[test]
fn a_panic_becomes_an_error() {
    let in_loop = error_of(|n| range(0, n).for_each(|_| panic!("in a {}", "loop")));
    assert!(in_loop.to_string().ends_with("panicked: in a loop"), "{in_loop}");
    let in_combiner = error_of(|_| _ = reduce(arange(0, 4), 0, |a, b| branch(a.lt(b), || a, || panic!("deep"))));
    assert!(in_combiner.to_string().ends_with("panicked: deep"), "{in_combiner}");
    assert_eq!(error_of(|_| require(false, "no")).kind(), ErrorKind::StaticAssert);
}

#[test]
fn arguments_must_have_their_parameters_types() {
    let kernel = Kernel::new("typed", ["x", "BLOCK"], |_: Ptr<f32>, _: u8| ()).unwrap();
    for (arguments, text) in [
        (args![&[0.0f64][..], 1], "'x' must be const_pointer<fp32>, not pointer<fp64>"),
        (args![&[0.0f32][..], 256], "'BLOCK' must be a constant uint8, not the constant 256"),
        (args![&[0.0f32][..], 1.5], "'BLOCK' must be a constant uint8"),
    ] {
        let error = kernel.prepare([1], arguments).unwrap_err();
        assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(text), "{error}");
    }
    assert!(Kernel::new("twice", ["x", "x"], |_: i32, _: i32| ()).is_err());
    assert!(Kernel::new("two words", ["x"], |_: i32| ()).is_err());
}
