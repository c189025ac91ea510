//! The arithmetic of noisy results. Nothing here runs anything.

use serde::Serialize;

/// The normal quantile for a 95% interval.
const Z: f64 = 1.959_964;
/// The chance of any false verdict, which all the cases of a comparison share.
const ERROR_RATE: f64 = 0.05;
/// Two rates are the same once they can differ by no more than this.
const MARGIN: f64 = 0.35;
/// The runs of a case on each side at first, and the step by which they grow.
pub const STEP: usize = 5;
pub const DEFAULT_MAX_RUNS: usize = 40;
/// How likely a commit must be for a bisection to name it.
pub const CONFIDENCE: f64 = 0.99;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    pub passed: usize,
    pub runs: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "EvalVerdict"))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    Same,
    Unsure,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Same => "same",
            Self::Unsure => "unsure",
        }
    }
}

impl Tally {
    pub fn rate(self) -> f64 {
        self.passed as f64 / self.runs.max(1) as f64
    }

    /// Wilson's 95% interval for the pass rate.
    pub fn interval(self) -> [f64; 2] {
        let (runs, rate) = (self.runs as f64, self.rate());
        let centre = self.passed as f64 + Z * Z / 2.0;
        let spread = Z * (runs * rate * (1.0 - rate) + Z * Z / 4.0).sqrt();
        [centre - spread, centre + spread].map(|end| (end / (runs + Z * Z)).clamp(0.0, 1.0))
    }

    /// pass^k: the chance that `k` of these runs, drawn at random, all pass.
    pub fn all_pass(self, k: usize) -> f64 {
        let draw = |drawn| self.passed.saturating_sub(drawn) as f64 / (self.runs - drawn) as f64;
        (0..k.min(self.runs)).map(draw).product()
    }

    fn plus(self, other: Self) -> Self {
        Self { passed: self.passed + other.passed, runs: self.runs + other.runs }
    }
}

/// How `new` stands to `old`, or `None` if more runs are needed and `has_more` allows them.
pub fn compare(old: Tally, new: Tally, cases: usize, has_more: bool) -> Option<Verdict> {
    // Half goes to each direction.
    let level = ERROR_RATE / cases as f64 / 2.0;
    let both = old.plus(new);
    let [low, high] = difference(old, new);
    if chance_of_so_few(new, old) <= level {
        Some(Verdict::Worse)
    } else if chance_of_so_few(old, new) <= level {
        Some(Verdict::Better)
    } else if both.passed == both.runs
        || ((-MARGIN..=0.0).contains(&low) && (0.0..=MARGIN).contains(&high))
        || (old == new && !has_more)
    {
        Some(Verdict::Same)
    } else {
        (!has_more).then_some(Verdict::Unsure)
    }
}

/// Newcombe's 95% interval for the change in the pass rate.
fn difference(old: Tally, new: Tally) -> [f64; 2] {
    let ([old_low, old_high], [new_low, new_high]) = (old.interval(), new.interval());
    let (old, new) = (old.rate(), new.rate());
    [
        new - old - (new - new_low).hypot(old_high - old),
        new - old + (new_high - new).hypot(old - old_low),
    ]
}

/// Fisher's exact test, one-sided: the chance that `side` passes this seldom if both are alike.
fn chance_of_so_few(side: Tally, other: Tally) -> f64 {
    let both = side.plus(other);
    let log = LogFactorials::up_to(both.runs);
    let chance = |passed: usize| {
        let ways = log.choose(side.runs, passed) + log.choose(other.runs, both.passed - passed);
        (ways - log.choose(both.runs, both.passed)).exp()
    };
    (both.passed.saturating_sub(other.runs)..=side.passed).map(chance).sum()
}

/// For each version in a line, the chance that it is the first bad one. The first is known to be
/// good and the last bad. The good ones share one unknown pass rate, and the bad ones another.
pub fn first_bad(line: &[Tally]) -> Vec<f64> {
    let all = line.iter().fold(Tally::default(), |sum, it| sum.plus(*it));
    let log = LogFactorials::up_to(all.runs + 1);
    // The likelihood of these results, averaged over all rates: the beta function.
    let fit = |Tally { passed, runs }| log.0[passed] + log.0[runs - passed] - log.0[runs + 1];
    let (mut good, mut fits) = (Tally::default(), vec![f64::NEG_INFINITY]);
    for tally in &line[..line.len() - 1] {
        good = good.plus(*tally);
        let bad = Tally { passed: all.passed - good.passed, runs: all.runs - good.runs };
        fits.push(fit(good) + fit(bad));
    }
    let best = fits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let weights: Vec<_> = fits.iter().map(|fit| (fit - best).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// The version whose next runs tell the most: the one that is as likely to be good as bad. `None`
/// once one version is likely enough to be the first bad one.
pub fn next_probe(chances: &[f64]) -> Option<usize> {
    if chances.iter().any(|chance| *chance >= CONFIDENCE) {
        return None;
    }
    let is_bad = chances.iter().scan(0.0, |sum, chance| {
        *sum += chance;
        Some(*sum)
    });
    let inner = is_bad.enumerate().take(chances.len() - 1).skip(1);
    let doubt = |chance: &f64| (chance - 0.5).abs();
    inner.min_by(|a, b| doubt(&a.1).total_cmp(&doubt(&b.1))).map(|(index, _)| index)
}

struct LogFactorials(Vec<f64>);

impl LogFactorials {
    fn up_to(last: usize) -> Self {
        let sums = (0..=last).scan(0.0, |sum, n| {
            *sum += (n.max(1) as f64).ln();
            Some(*sum)
        });
        Self(sums.collect())
    }

    fn choose(&self, n: usize, k: usize) -> f64 {
        self.0[n] - self.0[k] - self.0[n - k]
    }
}
