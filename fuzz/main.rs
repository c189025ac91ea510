//! The one fuzz target. `cargo test` compiles the same checks, and runs them on the seeds.
#![no_main]

mod checks;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    checks::run(input);
});
