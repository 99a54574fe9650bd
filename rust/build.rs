//! Finds Tegula's shared library.

use std::cmp::Reverse;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{exit, Command};

fn from_pkg_config() -> Option<PathBuf> {
    let output = Command::new("pkg-config").args(["--variable=libdir", "tegula"]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn candidates(file: &str) -> Vec<PathBuf> {
    if let Some(folder) = env::var_os("TEGULA_LIB_DIR") {
        return vec![folder.into()];
    }
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut folders = vec![checkout.join("python/tegula"), checkout.join("build/release"), checkout.join("build")];
    // Of several builds, the latest.
    folders.sort_by_key(|folder| Reverse(folder.join(file).metadata().and_then(|found| found.modified()).ok()));
    folders.extend(from_pkg_config());
    folders.extend(["/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64"].map(PathBuf::from));
    folders
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=TEGULA_LIB_DIR");
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let name = if cfg!(feature = "compiler") { "tegula" } else { "tegula_runtime" };
    let file = format!("lib{name}.so");
    if env::var_os("CLIPPY_ARGS").is_some() {
        // Clippy links nothing, so it can run before the library is built.
        return Ok(());
    }
    let candidates = candidates(&file);
    let Some(folder) = candidates.iter().find(|folder| folder.join(&file).exists()) else {
        eprintln!("{file} is in none of {candidates:?}.");
        eprintln!("In Tegula's checkout, run `cmake -B build && cmake --build build`.");
        eprintln!("For an installed copy, set TEGULA_LIB_DIR to the folder that holds the library.");
        exit(1);
    };
    let folder = folder.canonicalize()?;
    println!("cargo::rerun-if-changed={}", folder.join(&file).display());

    // `cargo run` and `cargo test` let a dependent crate's programs load only what lies in the target folder.
    let links = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("lib");
    if links.exists() {
        fs::remove_dir_all(&links)?;
    }
    fs::create_dir(&links)?;
    for entry in fs::read_dir(&folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(&file) {
            std::os::unix::fs::symlink(entry.path(), links.join(entry.file_name()))?;
        }
    }
    println!("cargo::rustc-link-search=native={}", links.display());
    println!("cargo::rustc-link-lib=dylib={name}");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    println!("cargo::metadata=lib_dir={}", folder.display());
    Ok(())
}
