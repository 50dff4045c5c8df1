//! One pass. Every field is computed in full, over the domain and a margin: first those that come from
//! arrays, then each stage's. A fast provider does the same for one tile at a time.

use halogrid_compiler::boundary::{self, Known};
use halogrid_compiler::plan::{Operation, PassResult, Reduction, Slot, Source, Stage};
use halogrid_compiler::{Kernel, Plan, evaluate};
use halogrid_core::ir::Axis;
use halogrid_core::{Element, Scalar, with_element};
use halogrid_sdk::interpreter::FusedPass;
use halogrid_sdk::{Array, ArrayId, ReductionAccumulator, Run, Size};

use crate::Interpreter;
use crate::memory::{self, Rows};

/// The domain with a margin. A field has one value for each of its cells, row by row.
#[derive(Clone, Copy)]
struct Area {
    size: Size,
    margin: [i32; 2],
}

impl Area {
    fn cells(self) -> impl Iterator<Item = [i32; 2]> {
        let along = |n: usize, margin: i32| -margin..n as i32 + margin;
        along(self.size.ny, self.margin[1])
            .flat_map(move |y| along(self.size.nx, self.margin[0]).map(move |x| [x, y]))
    }

    /// Returns the index of the cell nearest to `[x, y]`. No result depends on a value that was read from past the margin.
    fn index(self, [x, y]: [i32; 2]) -> usize {
        let [width, height] =
            [(self.size.nx, 0), (self.size.ny, 1)].map(|(n, axis)| n + 2 * self.margin[axis] as usize);
        let [x, y] = [x + self.margin[0], y + self.margin[1]].map(|at| at.max(0) as usize);
        y.min(height - 1) * width + x.min(width - 1)
    }
}

/// A pass, with the plan that has its kernels and the run that has its arrays.
pub struct PassEvaluator<'a, 'r> {
    pub plan: &'a Plan,
    pub run: &'a Run<'r, Interpreter>,
    pub fused: FusedPass<'a>,
}

impl<'r> PassEvaluator<'_, 'r> {
    /// Computes the pass, writes each of `stores` to its array, and returns the accumulators of the reductions.
    pub fn compute(&self, stores: impl Iterator<Item = (PassResult, ArrayId)>) -> Vec<ReductionAccumulator> {
        let pass = self.fused.pass;
        let margin =
            |axis| pass.fields.iter().map(|field| field.reach.radius(axis) as i32).max().unwrap_or(0);
        let area = Area { size: self.run.size, margin: Axis::BOTH.map(margin) };
        let mut fields = vec![Vec::new(); pass.fields.len()];
        for (field, _, source) in pass.sources() {
            fields[field] = self.load_source(source, area);
        }
        for stage in &pass.stages {
            self.compute_stage(stage, area, &mut fields);
        }

        let domain = || Area { margin: [0, 0], ..area }.cells();
        for (PassResult { field, .. }, id) in stores {
            let array = self.run.arrays.get(id);
            // SAFETY: a result's array is the run's to write, and has the domain's size.
            domain().for_each(|at| unsafe { memory::write(&array, at, fields[field][area.index(at)]) });
        }
        let reduce = |&Reduction { field, op, .. }: &_| {
            let mut accumulator = ReductionAccumulator::new(op, pass.fields[field].element.read_as());
            for at in domain() {
                accumulator.add(std::iter::once(
                    Scalar::from_f64(accumulator.ty, fields[field][area.index(at)]).bits(),
                ));
            }
            accumulator
        };
        pass.reductions.iter().map(reduce).collect()
    }

    fn get_array(&self, slot: Slot) -> Array<'r, Rows> {
        self.run.arrays.get(self.fused.get_array(slot))
    }

    /// Loads `source` on `area`, with its boundary rules outside the domain. The compiler has those as a kernel too.
    fn load_source(&self, source: Source, area: Area) -> Vec<f64> {
        let tables = [self.get_array(source.slot), self.run.arrays.get(ArrayId(source.grid))];
        let (kernel, required) = boundary::kernel(source.boundary, tables[0].element.read_as());
        let uniforms = Vec::from_iter(required.into_iter().map(|known| match known {
            Known::Size(axis) => [area.size.nx, area.size.ny][axis as usize] as u64,
            Known::Value(register) => self.fused.get_bits(register),
        }));
        let value = |[x, y]: [i32; 2]| {
            let at = [x + source.base[0], y + source.base[1]];
            evaluate_kernel(&kernel, at, &uniforms, &tables, |_, _| unreachable!("it has no inputs"))
                [kernel.outputs[0].0]
                .to_f64()
        };
        area.cells().map(value).collect()
    }

    fn compute_stage(&self, stage: &Stage, area: Area, fields: &mut [Vec<f64>]) {
        let kernel = &self.plan.kernels[stage.kernel];
        let uniforms = Vec::from_iter(stage.uniforms.iter().map(|&register| self.fused.get_bits(register)));
        let tables = Vec::from_iter(stage.tables.iter().map(|&slot| self.get_array(slot)));
        for at in area.cells() {
            let values = evaluate_kernel(kernel, at, &uniforms, &tables, |input, at| {
                fields[stage.inputs[input].0][area.index(at)]
            });
            for (&field, &(value, element)) in stage.outputs.iter().zip(&kernel.outputs) {
                fields[field].push(
                    with_element!(element, T => <T as Element>::from_f64(values[value].to_f64()).to_f64()),
                );
            }
        }
    }
}

/// Returns the value of each instruction of `kernel` for the cell `at`.
fn evaluate_kernel(
    kernel: &Kernel,
    at: [i32; 2],
    uniforms: &[u64],
    tables: &[Array<Rows>],
    load: impl Fn(usize, [i32; 2]) -> f64,
) -> Vec<Scalar> {
    let mut values = Vec::<Scalar>::with_capacity(kernel.instructions.len());
    for instruction in &kernel.instructions {
        values.push(match instruction.operation {
            Operation::Primitive(primitive) => {
                // The compiler defines every primitive, so no arithmetic is written here.
                let operands = primitive.map(|operand| (values[operand].ty(), values[operand].bits()));
                Scalar::from_bits(instruction.ty, evaluate::scalar(operands, instruction.ty))
            }
            Operation::Load(input, [dx, dy]) => {
                Scalar::from_f64(instruction.ty, load(input, [at[0] + dx, at[1] + dy]))
            }
            Operation::Uniform(uniform) => Scalar::from_bits(instruction.ty, uniforms[uniform]),
            Operation::Position(axis) => Scalar::I32(at[axis as usize]),
            Operation::Slide(..) => unreachable!("the plan was not asked for slides"),
            Operation::Gather(table, cell) => {
                memory::read(&tables[table], cell.map(|index| values[index].bits() as i32))
            }
        });
    }
    values
}
