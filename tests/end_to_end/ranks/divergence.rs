//! A state that diverges on some ranks only.

use super::Mpi;
use crate::support::{Outcome, Scratch};

#[test]
fn all_ranks_agree_on_the_first_non_finite_cell_and_write_the_outputs() {
    let (Some(mpi), scratch) = (Mpi::find(), Scratch::new()) else { return };
    let condition = "x == 60 && y == 40 || x == 2 && y == 50";
    scratch.write("p.halo", format!("state u: f32 = 1\nu = if {condition} {{ sqrt(-u) }} else {{ u }}"));
    let run = "run p.halo --size 64x64 --steps 2 --out u=u.npy";
    mpi.job(&scratch, 4, run).assert_fails(1, &["error: p.halo: state `u`", "x 60, y 40"]);
    assert_eq!(scratch.read_npy::<f32>("u.npy").iter().filter(|cell| cell.is_nan()).count(), 2);
    mpi.job(&scratch, 4, &format!("{run} --allow-non-finite")).stdout_text();
    // Only some ranks start with NaN.
    mpi.job(&scratch, 4, "run p.halo --in u=u.npy").stdout_text();
}
