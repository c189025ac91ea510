//! The expressions of workflows.

use fastrand::Rng;
use gitagent::workflow::expression::evaluate;
use serde_json::json;

/// A random expression, and what it comes to.
fn logic(random: &mut Rng, depth: u32) -> (String, bool) {
    if depth == 0 {
        let (left, right) = (random.i32(-3..12), random.i32(-3..12));
        let operators = [
            ("<", left < right),
            ("<=", left <= right),
            (">", left > right),
            (">=", left >= right),
            ("==", left == right),
            ("!=", left != right),
        ];
        let (operator, truth) = random.choice(operators).unwrap();
        return (format!("'{left}'{operator} {right}"), truth);
    }
    let [(a, x), (b, y), (c, z)] = std::array::from_fn(|_| logic(random, depth - 1));
    match random.u8(..3) {
        0 => (format!("!({a})"), !x),
        1 => (format!("({a} || {b} && {c})"), x || (y && z)),
        _ => (format!("({a} and {b} or {c})"), (x && y) || z),
    }
}

#[test]
fn logic_and_comparison_agree_with_rust() {
    for seed in 0..1_000 {
        let (text, truth) = logic(&mut Rng::with_seed(seed), seed as u32 % 4);
        assert_eq!(evaluate(&text, &json!({})), Ok(truth.into()), "{text}");
    }
}

#[test]
fn any_text_gives_a_value_or_an_error_that_quotes_it() {
    let tokens =
        ["(", ")", "!", "'", "\"", "a", ".", "[", "0", "&&", "or", "<", "=", " ", "é", "-"];
    for seed in 0..3_000 {
        let random = &mut Rng::with_seed(seed);
        let text: String =
            (0..random.usize(..12)).map(|_| random.choice(tokens).unwrap()).collect();
        if let Err(error) = evaluate(&text, &json!({ "inputs": { "a": [1] } })) {
            assert!(error.message.contains(text.trim()), "{error}");
        }
    }
    assert!(
        evaluate(&"(".repeat(100_000), &json!({})).unwrap_err().message.contains("nested deeper")
    );
}

#[test]
fn a_side_that_does_not_matter_need_not_exist() {
    let scope = json!({ "inputs": { "order": "given", "none": null } });
    assert_eq!(evaluate("order || inputs.gone", &scope), Ok("given".into()));
    assert_eq!(evaluate("none || 'usual'", &scope), Ok("usual".into()));
    assert!(evaluate("none || inputs.gone", &scope).is_err());
}
