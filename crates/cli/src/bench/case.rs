//! What can be timed: the manual's examples, a user's own programs, and the overheads.

use std::path::Path;

use anyhow::Result;
use halogrid_core::{Program, Size};

use super::overheads::{HEAT, OVERHEADS, Overhead};
use crate::source::Source;
use crate::usage::usage_error;

macro_rules! examples {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../docs/examples/", $name, ".halo")))),*]
    };
}

const EXAMPLES: [(&str, &str); 8] =
    examples!("heat", "wave", "gray_scott", "life", "harris", "shallow_water", "poisson", "warp");

pub struct Case {
    pub name: String,
    pub program: Program,
}

impl Case {
    /// Returns the size of `grid`, which is `domain` but for the example's tone curve.
    pub fn size_of(&self, grid: &str, domain: Size) -> Size {
        if (self.name.as_str(), grid) == ("warp", "curve") { Size::new(256, 1) } else { domain }
    }
}

/// Returns the cases and overheads in `names`, or all built-in ones if it is empty.
pub fn select(names: &[String]) -> Result<(Vec<Case>, Vec<Overhead>)> {
    let heat_f64 = HEAT.replace("f32", "f64");
    let mut examples: Vec<(&str, &str)> = EXAMPLES.into();
    examples.insert(1, ("heat_f64", &heat_f64));
    let known = Vec::from_iter(examples.iter().map(|(name, _)| *name).chain(OVERHEADS.map(|(name, _)| name)));
    let (mut cases, mut overheads) = (Vec::new(), Vec::new());
    for name in if names.is_empty() { known.clone() } else { names.iter().map(String::as_str).collect() } {
        if let Some((_, source)) = examples.iter().find(|(other, _)| *other == name) {
            cases.push(Case { name: name.into(), program: Program::parse(source)? });
        } else if let Some(overhead) = OVERHEADS.into_iter().find(|(other, _)| *other == name) {
            overheads.push(overhead);
        } else if Path::new(name).extension().is_some() {
            let program = Source { file: name.into(), consts: Vec::new() }.read()?;
            cases.push(Case { name: name.into(), program });
        } else {
            let known = known.join(", ");
            return Err(usage_error(format!(
                "there is no case `{name}`; give a FILE.halo, or one of: {known}"
            )));
        }
    }
    Ok((cases, overheads))
}
