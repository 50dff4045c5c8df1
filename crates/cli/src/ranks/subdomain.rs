//! One rank's subdomain of a run.

use anyhow::Result;
use halogrid_core::{Call, Compiled, Device, Extent, Report, Size, Split, ir};
use halogrid_mpi::{Ranks, Traffic};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::grid::Grid;

/// Stands for the error of another rank, which reports it.
#[derive(Debug, thiserror::Error)]
#[error("another rank has failed")]
pub struct RemoteFailure;

pub struct Subdomain {
    /// The ranks that have a subdomain.
    pub(super) ranks: Ranks,
    split: Split,
}

impl Subdomain {
    /// Splits the domain, and returns this rank's subdomain, unless the domain is too small for it to have one.
    pub fn assign(all: &mut Ranks, compiled: &Compiled, domain: Size) -> Result<Option<Self>> {
        let split = all.split(compiled, domain)?;
        if split.parts() < all.count() && all.index() == 0 {
            let (parts, ranks) = (split.parts(), all.count());
            eprintln!(
                "note: {parts} of the {ranks} ranks work, as more parts of {domain} would be narrower than the program reads"
            );
        }
        Ok(all.first(split.parts()).map(|ranks| Self { ranks, split }))
    }

    /// Returns whether this is the rank that prints, and commits files.
    pub fn is_first(&self) -> bool {
        self.ranks.index() == 0
    }

    fn extent(&self) -> Extent {
        self.split.extent(self.ranks.index())
    }

    /// Returns this rank's subdomain of a grid of the domain's size.
    pub fn create_grid(&self, device: &Device, declared: &ir::Grid) -> Result<Grid> {
        Grid::part(device, declared, self.split.domain(), self.extent(), self.split.halo())
    }

    /// Runs `call` for up to `steps` steps on this rank's subdomain.
    pub fn run(&mut self, call: Call, steps: u64) -> halogrid_core::Result<Report> {
        let index = self.ranks.index();
        call.part(self.split, index, &mut self.ranks).run(steps)
    }

    /// Waits for the other ranks, so that all time the same steps.
    pub fn barrier(&self) {
        self.ranks.gather("");
    }

    /// Returns the `value` of each rank, in rank order.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        let texts = self.ranks.gather(&serde_json::to_string(value)?);
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }

    /// Fails on every rank if `result` is an error on any.
    pub(super) fn propagate_error<T>(&self, result: Result<T>) -> Result<T> {
        let has_failed = self.all_gather(&result.is_err())?.contains(&true);
        if has_failed && result.is_ok() { Err(RemoteFailure.into()) } else { result }
    }

    /// Returns the device, extent and traffic of each rank, as JSON.
    pub fn gather_statistics(&self, device: &Device) -> Result<Vec<Value>> {
        let (Extent { x, y, nx, ny }, Traffic { exchanges, messages, bytes, combines }) =
            (self.extent(), self.ranks.traffic());
        let own = json!({"device": device.id(), "name": device.info().name, "x": x, "y": y, "nx": nx, "ny": ny,
                         "exchanges": exchanges, "messages": messages, "bytes": bytes, "combines": combines});
        self.all_gather(&own)
    }
}
