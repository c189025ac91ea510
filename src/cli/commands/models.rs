//! `gitagent models`: the catalogue.

use serde_json::{Value, json};

use super::common::{self, Common, print_json};
use crate::cli::Stop;
use crate::cli::screen::Screen;
use crate::env::Env;
use crate::model::{self, Listing};
use crate::protocol::bail;

#[derive(clap::Args)]
pub struct Args {
    /// List only the models whose provider:id holds each of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    common: Common,
}

pub(super) fn run(args: &Args, screen: &Screen, env: Env) -> Result<(), Stop> {
    let env = common::open(args.common.place.subject(), screen, env)?.whole_env;
    let mut listings = model::list_models(&env);
    listings.retain(|listing| {
        let label = listing.info.label().to_lowercase();
        args.filters.iter().all(|filter| label.contains(&filter.to_lowercase()))
    });
    if args.common.json {
        print_json(screen, &listings.iter().map(as_json).collect::<Value>());
        return Ok(());
    }
    if listings.is_empty() {
        bail!(
            "No model of the catalogue matches \"{}\". One that is not listed still runs, as provider:id.",
            args.filters.join(" ")
        );
    }
    let rows = listings.iter().map(as_row);
    let header = ["MODEL", "CONTEXT", "OUTPUT", "IN", "OUT", "NOTES"].map(String::from);
    screen.table(std::iter::once(header).chain(rows).collect());
    screen.hint("Prices are US dollars for a million tokens.");
    Ok(())
}

fn as_json(listing: &Listing) -> Value {
    let mut row = json!(listing.info);
    if !listing.info.has_price() {
        row["cost"] = Value::Null;
    }
    row["keyVariable"] = json!(listing.key_variable);
    row["hasKey"] = json!(listing.has_key);
    row["legacy"] = json!(listing.is_legacy);
    row
}

fn as_row(Listing { info, key_variable, has_key, is_legacy }: &Listing) -> [String; 6] {
    let needs_key = format!("needs {key_variable}");
    let notes = [
        (info.reasoning, "reasoning"),
        (info.takes_images, "images"),
        (*is_legacy, "may be retired"),
        (!has_key, &needs_key),
    ];
    let notes: Vec<_> =
        notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect();
    let [input, output] = match info.prices.first() {
        Some(price) => [price.input, price.output].map(|usd| format!("{usd:.2}")),
        None => ["?", "?"].map(String::from),
    };
    let (window, limit) = (info.context_window.to_string(), info.max_tokens.to_string());
    [info.label(), window, limit, input, output, notes.join(", ")]
}
