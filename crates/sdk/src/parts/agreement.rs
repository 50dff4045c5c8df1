//! What all ranks have to agree on: the call's arguments, the dataflow between passes, and each pass's stencil radius.

use std::hash::{BuildHasher, Hasher};

use halogrid_compiler::Plan;
use halogrid_compiler::plan::Pass;
use halogrid_core::ir::{Axis, Footprint};
use rustc_hash::{FxBuildHasher, FxHasher};

use super::subdomain::Subdomain;
use crate::{Device, Error, Result, Run};

/// A pass's stencil radii along the split axes, as the maximum over all ranks.
pub(super) struct PassRadii {
    /// For each source.
    pub sources: Vec<[usize; 2]>,
    /// For the whole pass.
    pub max: [usize; 2],
}

/// Returns whether every rank of `run` has a plan with the dataflow of `plan`. If not, each has to plan again with
/// [`Options::common`](halogrid_compiler::Options::common). It is collective, and fails if the ranks' arguments differ.
pub fn plans_agree<D: Device>(plan: &Plan, run: &Run<D>) -> Result<bool> {
    let Some(subdomain) = &run.subdomain else { return Ok(true) };
    let program = run.arrays.program().to_bytes();
    let call = (program, subdomain.domain, subdomain.halo, run.params, &*run.vars, run.first_step, run.steps);
    let mut plan_hasher = FxHasher::default();
    plan.hash_dataflow(&mut plan_hasher);
    // The maximum of a complement is the complement of the minimum.
    let mut words =
        [FxBuildHasher.hash_one(call), plan_hasher.finish()].map(|hash| [hash as i64, !hash as i64]);
    subdomain.all_reduce_max(words.as_flattened_mut())?;
    let [is_same_call, is_same_plan] = words.map(|[max, inverted_min]| max == !inverted_min);
    if !is_same_call {
        let reason = "the parts of the domain differ in their program, size, params, vars or steps";
        return Err(Error::Argument(format!("{reason}; give all the same")));
    }
    Ok(is_same_plan)
}

/// Computes the radii of each pass of `plan`, on which the ranks must agree. It is collective.
pub(super) fn all_reduce_radii(plan: &Plan, subdomain: &Subdomain) -> Result<Vec<PassRadii>> {
    let local_radii = plan.passes.iter().flat_map(Pass::sources).map(|(_, field, source)| {
        let footprint = field.reach.then(Footprint::of(source.base));
        Axis::BOTH
            .map(|axis| if subdomain.is_split[axis as usize] { footprint.radius(axis) as i64 } else { 0 })
    });
    let mut words = Vec::from_iter(local_radii);
    subdomain.all_reduce_max(words.as_flattened_mut())?;
    let mut global_radii = words.into_iter().map(|radius| radius.map(|cells| cells as usize));
    let take_radii = |pass: &Pass| {
        let sources = Vec::from_iter(global_radii.by_ref().take(pass.sources().count()));
        let max = [0, 1].map(|axis| sources.iter().map(|radius| radius[axis]).max().unwrap_or(0));
        if max[0] > subdomain.halo[0] || max[1] > subdomain.halo[1] {
            return Err(Error::Argument(format!(
                "the program reads {max:?} columns and rows into the next part, and the halo is {:?}; \
                 give the split a wider one",
                subdomain.halo
            )));
        }
        Ok(PassRadii { sources, max })
    };
    plan.passes.iter().map(take_radii).collect()
}
