//! Each rank reads its own window of a raster.

use super::Mpi;
use crate::readers::create_scratch;
use crate::support::Outcome;

#[test]
fn each_format_gives_ranks_the_cells_of_one_process() {
    let Some(mpi) = Mpi::find() else { return };
    let scratch = create_scratch();
    // This world file makes the image south-up.
    scratch.write("classes.pgw", "30 0 0 30 500015 6599925");
    scratch.write("grid.csv", "1,2,3,4,5\n6,7,8,9,10\n11,12,13,14,15");
    scratch.write(
        "p.halo",
        ["a", "b", "c", "d", "e", "f", "g"].map(|name| format!("state {name}: f32\n")).concat(),
    );
    let arguments = "run p.halo --device cpu --nodata -1 --in a=nodata.tif --in b=zstd.tif --in c=packed_netcdf4.nc \
                     --in d=nodata.asc --in e=two.npz:b --in f=classes.png --in g=grid.csv --out a,b,c,d,e,f,g=";
    scratch.halogrid(&format!("{arguments}one.npy")).stdout_text();
    let summary = mpi.job(&scratch, 4, &format!("{arguments}four.npy --json")).json();
    assert!(summary["ranks"].as_array().unwrap().len() > 1);
    assert_eq!(scratch.read("four.npy"), scratch.read("one.npy"));
}
