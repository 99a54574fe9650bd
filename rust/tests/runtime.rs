//! Devices, buffers, files and launches.

use tegula::{args, build_bundle, Buffer, Chosen, DType, Device, ErrorKind, Launch, Module};

const SOURCE: &str = r#"
import triton
import triton.language as tl

@triton.jit
def fill(out, value, THROUGH: tl.constexpr, BLOCK: tl.constexpr = 4):
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.cast(value, THROUGH))
"#;

#[test]
fn devices_are_found_by_name() {
    assert_eq!(Device::all().next(), Some(Device::cpu()));
    assert!(Device::all().all(|device| Device::find(device.name()).unwrap() == device));
    assert!(Device::find("abacus").is_err() && Device::find("cpu\0").is_err());
}

#[test]
fn buffers_check_their_bounds() -> tegula::Result<()> {
    let mut buffer = Buffer::<i16>::zeros(Device::best()?, 4)?;
    buffer.write(1, &[7, 8])?;
    assert_eq!(buffer.write(3, &[1, 2]).unwrap_err().kind(), ErrorKind::Argument);
    assert!(buffer.read(usize::MAX, &mut [0]).is_err());
    assert_eq!(buffer.to_vec()?, [0, 7, 8, 0]);
    assert_eq!(Buffer::<f32>::from_slice(Device::best()?, &[])?.to_vec()?, []);
    assert!(Buffer::<f64>::zeros(Device::cpu(), usize::MAX / 4).is_err());
    Ok(())
}

#[test]
fn a_python_kernel_runs_from_several_threads() -> tegula::Result<()> {
    let module = Module::from_source(SOURCE, "fill.py")?;
    assert_eq!(module.kernel_names().collect::<Vec<_>>(), ["fill"]);
    assert!(module.kernel("full").is_err() && Module::load_source("missing.py").is_err());
    let fill = module.kernel("fill")?;
    drop(module);
    let mut out = [0.0f32; 32];
    std::thread::scope(|scope| {
        for part in out.chunks_mut(8) {
            // SAFETY: two blocks of four fill a part.
            scope.spawn(|| unsafe { fill.launch([2], args![part, 2.5, DType::I32]) }.unwrap());
        }
    });
    assert_eq!(out, [2.0; 32]);
    Ok(())
}

#[test]
fn a_bad_grid_runs_nothing() -> tegula::Result<()> {
    let fill = Module::from_source(SOURCE, "fill.py")?.kernel("fill")?;
    let mut out = [0.0f32; 4];
    let panics = |chosen: &Chosen| panic!("BLOCK is {:?}", chosen.integer("BLOCK"));
    for (launch, text) in [(Launch::from([-1]), "extents"), (Launch::computed(&panics), "BLOCK is Some(4)")] {
        // SAFETY: no program runs.
        let error = unsafe { fill.launch(launch, args![&mut out[..], 2.5, DType::F32]) }.unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }
    assert_eq!(out, [0.0; 4]);
    Ok(())
}

#[test]
fn a_truncated_bundle_is_refused() -> tegula::Result<()> {
    let source = SOURCE.replace("THROUGH: tl.constexpr", "THROUGH: tl.constexpr = tl.float32");
    let bytes = build_bundle(&[(&Module::from_source(&source, "fill.py")?.kernel("fill")?, "*fp32, fp32")], &["cpu"])?;
    // SAFETY: the bundle is our own.
    let (whole, part) = unsafe { (Module::from_bundle(&bytes), Module::from_bundle(&bytes[..bytes.len() - 1])) };
    assert_eq!(whole?.kernel("fill")?.name(), "fill");
    assert_eq!(part.unwrap_err().kind(), ErrorKind::Bundle);
    Ok(())
}
