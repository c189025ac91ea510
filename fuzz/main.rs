//! The one fuzz target. `cargo test` compiles the same checks, and runs them on the seeds.
#![no_main]

mod checks;

use std::sync::LazyLock;

/// The fuzzer favours fast checks, so `CHECK=<name>` gives one check all the time.
static FIRST_LINE: LazyLock<String> =
    LazyLock::new(|| std::env::var("CHECK").map(|name| name + "\n").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(FIRST_LINE.as_bytes()) {
        checks::run(input);
    }
});
