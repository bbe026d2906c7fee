//! Links `fleet-guest` statically, so that it runs in any Linux image.
//!
//! `-C target-feature=+crt-static` cannot be set for one program, and for a whole build it compiles every dependency a
//! second time. So the linker is given a folder in which each shared library of the C runtime is a script that names
//! the archives.

use std::{env, fs, io, path::PathBuf, process::Command};

const SHARED: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];
const ARCHIVES: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)\n";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| env::var(name).unwrap_or_default();
    let is_glibc =
        setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    if !is_glibc || setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    if !Command::new(linker).arg("-print-file-name=libc.a").output()?.stdout.starts_with(b"/") {
        println!(
            "cargo::warning=sandboxes will not work: install libc.a (glibc-static) and rebuild"
        );
        return Ok(());
    }
    let folder = PathBuf::from(setting("OUT_DIR"));
    for library in SHARED {
        fs::write(folder.join(format!("lib{library}.so")), ARCHIVES)?;
    }
    // It is sent to every container, so it carries no symbols.
    for argument in [&format!("-L{}", folder.display()), "-static-pie", "-s"] {
        println!("cargo::rustc-link-arg-bin=fleet-guest={argument}");
    }
    Ok(())
}
