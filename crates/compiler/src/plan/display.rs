//! A plan as text, for `halogrid emit`. Registers are `r`, slots `a`, fields `f` and a kernel's
//! values `v`.

use std::fmt::{self, Display, Formatter};

use halogrid_core::ir::{Boundary, Footprint, Rule, Side};
use halogrid_core::{Scalar, Type};

use super::{Action, Formula, Instruction, Kernel, Operation, Pass, Plan, Register, Slot, Source};
use crate::{Bounds, Fusion, Primitive};

fn join(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn format_variant(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn format_primitive<A: Copy>(primitive: Primitive<A>, ty: Type, name: impl Fn(A) -> String) -> String {
    let function = match primitive {
        Primitive::Const(bits) => return Scalar::from_bits(ty, bits).to_string(),
        Primitive::Unary(op, _) => format_variant(op),
        Primitive::Binary(op, ..) => format_variant(op),
        Primitive::Select(..) => "select".into(),
        Primitive::Fma(Fusion::Add, ..) => "fmadd".into(),
        Primitive::Fma(Fusion::Sub, ..) => "fmsub".into(),
        Primitive::Fma(Fusion::SubFrom, ..) => "fnmadd".into(),
    };
    format!("{function}({})", join(primitive.operands().map(name)))
}

fn format_footprint(Footprint([left, right, up, down]): Footprint) -> String {
    format!("[{}..={right}, {}..={down}]", -left, -up)
}

fn format_boundary(boundary: Boundary<Register>) -> String {
    let rule = |side: Side| {
        let name = match boundary[side]? {
            Rule::AntisymmetricAbout(value) => format!("antisymmetric({value})"),
            Rule::Constant(value) => format!("constant({value})"),
            plain => format_variant(plain),
        };
        Some(format!("{}: {name}", side.name()))
    };
    let rules = join(Side::ALL.into_iter().filter_map(rule));
    if rules.is_empty() { rules } else { format!(" boundary({rules})") }
}

fn write_pass(f: &mut Formatter<'_>, pass: &Pass, indent: &str) -> fmt::Result {
    for (index, field, Source { slot, boundary, base, .. }) in pass.sources() {
        let base = if base == [0, 0] { String::new() } else { format!(" at {base:?}") };
        writeln!(f, "{indent}f{index}: {} = {slot}{base}{}", field.element, format_boundary(boundary))?;
    }
    for stage in &pass.stages {
        let outputs = join(stage.outputs.iter().map(|&it| format!("f{it}: {}", pass.fields[it].element)));
        let inputs = stage.inputs.iter().map(|&(it, offsets)| format!("f{it}{}", format_footprint(offsets)));
        let (tables, uniforms) = (stage.tables.iter(), stage.uniforms.iter());
        let arguments = inputs.chain(tables.map(Slot::to_string)).chain(uniforms.map(Register::to_string));
        let qualifier = if stage.is_loop_invariant { "invariant " } else { "" };
        write!(f, "{indent}{outputs} = {qualifier}kernel{}({})", stage.kernel, join(arguments))?;
        match stage.interior {
            Some((kernel, distance)) => writeln!(f, ", or kernel{kernel} from {distance} cells inside")?,
            None => writeln!(f)?,
        }
    }
    pass.results.iter().try_for_each(|(field, slot)| writeln!(f, "{indent}{slot} = f{field}"))?;
    pass.reductions.iter().try_for_each(|it| writeln!(f, "{indent}{} = {}(f{})", it.result, it.op, it.field))
}

impl Plan {
    fn write_actions(&self, f: &mut Formatter<'_>, actions: &[Action], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        actions.iter().try_for_each(|action| match action {
            Action::Compute(register, formula) => {
                let ty = self.registers[register.0];
                let formula = match *formula {
                    Formula::Primitive(op) => format_primitive(op, ty, |operand| operand.to_string()),
                    Formula::Given(given) => format_variant(given),
                    Formula::Gauge(slot, [x, y]) => format!("{slot}[{x}, {y}]"),
                };
                writeln!(f, "{indent}{register}: {ty} = {formula}")
            }
            Action::Pass(index) => {
                let pass = &self.passes[*index];
                writeln!(f, "{indent}pass {index}, footprint {}", format_footprint(pass.footprint()))?;
                write_pass(f, pass, &format!("{indent}  "))
            }
            Action::Move(moves) => {
                let arrays = moves.arrays.iter().map(|(to, from)| format!("{to} <- {from}"));
                let scalars = moves.scalars.iter().map(|(to, from)| format!("{to} <- {from}"));
                writeln!(f, "{indent}move {}", join(arrays.chain(scalars)))
            }
            Action::Release(slot) => writeln!(f, "{indent}release {slot}"),
            Action::Repeat(count, body) => {
                writeln!(f, "{indent}repeat {count}")?;
                self.write_actions(f, body, depth + 1)
            }
            Action::Until(register) => writeln!(f, "{indent}until {register}"),
            Action::Check(register, check) => writeln!(f, "{indent}fail check {check} if {register}"),
        })
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let first_step = self.first_step.as_deref().unwrap_or_default();
        for (name, actions) in [("setup", &*self.setup), ("first step", first_step), ("step", &self.step)] {
            if !actions.is_empty() {
                writeln!(f, "{name}")?;
                self.write_actions(f, actions, 1)?;
            }
        }
        self.kernels.iter().enumerate().try_for_each(|(index, kernel)| write!(f, "\nkernel{index}\n{kernel}"))
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, &Instruction { operation, ty, bounds }) in self.instructions.iter().enumerate() {
            let formula = match operation {
                Operation::Primitive(op) => format_primitive(op, ty, |operand| format!("v{operand}")),
                Operation::Load(input, [dx, dy]) => format!("input{input}[{dx}, {dy}]"),
                Operation::Uniform(uniform) => format!("uniform{uniform}"),
                Operation::Position(axis) => axis.name().into(),
                Operation::Slide(value, cells) => format!("v{value}[-{cells}, 0]"),
                Operation::Gather(table, [x, y]) => format!("table{table}[v{x}, v{y}]"),
            };
            let Bounds(low, high) = bounds;
            let comment = (1..1 << 16).contains(&(high - low)).then(|| format!("  # {low}..={high}"));
            writeln!(f, "  v{index}: {ty} = {formula}{}", comment.unwrap_or_default())?;
        }
        let mut outputs = self.outputs.iter().enumerate();
        outputs.try_for_each(|(index, (value, element))| writeln!(f, "  output{index}: {element} = v{value}"))
    }
}
