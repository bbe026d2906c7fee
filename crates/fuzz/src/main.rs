//! Runs libFuzzer on the target that `FUZZ_TARGET` names, after writing its seeds into `FUZZ_CORPUS`.
//! With no target named, it lists them.

#![no_main]

use std::{env, fs, io, io::Write, path::Path, process, sync::LazyLock};

use fleet_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        let listed = TARGETS.iter().try_for_each(|it| writeln!(io::stdout(), "{}", it.name));
        process::exit(listed.is_err().into());
    };
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("There is no target named {name}.");
        process::exit(2)
    })
});

fn write_seeds(target: &Target) {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (index, seed) in target.seeds.iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed)
            .expect("the corpus is a folder that can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&TARGET), |input: &[u8]| (TARGET.run)(input));
