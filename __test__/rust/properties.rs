//! Seeded properties of the parsers and the merge.

use std::collections::BTreeSet;

use fastrand::Rng;
use gitagent::env::{Env, Precedence};
use gitagent::files::yaml;
use gitagent::memory::merge;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

fn noise(random: &mut Rng, alphabet: &[&str], length: usize) -> String {
    (0..random.usize(..length)).map(|_| *random.choice(alphabet).unwrap()).collect()
}

fn dotenv(text: &str) -> Env {
    let mut env = Env::default();
    env.add_dotenv(&[text.to_owned()], Precedence::Files);
    env
}

#[test]
fn dotenv_gives_back_any_quoted_value_whatever_precedes_it() {
    for seed in 0..2_000 {
        let random = &mut Rng::with_seed(seed);
        let before = noise(random, &["A", "=", "'", "#", " ", "\n", "é", "export ", "\0"], 30)
            .replace("\n", "\n\n");
        let value =
            format!("v{}", noise(random, &["a", " ", "#", "=", "$B", "\\", "\n", "🙂"], 12));
        let comment = random.choice(["", " # note"]).unwrap();
        let env = dotenv(&format!("{before}\nKEY=\"{value}\"{comment}\nLAST=1"));
        assert_eq!((env.get("KEY"), env.get("LAST")), (Some(&*value), Some("1")), "seed {seed}");
    }
}

#[test]
fn masking_hides_every_secret_and_restoring_undoes_it() {
    let secrets = ["0123456789ab", "0123456789abcdef", "é\"\\🙂-long-enough"];
    let env = dotenv(&format!("A_KEY={}\nB_KEY={}\nC_KEY={}", secrets[0], secrets[1], secrets[2]));
    let masks = env.secrets();
    for seed in 0..1_000 {
        let text = noise(
            &mut Rng::with_seed(seed),
            &[&secrets[..], &["x", " ", "\n", "0123"]].concat(),
            8,
        );
        let masked = masks.mask(&text);
        assert!(secrets.iter().all(|secret| !masked.contains(secret)), "seed {seed}");
        assert_eq!(masks.restore(&masked, text.as_bytes()).unwrap(), text, "seed {seed}");
        let mut line = json!([text]).to_string();
        masks.mask_json(&mut line);
        assert_eq!(line, json!([masked]).to_string(), "seed {seed}");
    }
}

fn tree(random: &mut Rng, depth: u32) -> Value {
    let text =
        |random: &mut Rng| noise(random, &["a", ":", " ", "#", "\n", "[", "'", "1", "no", "é"], 6);
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i32(..).into(),
        3 => text(random).into(),
        4 => (0..random.u8(..4)).map(|_| tree(random, depth - 1)).collect(),
        _ => Value::Object(
            (0..random.u8(..4)).map(|_| (text(random), tree(random, depth - 1))).collect(),
        ),
    }
}

#[test]
fn yaml_reads_back_any_tree() {
    for seed in 0..1_000 {
        let value = tree(&mut Rng::with_seed(seed), 3);
        for text in [serde_yaml::to_string(&value).unwrap(), value.to_string()] {
            assert_eq!(yaml::parse::<IgnoredAny>(&text).unwrap().whole, value, "seed {seed}");
        }
    }
}

#[test]
fn a_merge_keeps_exactly_the_lines_that_nobody_removed() {
    let lines = |text: &str| -> BTreeSet<String> {
        text.lines().filter(|line| line.starts_with("fact")).map(Into::into).collect()
    };
    for seed in 0..3_000 {
        let random = &mut Rng::with_seed(seed);
        let mut version = || {
            let mut facts: Vec<_> =
                (0..10).filter(|_| random.bool()).map(|n| format!("fact {n}\n")).collect();
            facts.extend(
                ["\n", "---\n", "```\n"].map(String::from).into_iter().filter(|_| random.bool()),
            );
            random.shuffle(&mut facts);
            format!("# Memory\n{}", facts.concat())
        };
        let (seen, current, saved) = (version(), version(), version());
        let merged = merge(&seen, &current, &saved);
        let removed = &lines(&seen) - &(&lines(&current) & &lines(&saved));
        assert_eq!(lines(&merged), &(&lines(&current) | &lines(&saved)) - &removed, "seed {seed}");
        assert_eq!(merged.matches("fact").count(), lines(&merged).len(), "seed {seed}");
        assert!(
            merged.starts_with("# Memory\n") && merged.matches('#').count() == 1,
            "seed {seed}"
        );
        assert_eq!(merge(&current, &current, &saved), saved, "seed {seed}");
    }
}

#[test]
fn lines_of_others_stay_in_their_section() {
    let seen = "# Memory\n\n## Food\ntea\n\n## Work\nRust\n";
    let current = "# Memory\n\n## Food\ntea\nfigs\n\n## Work\nRust\n";
    let saved = "# Memory\n\n## Work\nRust\nGo\n\n## Food\ntea\n";
    assert_eq!(merge(seen, current, saved), format!("{saved}figs\n"));
}
