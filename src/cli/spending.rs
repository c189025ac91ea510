//! Tokens and cost in words. A cost that is unknown is not shown as free.

use crate::protocol::Costs;

pub(super) fn tokens(costs: &Costs) -> u64 {
    costs.model_usage.values().fold(0, |sum, model| sum.saturating_add(model.usage.total_tokens))
}

pub(super) fn total(costs: &Costs) -> String {
    format!("{} tokens · {}", tokens(costs), price(costs.total_cost_usd, costs.cost_unknown))
}

pub(super) fn by_model(costs: &Costs) -> String {
    let rows = costs.model_usage.iter().map(|(model, used)| {
        let usage = &used.usage;
        let input = usage.input_tokens.saturating_add(usage.cache_write_tokens);
        let (cached, output) = (usage.cache_read_tokens, usage.output_tokens);
        let cost = price(usage.cost_usd, usage.cost_unknown);
        format!("{model}: {input} in, {cached} cached, {output} out · {cost}\n")
    });
    format!("{}Total: {}", rows.collect::<String>(), total(costs))
}

pub(super) fn price(usd: f64, is_unknown: bool) -> String {
    match (is_unknown, usd) {
        (false, usd) => format!("${usd:.4}"),
        (true, 0.0) => "cost unknown".to_owned(),
        (true, usd) => format!("${usd:.4} and an unknown cost"),
    }
}
