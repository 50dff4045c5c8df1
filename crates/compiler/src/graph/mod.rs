//! The whole step as one graph of pure values in SSA form.

mod range_analysis;
mod shift_cse;
mod simplify;
mod value;

use std::cell::RefCell;

use halogrid_core::ir::{Axis, Boundary, ReduceOp};
use halogrid_core::{ElementType, Scalar, Type};
use rustc_hash::FxHashMap;
pub(crate) use value::{Operand, Value};

use crate::plan::Given;
use crate::{Bounds, Options, Primitive};

/// An index into [`Graph::nodes`]. Operands have lower ones.
pub(crate) type Id = usize;
/// An index into [`Graph::arrays`].
pub(crate) type ArrayId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Primitive(Primitive<Id>),
    Position(Axis),
    /// A scalar that the run provides from a segment on.
    Given(Given, usize),
    /// A scalar that a loop or the step carries, numbered in [`Graph::carried`].
    Carried(usize),
    Load(Load),
    Shift(Id, [i32; 2]),
    /// The cell of an array at indices that lie inside it.
    Gather(ArrayId, [Id; 2]),
    Reduce(ReduceOp, Id),
}

/// A read of an array, extended to every position by a boundary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    pub array: ArrayId,
    /// An index into [`Graph::boundaries`].
    pub boundary: usize,
    /// A far offset, which is applied when the array is loaded.
    pub base: [i32; 2],
}

/// The boundary rules of one grid during one step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GridBoundary {
    pub grid: usize,
    pub rules: Boundary<Id>,
}

/// One version of a grid, which can be stored in memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Array {
    pub element: ElementType,
    pub bounds: Bounds,
    /// The grid that it is a version of.
    pub grid: usize,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// The grid's own cells when the step that begins with this segment starts.
    Start(usize),
    /// A loop carries it into this segment.
    Carried(usize),
    /// A pass computes this value.
    Computed(Id, Time),
}

/// When a value can be computed. Loops split a step into segments, and a segment has a pass for each level. The scalars
/// of a level come before its pass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Time {
    pub segment: usize,
    pub level: usize,
}

impl Time {
    pub fn start(segment: usize) -> Self {
        Self { segment, level: 0 }
    }

