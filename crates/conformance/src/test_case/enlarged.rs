//! Test cases on domains that the reference would take too long over.
//!
//! Where the data repeats and the program does not look at the position, the results repeat too,
//! except near the sides. So the reference runs on a small domain, whose middle is then repeated.

use halogrid_core::{Device, Size};

use super::TestCase;
use crate::CheckResult;
use crate::reference::{Cells, State};

/// Primes, so that no tile's size is a multiple.
const PERIOD: Size = Size::new(61, 37);

/// Returns the same state on another domain, whose cells come from the columns and rows that `source` names
/// when it is given a new index and the axis.
fn resampled(state: &State, size: Size, source: impl Fn(usize, usize) -> usize) -> State {
    let columns = Vec::from_iter((0..size.nx).map(|x| source(x, 0)));
    let resample = |cells: &Cells| {
        let rows = (0..size.ny).map(|y| &cells.values[source(y, 1) * state.size.nx..]);
        let values = rows.flat_map(|row| columns.iter().map(|&x| row[x])).collect();
        Cells { size, halo: cells.halo, values }
    };
    State { size, grids: state.grids.iter().map(resample).collect(), ..state.clone() }
}

impl TestCase {
    /// Runs it on a domain of at least `min_size`, with whole arrays and with views. The sides must
    /// affect no cell further than `margin` from them, and there must be no table or halo. `adjust`
    /// corrects the expected results that depend on the size.
    pub(crate) fn check_enlarged(
        &self,
        device: &Device,
        min_size: Size,
        margin: usize,
        adjust: impl Fn(&mut State),
    ) -> CheckResult {
        let (compiled, periods) = (self.compile(device)?, [PERIOD.nx, PERIOD.ny]);
        let small = periods.map(|period| period + 2 * margin);
        let added = [0, 1].map(|axis| {
            [min_size.nx, min_size.ny][axis].saturating_sub(small[axis]).next_multiple_of(periods[axis])
        });
        let size = Size::new(small[0] + added[0], small[1] + added[1]);
        let enlarged = |state: &State| {
            resampled(state, size, |index, axis| match index.checked_sub(margin + added[axis]) {
                Some(past) => margin + past,
                None if index < margin => index,
                None => margin + (index - margin) % periods[axis],
            })
        };

        let tile = self.create_initial_state(compiled.program(), PERIOD);
        let start = resampled(&tile, Size::new(small[0], small[1]), |index, axis| index % periods[axis]);
        let (end, ending) = self.run_reference(compiled.program(), &start);
        let (start, mut expected) = (enlarged(&start), (enlarged(&end), ending));
        adjust(&mut expected.0);
        [false, true].into_iter().try_for_each(|views| self.check_from(&compiled, &start, &expected, views))
    }
}
