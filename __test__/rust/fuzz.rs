//! The fuzzer's checks, on its seeds and on seeded splices of them. What fuzzing found is a seed.

use std::collections::BTreeSet;
use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

#[path = "../../fuzz/checks/mod.rs"]
mod checks;

fn seeds() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    fs::read_dir(folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

fn check(input: &[u8]) -> Option<&'static str> {
    catch_unwind(|| checks::run(input)).unwrap_or_else(|_| panic!("{}", input.escape_ascii()))
}

#[test]
fn every_check_holds_for_its_seeds() {
    let ran: BTreeSet<_> = seeds().iter().map(|seed| check(seed).unwrap()).collect();
    assert_eq!(ran, checks::CHECKS.iter().map(|(name, _)| *name).collect());
}

#[test]
fn every_check_holds_for_splices_of_its_seeds() {
    for seed in seeds() {
        let start = seed.iter().position(|byte| *byte == b'\n').unwrap() + 1;
        let mut random = Rng::with_seed(1);
        for _ in 0..100 {
            let mut stretch = || {
                let from = random.usize(start..=seed.len());
                from..seed.len().min(from + random.usize(..12))
            };
            let mut input = seed.clone();
            input.splice(stretch(), seed[stretch()].iter().copied());
            assert!(check(&input).is_some());
        }
    }
}
