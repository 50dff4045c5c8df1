//! One line of the results, as text and as JSON.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use super::timing::Rates;

pub enum Row {
    /// In cell-steps. `checked` is whether the results were compared with the CPU's.
    Program {
        rates: Rates,
        compile_time: Duration,
        checked: bool,
    },
    /// In bytes.
    Transfer(Rates),
    /// In calls.
    Call(Rates),
    Skipped(String),
    Failed(String),
}

/// Returns the median and the range, in a unit that `convert` gives.
fn format_statistics(rates: &Rates, unit: &str, convert: fn(f64) -> f64) -> String {
    let [median, a, b] = [rates.median, rates.min, rates.max].map(convert);
    let digits = (3.0 - median.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{median:>9.digits$} {unit:15}{:22}", format!("({:.digits$} to {:.digits$})", a.min(b), a.max(b)))
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program { rates, compile_time, checked } => {
                let statistics = format_statistics(rates, "G cell-steps/s", |rate| rate / 1e9);
                let (steps, seconds) = (rates.count, compile_time.as_secs_f64());
                let verdict = if *checked { "agrees with cpu" } else { "not checked" };
                write!(f, "{statistics} {steps} steps a round, compiled in {seconds:.2} s, {verdict}")
            }
            Self::Transfer(rates) => {
                f.write_str(format_statistics(rates, "GB/s", |rate| rate / 1e9).trim_end())
            }
            Self::Call(rates) => {
                write!(f, "{} one step of heat on 16x16", format_statistics(rates, "µs", |rate| 1e6 / rate))
            }
            Self::Skipped(reason) => write!(f, "skipped: {reason}"),
            Self::Failed(reason) => write!(f, "failed: {reason}"),
        }
    }
}

impl Row {
    pub fn to_json(&self, name: &str) -> Value {
        let measured = |unit: &str, Rates { count, min, median, max }: &Rates| {
            json!({"name": name, "result": "measured", "unit": unit, "median": median, "least": min,
                   "most": max, "count": count})
        };
        match self {
            Self::Program { rates, compile_time, checked } => {
                let mut row = measured("cell-steps/s", rates);
                (row["compile_seconds"], row["checked"]) =
                    (json!(compile_time.as_secs_f64()), json!(checked));
                row
            }
            Self::Transfer(rates) => measured("bytes/s", rates),
            Self::Call(rates) => measured("calls/s", rates),
            Self::Skipped(reason) => json!({"name": name, "result": "skipped", "reason": reason}),
            Self::Failed(reason) => json!({"name": name, "result": "failed", "reason": reason}),
        }
    }
}
