//! Lowers a pass to a graph. Each field covers the tile and its own footprint, so a load at an offset is a slice.

use halogrid_compiler::plan::{Instruction, Kernel, Operation, Pass, Stage};
use halogrid_compiler::{AngleReduction, Binary, Fusion, Plan, Primitive, Unary};
use halogrid_core::Type;
use halogrid_core::ir::Axis;
use halogrid_sdk::TensorType;

use super::graph::{Feed, Graph, Ir};
use super::integers::Range;
use super::node::Node;

/// Returns the tensor type that holds a value of `ty`. The host rejects `f64` cells before they get here.
fn get_storage_type(ty: Type) -> TensorType {
    match ty {
        Type::F32 => TensorType::F32,
        Type::I32 | Type::U32 => TensorType::I32,
        Type::Bool => TensorType::Bool,
        Type::F64 => unreachable!("the device has no f64"),
    }
}

/// Returns the graph whose outputs are the pass's results and then the fields of its reductions, unless that takes
/// more than `max_layers` layers.
pub fn lower(plan: &Plan, pass: &Pass, max_layers: usize) -> Option<Ir> {
    let graph = Graph::default();
    let mut fields = vec![None; pass.fields.len()];
    for (index, field, _) in pass.sources() {
        fields[index] = Some(graph.input(Feed::Source(index), get_storage_type(field.element.read_as())));
    }
    for stage in &pass.stages {
        let kernel = &plan.kernels[stage.kernel];
        let mut lowering =
            Lowering { graph: &graph, pass, stage, kernel, fields: &fields, values: Vec::new() };
        for instruction in &kernel.instructions {
            lowering.values.push(lowering.lower_instruction(instruction));
            (graph.layers() <= max_layers).then_some(())?;
        }
        let values = lowering.values;
        for (&field, &(value, _)) in stage.outputs.iter().zip(&kernel.outputs) {
            fields[field] = Some(values[value]);
        }
    }
    let outputs =
        pass.results.iter().map(|&(field, _)| field).chain(pass.reductions.iter().map(|it| it.field));
    for field in outputs {
        // A source that is reduced may be read at offsets too.
        let margins = Axis::BOTH.map(|axis| pass.fields[field].reach.along(axis));
        graph.output(fields[field].expect("it is a source, or a stage computed it").crop(margins));
    }
    Some(graph.finish()).filter(|ir| ir.layers <= max_layers)
}

/// The state of lowering one stage.
struct Lowering<'a, 'g> {
    graph: &'g Graph,
    pass: &'a Pass,
    stage: &'a Stage,
    kernel: &'a Kernel,
    fields: &'a [Option<Node<'g>>],
    /// The nodes of the instructions so far.
    values: Vec<Node<'g>>,
}

impl<'g> Lowering<'_, 'g> {
    fn lower_instruction(&self, &Instruction { operation, ty, .. }: &Instruction) -> Node<'g> {
        let (graph, stage, storage_type) = (self.graph, self.stage, get_storage_type(ty));
        let reach = self.pass.fields[stage.outputs[0]].reach;
        match operation {
            Operation::Primitive(primitive) => self.lower_primitive(primitive, ty),
            Operation::Uniform(uniform) => graph.input(Feed::Uniform(stage.uniforms[uniform]), storage_type),
            Operation::Position(axis) => graph.input(Feed::Position(axis, reach), storage_type),
            Operation::Load(input, offset) => {
                let field = stage.inputs[input].0;
                let margins = Axis::BOTH.map(|axis| {
                    let [low, high] = self.pass.fields[field].reach.along(axis);
                    let shift = offset[axis as usize];
                    [low - reach.along(axis)[0] + shift, high - reach.along(axis)[1] - shift]
                });
                self.fields[field].expect("stages are in order").crop(margins)
            }
            Operation::Slide(..) => unreachable!("the plan was not asked for slides"),
            Operation::Gather(table, [x, y]) => {
                let (slot, x, y) = (stage.tables[table], self.values[x], self.values[y]);
                (y * graph.input(Feed::Width(slot), TensorType::I32) + x)
                    .index(graph.input(Feed::Table(slot), storage_type))
            }
        }
    }

    fn lower_primitive(&self, primitive: Primitive<usize>, ty: Type) -> Node<'g> {
        let constant = |bits: u64, ty| self.graph.input(Feed::Constant(bits as u32), ty);
        match primitive {
            Primitive::Const(bits) if ty == Type::Bool => {
                constant(bits, TensorType::I32).compare("NotEqual", 0)
            }
            Primitive::Const(bits) => constant(bits, get_storage_type(ty)),
            Primitive::Unary(op, a) => lower_unary(op, self.values[a], ty),
            Primitive::Binary(op, a, b) => {
                let [first, second] = [a, b].map(|operand| self.kernel.instructions[operand]);
                let range = Range::of(first.bounds.union(second.bounds), first.ty == Type::U32);
                lower_binary(op, self.values[a], self.values[b], first.ty.is_integer().then_some(range))
            }
            Primitive::Select(condition, a, b) => {
                self.values[condition].select(self.values[a], self.values[b])
            }
            Primitive::Fma(signs, a, b, c) => {
                // A step of a series adds a constant, against which the product's rounding is nothing.
                let addend = self.kernel.instructions[c].operation;
                let is_series = matches!(addend, Operation::Primitive(Primitive::Const(_)));
                let [a, b, c] = [a, b, c].map(|operand| self.values[operand]);
                match signs {
                    Fusion::Add if is_series => a * b + c,
                    Fusion::Add => a.fma(b, c),
                    Fusion::Sub => a.fma(b, c * -1.0),
                    Fusion::SubFrom => (a * -1.0).fma(b, c),
                }
            }
        }
    }
}

