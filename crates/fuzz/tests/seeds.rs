//! Keeps the targets working between runs of the fuzzer.

#[test]
fn every_target_passes_on_its_seeds() {
    for target in fleet_fuzz::TARGETS {
        for seed in target.seeds.iter().copied().chain([&b""[..]]) {
            println!("{}: {}", target.name, seed.escape_ascii());
            (target.run)(seed);
        }
    }
}
