//! The models that a session may use, in order of preference.

use crate::env::Env;
use crate::model::{Model, ModelInfo, Role};
use crate::protocol::{Details, ErrorKind, Message, Result, Subtype, bail};
use crate::session::options::Purpose;

pub struct ModelChain {
    /// As they were written, usable or not.
    pub specs: Vec<String>,
    /// Never empty.
    pub(super) models: Vec<Model>,
    /// The preferred model and why it is left out, if it is.
    passed_over: Option<(String, String)>,
    pub(super) max_retries: Option<u32>,
}

impl ModelChain {
    /// `specs` is the preferred model and then its fallbacks. Only a conversation needs a key.
    pub fn resolve(
        specs: Vec<String>,
        budget_usd: Option<f64>,
        purpose: Purpose,
        env: &Env,
        warn: &dyn Fn(&str),
    ) -> Result<Self> {
        let (preferred, fallback) = specs.split_first().ok_or("No model is set")?;
        let needs_key = purpose == Purpose::Converse;
        let max_retries = env.get("GITAGENT_MAX_RETRIES").map(|text| {
            text.trim()
                .parse()
                .map_err(|_| format!("GITAGENT_MAX_RETRIES must be a whole number, not \"{text}\""))
        });
        if budget_usd.is_some_and(|budget| budget <= 0.0) {
            bail!(Usage, "A budget (maxBudgetUsd, runtime.budget_usd) must be more than 0");
        }
        let check_price = |model: &Model| match budget_usd {
            Some(_) if needs_key && !model.info.has_price() => {
                let name = model.info.label();
                bail!(Budget, "The price of {name} is not known, so a budget cannot be kept on it")
            }
            _ => Ok(()),
        };
        let preferred = Model::resolve(preferred, Role::Preferred, env)?;
        check_price(&preferred)?;
        let missing = preferred.check_key().err().filter(|_| needs_key);
        let passed_over = missing.map(|missing| (preferred.info.label(), missing.to_string()));
        let mut models: Vec<_> = passed_over.is_none().then_some(preferred).into_iter().collect();
        for spec in fallback {
            let model = Model::resolve(spec, Role::Fallback, env);
            match model.and_then(|model| check_price(&model).map(|()| model)) {
                // Agents list the models of several providers for users who have a key to any.
                Ok(model) => models.extend(model.check_key().is_ok().then_some(model)),
                Err(cause) => warn(&format!("agent.yaml: a fallback model is skipped. {cause}")),
            }
        }
        match passed_over {
            Some((_, cause)) if models.is_empty() => Err(ErrorKind::Auth.error(cause)),
            _ => Ok(Self { specs, models, passed_over, max_retries: max_retries.transpose()? }),
        }
    }

    pub fn without_fallbacks(mut self) -> Self {
        self.models.truncate(1);
        self
    }

    pub fn first(&self) -> &ModelInfo {
        &self.models[0].info
    }

    /// The first usable model, as it was written.
    pub fn first_spec(&self) -> String {
        let label = self.first().label();
        let is_first =
            |spec: &&String| self.passed_over.is_none() || spec.starts_with(&format!("{label}@"));
        self.specs.iter().find(is_first).cloned().unwrap_or(label)
    }

    /// Each model whose address is not the one that its name alone gives, with that address. Its
    /// query is left out, since it may hold a key.
    pub fn custom_addresses(&self) -> Vec<(String, String)> {
        let custom = self.models.iter().filter_map(|Model { info, .. }| {
            let usual = Model::resolve(&info.label(), Role::Fallback, &Env::default());
            let is_usual = usual.is_ok_and(|usual| usual.info.base_url == info.base_url);
            let url = url::Url::parse(&info.base_url).ok().filter(|_| !is_usual)?;
            let address = url.origin().ascii_serialization() + url.path().trim_end_matches('/');
            Some((info.label(), address))
        });
        custom.collect()
    }

    /// Says that the session starts on a fallback, if it does.
    pub fn opening_fallback(&self) -> Option<Message> {
        let (from, cause) = self.passed_over.as_ref()?;
        Some(fallback_message(from, &self.first().label(), cause))
    }
}

pub(super) fn fallback_message(from: &str, to: &str, cause: &str) -> Message {
    let details = Details::Fallback { from: from.into(), to: to.into() };
    let content = format!("Switching from {from} to {to}: {cause}");
    Message::system(Subtype::Fallback, content, Some(details))
}
