//! Checks that the inputs of a run cover the same cells of the map, and flips those that list them in another order.

use anyhow::{Result, bail};
use halogrid_core::Size;
use halogrid_formats::{Georeference, Metadata, Transform};

/// How far apart, in cells, the corners of two inputs may be. Text formats round them.
const CORNER_TOLERANCE: f64 = 0.01;

/// The metadata of an input that has the size of the domain.
pub struct AlignedInput<'a> {
    /// Names the file in messages.
    pub label: String,
    pub metadata: &'a mut Metadata,
}

/// Returns the transform of the same cells after their columns or rows are reversed.
fn flip_transform(transform: Transform, size: Size, [flips_x, flips_y]: [bool; 2]) -> Transform {
    let flip_step = |step: [f64; 2], flips| step.map(|distance| if flips { -distance } else { distance });
    let get_start = |count: usize, flips| if flips { count as f64 } else { 0.0 };
    Transform {
        origin: transform.map_point(get_start(size.nx, flips_x), get_start(size.ny, flips_y)),
        column_step: flip_step(transform.column_step, flips_x),
        row_step: flip_step(transform.row_step, flips_y),
    }
}

/// Returns whether both transforms put each corner at the same point. `coordinate_error` is in CRS units.
fn have_same_corners(a: Transform, b: Transform, size: Size, coordinate_error: f64) -> bool {
    let [dx, dy] = [a.column_step, a.row_step].map(|[x, y]| x.hypot(y));
    [(0, 0), (size.nx, 0), (0, size.ny), (size.nx, size.ny)].into_iter().all(|(column, row)| {
        let [[ax, ay], [bx, by]] = [a, b].map(|transform| transform.map_point(column as f64, row as f64));
        (ax - bx).hypot(ay - by) <= CORNER_TOLERANCE * dx.min(dy) + 2.0 * coordinate_error
    })
}

fn describe_transform(transform: Transform) -> String {
    let Transform { origin: [x, y], column_step, row_step } = transform;
    if transform.is_rotated() {
        return format!("starts at ({x}, {y}) with steps of {column_step:?} and {row_step:?}");
    }
    format!("starts at ({x}, {y}) with cells of {} by {}", column_step[0], row_step[1])
}

/// Returns the georeferencing that `inputs` of `size` share, and changes the orientation of those that need it. The
/// order of the cells is that of the checkpoint, which `saved` describes, or else that of the first north-up input,
/// or else that of the first input.
pub fn align_inputs(
    inputs: &mut [AlignedInput],
    saved: Option<&Georeference>,
    size: Size,
) -> Result<Georeference> {
    let saved = saved.map(|georeference| ("the checkpoint".to_owned(), georeference.clone(), 0.0));
    let is_resumed = saved.as_ref().is_some_and(|(_, georeference, _)| georeference.transform.is_some());
    let declared = inputs
        .iter()
        .map(|it| (it.label.clone(), it.metadata.georeference.clone(), it.metadata.coordinate_error));
    let declared = Vec::from_iter(saved.into_iter().chain(declared));

    let mut systems = declared.iter().filter_map(|(label, it, _)| Some((label, it.crs.as_ref()?)));
    let crs = systems.next();
    if let Some((label, crs)) = crs
        && let Some((other_label, other)) = systems.find(|(_, other)| !crs.is_equivalent(other))
    {
        bail!(
            "the georeferencing of the inputs disagrees: the CRS of {label} is {crs}, and that of {other_label} is \
             {other}; reproject one onto the grid of the other, as `gdalwarp` does"
        );
    }

    let mut transforms =
        declared.iter().filter_map(|(label, it, error)| Some((label, it.transform?, *error)));
    let north_up = transforms.clone().find(|(_, transform, _)| !is_resumed && transform.row_step[1] < 0.0);
    let reference = north_up.or_else(|| transforms.next());
    for AlignedInput { label, metadata } in inputs {
        let Some(((reference_label, reference, error), transform)) =
            reference.zip(metadata.georeference.transform)
        else {
            continue;
        };
        let error = error + metadata.coordinate_error;
        let mut flips = [[false, false], [false, true], [true, false], [true, true]].into_iter();
        let Some([flips_x, flips_y]) = flips
            .find(|&flips| have_same_corners(reference, flip_transform(transform, size, flips), size, error))
        else {
            bail!(
                "the georeferencing of the inputs disagrees: {reference_label} {}, and {label} {}; \
                 resample one onto the grid of the other, as `gdalwarp` does",
                describe_transform(reference),
                describe_transform(transform)
            );
        };
        metadata.orientation.flips_x ^= flips_x;
        metadata.orientation.flips_y ^= flips_y;
    }
    Ok(Georeference {
        transform: reference.map(|(_, transform, _)| transform),
        crs: crs.map(|(_, crs)| crs.clone()),
        nodata: declared.iter().find_map(|(_, georeference, _)| georeference.nodata),
    })
}
