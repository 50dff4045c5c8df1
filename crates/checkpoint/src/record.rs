//! The progress and the settings of a saved run.

use std::collections::BTreeMap;

use halogrid_core::{Number, Result};
use serde::{Deserialize, Serialize};

/// Numbers by name. They are stored as literals of the language, so that none loses a bit.
pub type Literals = BTreeMap<String, String>;

/// The progress and the settings of a run.
#[derive(Serialize, Deserialize)]
pub struct Record<M> {
    /// The domain's columns and rows.
    pub size: [usize; 2],
    /// The value of `step` in the first step of the first run.
    pub first_step: i32,
    /// The steps since then, over all the runs that led here.
    pub steps_done: u64,
    /// How many more were asked for, if there was a limit.
    pub steps_left: Option<u64>,
    /// Whether the program's `until` held in the last step.
    pub ended_by_until: bool,
    /// The flag of that name.
    pub deterministic: bool,
    /// The consts that the caller overrode.
    pub consts: Literals,
    /// The params that the caller set.
    pub params: Literals,
    /// Every var.
    pub vars: Literals,
    /// The remaining fields, which describe the run's files. Format 1 has none.
    #[serde(flatten)]
    pub metadata: M,
}

/// Converts `numbers` to literals. Of two with one name, the later holds.
pub fn format_literals<'a>(numbers: impl IntoIterator<Item = (&'a str, Number)>) -> Literals {
    numbers.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect()
}

/// Converts `literals` to numbers.
pub fn parse_literals(literals: &Literals) -> Result<Vec<(String, Number)>> {
    literals.iter().map(|(name, value)| Ok((name.clone(), value.parse()?))).collect()
}
