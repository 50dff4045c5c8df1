//! Far offsets. A stage keeps every row and column between the offsets that it reads, which is wasteful when they are
//! thousands of cells apart. So the far part of an offset is pushed down to the loads, and only the near part stays a shift.

use rustc_hash::FxHashMap;

use crate::graph::{Id, Load, Op, Value};

/// Far parts are multiples of this, so that nearby offsets share one.
const GRANULARITY: i32 = 512;

/// The copy of each node for each far offset.
#[derive(Default)]
pub(super) struct Translator(FxHashMap<(Id, [i32; 2]), Id>);

impl Translator {
    /// Returns `value` at `offset`.
    pub fn shift<'g>(&mut self, value: Value<'g>, offset: [i32; 2]) -> Value<'g> {
        let far = offset.map(|distance| {
            (distance + distance.signum() * (GRANULARITY / 2 - 1)) / GRANULARITY * GRANULARITY
        });
        let translated = if far == [0, 0] { value.id } else { self.translate(value, far) };
        Value::new(value.graph, Op::Shift(translated, [offset[0] - far[0], offset[1] - far[1]]), value.ty())
    }

    fn translate(&mut self, root: Value, far: [i32; 2]) -> Id {
        let mut pending = vec![root.id];
        while let Some(&id) = pending.last() {
            let value = Value { id, ..root };
            let node = value.node();
            let is_missing = |&operand: &Id| !node.is_scalar() && !self.0.contains_key(&(operand, far));
            if let Some(missing) = node.op.operands().find(is_missing) {
                pending.push(missing);
                continue;
            }
            let get_copy = |operand| self.0[&(operand, far)];
            let add_node = |op| Value::new(root.graph, op, node.ty).id;
            let translated = match node.op {
                _ if node.is_scalar() => id,
                Op::Primitive(primitive) => add_node(Op::Primitive(primitive.map(get_copy))),
                Op::Position(axis) => (value + far[axis as usize]).id,
                Op::Load(it) => {
                    add_node(Op::Load(Load { base: [it.base[0] + far[0], it.base[1] + far[1]], ..it }))
                }
                Op::Shift(inner, offset) => add_node(Op::Shift(get_copy(inner), offset)),
                Op::Gather(array, index) => add_node(Op::Gather(array, index.map(get_copy))),
                Op::Given(..) | Op::Carried(_) | Op::Reduce(..) => unreachable!("these are scalars"),
            };
            self.0.insert((id, far), translated);
            pending.pop();
        }
        self.0[&(root.id, far)]
    }
}
