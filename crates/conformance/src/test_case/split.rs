//! Test cases on a domain that is split into parts, each on a thread of its own.

use halogrid_core::{Compiled, Device, Extent, Halo, Program, Role, Split};

use super::{Outcome, TestCase, ThreadPeers};
use crate::reference::{Cells, State};
use crate::{CheckResult, Failure, ensure};

/// What a part's halos hold at first. Every type can, and no test case's results would survive reading it.
const STALE: f64 = 199.0;

/// How a domain is split: the parts along x and y, and how many passes' footprints the halo holds if it can.
pub type Decomposition = ([usize; 2], usize);

/// Returns the position in the domain of each of a part's cells, and its index in the part's values.
fn iter_positions(Extent { x, y, nx, ny }: Extent, halo: Halo) -> impl Iterator<Item = ([usize; 2], usize)> {
    let locate =
        move |column, row| ([x + column, y + row], (halo.y + row) * (nx + 2 * halo.x) + halo.x + column);
    (0..ny).flat_map(move |row| (0..nx).map(move |column| locate(column, row)))
}

fn extract_subdomain(program: &Program, whole: &State, extent: Extent, halo: Halo) -> State {
    let extract = |(grid, cells): (&halogrid_core::ir::Grid, &Cells)| {
        if grid.role == Role::Table {
            return cells.clone();
        }
        let mut values = vec![STALE; halo.around(extent.size()).cells()];
        iter_positions(extent, halo).for_each(|(at, index)| values[index] = cells.at(at.map(|at| at as i64)));
        Cells { size: extent.size(), halo, values }
    };
    State { grids: program.grids().iter().zip(&whole.grids).map(extract).collect(), ..whole.clone() }
}

impl TestCase {
    /// Runs it on each domain with each of the `decompositions`, and compares every grid and var. The parts
    /// take the devices in turn. A decomposition is skipped where the parts are narrower than the program's footprint.
    /// If all are, or the program cannot be split, the test case is declined.
    pub fn check_split(&self, devices: &[Device], decompositions: &[Decomposition]) -> CheckResult {
        let case = Self { halo: Halo::NONE, ..self.clone() };
        let compiled = devices.iter().map(|device| case.compile(device)).collect::<CheckResult<Vec<_>>>()?;
        let program = compiled[0].program();
        program.check_splittable().map_err(|error| Failure::Declined(error.to_string()))?;
        let footprints = || compiled.iter().map(Compiled::reach);
        let footprint = footprints().fold(Halo::NONE, |a, b| Halo::new(a.x.max(b.x), a.y.max(b.y)));
        let mut outcome = Err(Failure::Declined("its parts would be narrower than it reads".into()));
        for &size in &case.sizes {
            let start = case.create_initial_state(program, size);
            let expected = case.run_reference(program, &start);
            for (index, &(counts, passes)) in decompositions.iter().enumerate() {
                let Ok(smallest) = Split::new(size, counts, footprint).map(|it| it.smallest()) else {
                    continue;
                };
                let halo =
                    Halo::new(smallest.nx.min(passes * footprint.x), smallest.ny.min(passes * footprint.y));
                let split = Split::new(size, counts, halo)?;
                let actual = case.run_on_subdomains(&compiled, &start, split, index % 2 == 1);
                let compared = actual.and_then(|actual| case.compare(&compiled[0], &actual, &expected));
                compared.map_err(|failure| failure.with_context(&format!("{split:?}"), &case.source))?;
                outcome = Ok(());
            }
        }
        outcome
    }

    /// Returns the parts' results, put together.
    fn run_on_subdomains(
        &self,
        compiled: &[Compiled],
        start: &State,
        split: Split,
        as_views: bool,
    ) -> CheckResult<Outcome> {
        let program = compiled[0].program();
        let mut results = std::thread::scope(|scope| {
            let parts = ThreadPeers::connect(split.parts()).into_iter().zip(compiled.iter().cycle());
            let threads = Vec::from_iter(parts.enumerate().map(|(index, (mut peers, compiled))| {
                let local = extract_subdomain(program, start, split.extent(index), split.halo());
                scope.spawn(move || {
                    self.run_on_device(compiled, &local, as_views, Some((split, index, &mut peers)))
                })
            }));
            let panicked = |_| Err(Failure::Wrong("a part panicked".into()));
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)))
        });
        // The order changes only where a part has failed.
        results.sort_by_key(|result| result.as_ref().is_err_and(ThreadPeers::is_disconnection));
        let results = results.into_iter().collect::<CheckResult<Vec<_>>>()?;
        let (first, ending) = &results[0];
        let mut whole = State { grids: start.grids.clone(), ..first.clone() };
        for (index, (local, own_ending)) in results.iter().enumerate() {
            let bits = |state: &State| Vec::from_iter(state.vars.iter().map(|var| var.to_bits()));
            let agrees = (own_ending, local.step, bits(local)) == (ending, first.step, bits(first));
            ensure!(agrees, "parts 0 and {index} end with different steps or vars");
            let grids = program.grids().iter().zip(whole.grids.iter_mut().zip(&local.grids));
            for (_, (all, local)) in grids.filter(|(grid, _)| grid.role != Role::Table) {
                iter_positions(split.extent(index), split.halo())
                    .for_each(|([x, y], index)| all.values[y * all.size.nx + x] = local.values[index]);
            }
        }
        Ok((whole, *ending))
    }
}