fn lower_unary(op: Unary, a: Node, ty: Type) -> Node {
    match op {
        Unary::Neg => a * -1.0,
        Unary::Abs if ty.is_integer() => a.negate_if(a.less(0)),
        Unary::Abs => a.unary("Abs"),
        Unary::Not => a.unary("LogicalNot"),
        Unary::Sqrt => a.unary("Sqrt"),
        Unary::Floor => a.unary("Floor"),
        Unary::Ceil => a.unary("Ceiling"),
        Unary::Round => a.round(),
        Unary::Convert => a.convert(get_storage_type(ty)),
        Unary::Reinterpret => a,
        Unary::TopBits => a.to_bits(),
        Unary::FromTopBits => a.to_float(),
        Unary::RoundToHalf => a.round_to_half(),
    }
}

/// Lowers `op`. `range` is given for integers. OpenVINO's own minimum and maximum have no rule for NaN.
fn lower_binary<'g>(op: Binary, a: Node<'g>, b: Node<'g>, range: Option<Range>) -> Node<'g> {
    let less = |a: Node<'g>, b| range.map_or_else(|| a.less(b), |range| a.less_integer(b, range));
    match (op, range) {
        (Binary::Add, _) => a + b,
        // OpenVINO's own difference of floats loses the sign of a zero.
        (Binary::Sub, None) => a + b * -1.0,
        (Binary::Sub, _) => a - b,
        (Binary::Mul, _) => a * b,
        (Binary::Div, None) => a.divide(b),
        (Binary::Div, Some(Range::Unsigned)) => a.divide_unsigned(b),
        (Binary::Div, Some(_)) => a.divide_signed(b),
        (Binary::Min, _) => less(a, b).select(a, b),
        (Binary::Max, _) => less(b, a).select(a, b),
        (Binary::Scale | Binary::MulHigh, _) => unreachable!("the plan is made without it"),
        // A graph cannot branch, so a large angle keeps its estimate, which the `relaxed` tier allows. The clamp keeps
        // the series of `tan` finite.
        (Binary::ReduceAngle(AngleReduction::Remainder), _) => {
            let at_least_minus_1 = a.less(-1.0).select(-1.0, a);
            at_least_minus_1.compare("Greater", 1.0).select(1.0, at_least_minus_1)
        }
        (Binary::ReduceAngle(_), _) => a,
        (Binary::And, _) => a & b,
        (Binary::Or, _) => a | b,
        (Binary::Xor, _) => a ^ b,
        (Binary::Shl, _) => a << b,
        (Binary::Shr, Some(Range::Unsigned)) => a.shift_right_logical(b),
        (Binary::Shr, _) => a >> b,
        (Binary::Eq, Some(range)) => a.equals(b, range),
        (Binary::Ne, Some(range)) => a.equals(b, range).unary("LogicalNot"),
        (Binary::Le, Some(_)) => less(b, a).unary("LogicalNot"),
        (Binary::Lt, _) => less(a, b),
        (Binary::Eq, None) => a.compare("Equal", b),
        (Binary::Ne, None) => a.compare("NotEqual", b),
        (Binary::Le, None) => a.compare("LessEqual", b),
    }
}
