//! One pass over the domain: each tile goes through the pass's graph.

use bytemuck::cast_slice;
use halogrid_compiler::Plan;
use halogrid_core::Boundary;
use halogrid_core::ir::{Axis, Footprint};
use halogrid_core::ndarray::ArrayViewD;
use halogrid_sdk::interpreter::{FusedPass, FusionGroup, Halt, PassKind};
use halogrid_sdk::{ArrayId, Error, ReductionAccumulator, Result, Run, Tensor};

use super::graph::{Feed, Ir};
use super::tile::{ArrayAccessor, Tile, iter_tiles};
use crate::api::Executable;
use crate::device::OpenVinoDevice;

/// A program's plan, and the graph of each pass.
pub struct Compiled {
    pub(super) plan: Plan,
    /// It comes before `graphs`, so that it is dropped before the weights that it points at.
    pub(super) executables: Vec<Executable>,
    pub(super) graphs: Vec<Ir>,
}

/// The shape and the bits of one input of a graph.
type Input = (Vec<usize>, Vec<u32>);

/// Returns `tile` expanded by the footprint `reach`, and shifted by `base`.
fn expand_tile(tile: &Tile, reach: Footprint, base: [i32; 2]) -> Tile {
    Axis::BOTH.map(|axis| {
        let ([low, high], base) = (reach.along(axis).map(i64::from), i64::from(base[axis as usize]));
        tile[axis as usize].start + base - low..tile[axis as usize].end + base + high
    })
}

/// Returns the rows and the columns of `tile`.
fn get_shape(tile: &Tile) -> [usize; 2] {
    [1, 0].map(|axis| tile[axis].clone().count())
}

/// Computes the one pass of `group` on the arrays of `run`, and returns the accumulators of its reductions.
pub fn run_pass(
    compiled: &Compiled,
    run: &Run<OpenVinoDevice>,
    group: &FusionGroup,
) -> Result<Vec<ReductionAccumulator>, Halt> {
    let fused @ FusedPass { kind: PassKind::Plan(index), pass, .. } = group.get_pass(0) else {
        unreachable!("a point probe is never the first pass of a group")
    };
    let feeds = &compiled.graphs[index].feeds;
    let find_destination =
        |field| group.list_stores().find(|(result, _)| result.field == field).map(|(_, array)| array);
    let destinations = Vec::from_iter(pass.results.iter().map(|&(field, _)| find_destination(field)));
    let get_type = |field: usize| pass.fields[field].element.read_as();
    let mut accumulators =
        Vec::from_iter(pass.reductions.iter().map(|it| ReductionAccumulator::new(it.op, get_type(it.field))));
    let mut inputs = vec![Input::default(); feeds.len()];
    for (tile_index, tile) in iter_tiles(run.size).enumerate() {
        if group.is_interruptible && run.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        for (input, &(feed, _)) in inputs.iter_mut().zip(feeds) {
            if tile_index == 0 || matches!(feed, Feed::Source(_) | Feed::Position(..)) {
                *input = create_input(run, fused, feed, &tile)?;
            }
        }
        let typed_inputs = inputs.iter().zip(feeds.iter().map(|&(_, ty)| ty));
        let tensors = typed_inputs.map(|((shape, bits), ty)| Tensor::from_bytes(ty, shape, cast_slice(bits)));
        // The graph's outputs are the results, then the reduced fields.
        let outputs = compiled.executables[index].run(&tensors.collect::<Result<Vec<_>>>()?)?;
        for (output_index, output) in outputs.iter().enumerate() {
            let values = ArrayViewD::from_shape(output.shape(), cast_slice::<_, u32>(output.bytes()));
            let values = values.expect("a tensor has its shape");
            let values =
                values.broadcast(get_shape(&tile)).expect("along each axis, it has the tile's length or 1");
            for (y, row) in tile[1].clone().zip(values.rows()) {
                match destinations.get(output_index) {
                    Some(&Some(array)) => {
                        ArrayAccessor(run.arrays.get(array)).store(tile[0].clone(), y, row.iter().copied())
                    }
                    Some(None) => {}
                    None => accumulators[output_index - destinations.len()]
                        .add(row.iter().map(|&bits| bits.into())),
                }
            }
        }
    }
    Ok(accumulators)
}

/// Builds the graph input `feed` of the pass `fused` for `tile`.
fn create_input(run: &Run<OpenVinoDevice>, fused: FusedPass, feed: Feed, tile: &Tile) -> Result<Input> {
    let scalar = |bits: u32| (vec![1, 1], vec![bits]);
    let get_cells = |slot| ArrayAccessor(run.arrays.get(fused.get_array(slot)));
    Ok(match feed {
        Feed::Constant(bits) => scalar(bits),
        Feed::Uniform(register) => scalar(fused.get_bits(register) as u32),
        Feed::Width(slot) => scalar(get_cells(slot).size()[0] as u32),
        Feed::Position(axis, reach) => {
            let values =
                Vec::from_iter(expand_tile(tile, reach, [0; 2])[axis as usize].clone().map(|at| at as u32));
            let shape = if axis == Axis::X { vec![1, values.len()] } else { vec![values.len(), 1] };
            (shape, values)
        }
        Feed::Source(field) => {
            let field = &fused.pass.fields[field];
            let source = field.source.expect("only a source is a graph input");
            let (tile, boundary) =
                (expand_tile(tile, field.reach, source.base), source.boundary.map(|it| fused.get_bits(it)));
            let original = ArrayAccessor(run.arrays.get(ArrayId(source.grid)));
            (get_shape(&tile).into(), get_cells(source.slot).read_padded(tile, boundary, &original))
        }
        Feed::Table(slot) => {
            let cells = get_cells(slot);
            if cells.0.size.cells() > i32::MAX as usize {
                return Err(Error::Unsupported("OpenVINO cannot gather from 2^31 cells or more".into()));
            }
            let values = cells.read_padded(cells.size().map(|n| 0..n), Boundary::NONE, &cells);
            (vec![values.len()], values)
        }
    })
}