    fn next(self) -> Self {
        Self { level: self.level + 1, ..self }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Node {
    pub op: Op,
    pub ty: Type,
    pub bounds: Bounds,
    /// Whether it depends on `x`, and on `y`.
    pub varies: [bool; 2],
    /// The earliest time at which it is known at `[x, y]`.
    pub time: Time,
    /// The earliest time for other positions, where a computed array needs its boundary rule first.
    pub time_off_centre: Time,
}

impl Node {
    pub fn is_scalar(&self) -> bool {
        self.varies == [false; 2]
    }

    /// Returns the narrowest element type that holds all its values.
    pub fn narrowest_element(&self) -> ElementType {
        self.bounds.find_narrow_element().filter(|_| self.ty == Type::I32).unwrap_or(self.ty.element())
    }

    /// Estimates the cheap vector operations for one cell, with `get_weight` for those of each operand.
    pub fn estimate_weight(&self, get_weight: impl Fn(Id) -> u32) -> u32 {
        let own = match self.op {
            _ if self.is_scalar() => return 0,
            Op::Primitive(primitive) => primitive.cost(),
            Op::Gather(..) => 20,
            Op::Shift(..) => 0,
            _ => 1,
        };
        self.op.operands().map(get_weight).fold(own, u32::saturating_add)
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    /// The options that select among expansions.
    pub options: Options,
    pub nodes: Vec<Node>,
    pub arrays: Vec<Array>,
    pub boundaries: Vec<GridBoundary>,
    /// For each carried scalar, its first segment, and the var if the step carries it.
    pub carried: Vec<(usize, Option<usize>)>,
    /// The first segment of the step that is being built.
    pub step_start: usize,
    interned: FxHashMap<(Op, Type), Id>,
}

/// A graph that [`Value`]s can grow through shared references.
pub(crate) type SharedGraph = RefCell<Graph>;

impl Graph {
    /// Returns the simplest known node with the value of `op`, which has type `ty`.
    pub fn add_node(&mut self, op: Op, ty: Type) -> Id {
        if let Some(&existing) = self.interned.get(&(op, ty)) {
            return existing;
        }
        let id = self.simplify(op, ty).unwrap_or_else(|| {
            self.nodes.push(self.analyze_node(op, ty));
            self.nodes.len() - 1
        });
        self.interned.insert((op, ty), id);
        id
    }

    pub fn add_constant(&mut self, value: Scalar) -> Id {
        self.add_node(Op::Primitive(Primitive::Const(value.bits())), value.ty())
    }

    pub fn get_constant(&self, id: Id) -> Option<Scalar> {
        let Node { op: Op::Primitive(Primitive::Const(bits)), ty, .. } = self.nodes[id] else { return None };
        Some(Scalar::from_bits(ty, bits))
    }

    /// Returns whether each node is read in another column, and in another row.
    pub fn find_shifted(&self) -> Vec<[bool; 2]> {
        let mut shifted = vec![[false; 2]; self.nodes.len()];
        for node in &self.nodes {
            if let Op::Shift(inner, offset) = node.op {
                shifted[inner] = [0, 1].map(|axis| shifted[inner][axis] || offset[axis] != 0);
            }
        }
        shifted
    }

    /// Returns when `array` can be read at `[x, y]`, and when at any position.
    fn get_array_times(&self, array: ArrayId) -> (Time, Time) {
        match self.arrays[array].origin {
            Origin::Start(segment) | Origin::Carried(segment) => (Time::start(segment), Time::start(segment)),
            Origin::Computed(_, time) => (time, time.next()),
        }
    }

    /// Returns the time of the pass that computes `value` for the whole domain.
    pub fn get_pass_time(&self, value: Id) -> Time {
        self.nodes[value].time.max(Time::start(self.step_start))
    }

    fn analyze_node(&self, op: Op, ty: Type) -> Node {
        let start = Time::default();
        let bounds = self.infer_bounds(op, ty);
        let mut node = Node { op, ty, bounds, varies: [false; 2], time: start, time_off_centre: start };
        for operand in op.operands().map(|operand| &self.nodes[operand]) {
            node.varies = [0, 1].map(|axis| node.varies[axis] || operand.varies[axis]);
            node.time = node.time.max(operand.time);
            node.time_off_centre = node.time_off_centre.max(operand.time_off_centre);
        }
        let mut not_before =
            |time| (node.time, node.time_off_centre) = (node.time.max(time), node.time_off_centre.max(time));
        match op {
            Op::Primitive(_) => {}
            Op::Position(axis) => node.varies[axis as usize] = true,
            Op::Given(_, segment) => not_before(Time::start(segment)),
            Op::Carried(index) => not_before(Time::start(self.carried[index].0)),
            Op::Load(Load { array, boundary, base }) => {
                let (centre, anywhere) = self.get_array_times(array);
                let rules = self.boundaries[boundary].rules.values().map(|value| self.nodes[value].time);
                node.time_off_centre = rules.fold(anywhere, Time::max);
                node.time = if base == [0, 0] { centre } else { node.time_off_centre };
                node.varies = [true; 2];
            }
            Op::Shift(..) => node.time = node.time_off_centre,
            Op::Gather(array, _) => not_before(self.get_array_times(array).1),
            Op::Reduce(_, value) => {
                node.time = self.get_pass_time(value).next();
                node.varies = [false; 2];
            }
        }
        if node.is_scalar() { Node { time_off_centre: node.time, ..node } } else { node }
    }
}

impl Op {
    /// Lists the nodes that it reads, which exclude the value of a computed array.
    pub fn operands(self) -> impl Iterator<Item = Id> {
        match self {
            Self::Primitive(primitive) => primitive.operands(),
            Self::Shift(a, _) | Self::Reduce(_, a) => [Some(a), None, None].into_iter().flatten(),
            Self::Gather(_, [x, y]) => [Some(x), Some(y), None].into_iter().flatten(),
            _ => [None; 3].into_iter().flatten(),
        }
    }
}
