//! Lowers a step's statements to SSA form: a graph of pure values, and an outline of the loops and what they carry.

mod far_offsets;
mod values;

use halogrid_core::ir::{Module, NodeId, Op as Source, Role, Statement, Target};
use halogrid_core::{Boundary, ElementType, FloatMode, Program, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Array, ArrayId, Graph, GridBoundary, Id, Load, Op, Origin, SharedGraph, Time, Value};
use crate::{Bounds, Options, maths};

/// A program as a graph, which can be [scheduled](Self::schedule) with several sets of options.
#[derive(Default)]
pub struct LoweredProgram {
    /// The result of [`carries_grids`].
    pub carries_grids: bool,
    pub(crate) graph: Graph,
    /// The outline of one step, or of a peeled first step and then of all later ones.
    pub(crate) steps: Vec<Vec<Item>>,
    /// For each segment, the first segment of its step and its loop depth. Segment 0 is the setup.
    pub(crate) segments: Vec<(usize, usize)>,
    /// The arrays of outputs that nothing reads, and the time to which each can be deferred.
    pub(crate) deferrable: FxHashMap<ArrayId, Time>,
    pub(crate) grids: Vec<ElementType>,
    /// Whether a step assigns each grid.
    pub(crate) is_assigned: Vec<bool>,
    pub(crate) vars: Vec<Type>,
}

pub(crate) enum Item {
    /// Everything whose time is in this segment.
    Segment(usize),
    /// Pairs of a loop-carried value and its next value.
    Carry {
        arrays: Vec<(ArrayId, ArrayId)>,
        scalars: Vec<(Id, Id)>,
    },
    Repeat(u32, Vec<Item>),
    Until(Id),
    Check(Id, u32),
}

/// The current version of each target: an [`ArrayId`] for a grid, and a node's [`Id`] for a var.
type Bindings = FxHashMap<Target, usize>;

/// Lowers one step.
struct StepLowering<'g> {
    module: &'g Module,
    graph: &'g SharedGraph,
    lowered: &'g mut LoweredProgram,
    /// The value of each of the module's nodes, once it is lowered.
    values: Vec<Option<Id>>,
    initial: Bindings,
    current: Bindings,
    snapshots: FxHashMap<NodeId, usize>,
    translator: far_offsets::Translator,
}

/// Returns whether a step of `program` assigns a state, so that fusing steps can gain anything.
pub fn carries_grids(program: &Program) -> bool {
    let mut states = program.grids().iter().zip(0..).filter(|(grid, _)| grid.role == Role::State);
    states.any(|(_, index)| program.module().assigns(Target::Grid(index)))
}

impl LoweredProgram {
    /// Lowers `program` with the lowering fields of `options`.
    pub fn new(program: &Program, options: Options) -> Self {
        // Constant folding must not depend on the caller's floating-point mode.
        let (_mode, module, graph) = (FloatMode::enter(false), program.module(), SharedGraph::default());
        graph.borrow_mut().options = options;
        let mut lowered = Self {
            carries_grids: carries_grids(program),
            segments: vec![(0, 0)],
            grids: module.grids.iter().map(|grid| grid.element).collect(),
            is_assigned: (0..module.grids.len() as u32).map(|it| module.assigns(Target::Grid(it))).collect(),
            vars: module.vars.iter().map(|var| var.ty).collect(),
            ..Self::default()
        };
        let declared = Vec::from_iter(module.grids.iter().map(|grid| Bounds::of(grid.element)));
        let assigned = lowered.lower_step(module, &graph, &declared);
        // The range that a step assigns, from any initial values, holds at the start of every later step.
        let is_narrowed = |index: usize| {
            let (grid, Bounds(low, high)) = (&module.grids[index], assigned[index]);
            grid.role == Role::State
                && (grid.element.bytes() < 4 || assigned[index].within(Bounds(0, 255)))
                && 2 * (high - low) < declared[index].1 - declared[index].0
        };
        if options.narrow_states && (0..declared.len()).any(is_narrowed) {
            lowered.lower_step(module, &graph, &assigned);
        }
        graph.borrow_mut().eliminate_shifted_subexpressions();
        Self { graph: graph.into_inner(), ..lowered }
    }

    /// Returns whether [`Options::defer_outputs`] can change the plan.
    pub fn can_defer_outputs(&self) -> bool {
        !self.deferrable.is_empty()
    }

    /// Appends a step whose grids start within `bounds`, and returns their bounds after it.
    fn lower_step(&mut self, module: &Module, graph: &SharedGraph, bounds: &[Bounds]) -> Vec<Bounds> {
        graph.borrow_mut().step_start = self.segments.len();
        let (lowered, values) = (self, vec![None; module.nodes.len()]);
        let (initial, current, snapshots, translator) = Default::default();
        StepLowering { module, graph, lowered, values, initial, current, snapshots, translator }.run(bounds)
    }
}

impl StepLowering<'_> {
    fn run(mut self, bounds: &[Bounds]) -> Vec<Bounds> {
        let mut items = vec![Item::Segment(self.start_segment(0))];
        let targets = self.declare_targets(bounds);
        self.lower_block(&mut self.module.statements.as_slice(), &mut items, 0);
        items.extend([self.add_output_segment(), create_carry(&targets, &self.initial, &self.current)]);
        self.lowered.steps.push(items);
        let get_bounds = |grid| self.graph.borrow().arrays[self.current[&Target::Grid(grid)]].bounds;
        (0..bounds.len() as u32).map(get_bounds).collect()
    }

    /// Starts a segment at `loop_depth`, and returns its index.
    fn start_segment(&mut self, loop_depth: usize) -> usize {
        self.lowered.segments.push((self.graph.borrow().step_start, loop_depth));
        self.current_segment()
    }

    fn current_segment(&self) -> usize {
        self.lowered.segments.len() - 1
    }

    /// Binds every var, and every grid within its `bounds`, at the start of the step. Returns them, grids first.
    fn declare_targets(&mut self, bounds: &[Bounds]) -> Vec<Target> {
        let (module, origin) = (self.module, Origin::Start(self.current_segment()));
        let vars = (0..module.vars.len() as u32).map(Target::Var);
        for (var, target) in vars.clone().enumerate() {
            self.initial.insert(target, self.add_carried_scalar(target, Some(var)));
        }
        for (grid, declared) in module.grids.iter().enumerate() {
            let array =
                self.add_array(Array { element: declared.element, bounds: bounds[grid], grid, origin });
            self.initial.insert(Target::Grid(grid as u32), array);
            let rules = declared.boundary.0.map(|rule| {
                let element = rule?.value_element(declared.element);
                Some(rule?.map(|value| maths::convert_for_store(self.lower_value(value), element).id))
            });
            self.graph.borrow_mut().boundaries.push(GridBoundary { grid, rules: Boundary(rules) });
        }
        self.current = self.initial.clone();
        (0..module.grids.len() as u32).map(Target::Grid).chain(vars).collect()
    }

    fn add_array(&self, array: Array) -> ArrayId {
        let arrays = &mut self.graph.borrow_mut().arrays;
        arrays.push(array);
        arrays.len() - 1
    }

    /// Adds a version of `grid` with cells of `element` that a pass computes as `value`.
    fn add_computed_array(&self, grid: usize, value: Value, element: ElementType) -> ArrayId {
        let origin = Origin::Computed(value.id, self.graph.borrow().get_pass_time(value.id));
        self.add_array(Array { element, bounds: value.node().bounds, grid, origin })
    }

    fn add_carried_scalar(&self, target: Target, var: Option<usize>) -> Id {
        let mut graph = self.graph.borrow_mut();
        graph.carried.push((self.current_segment(), var));
        let op = Op::Carried(graph.carried.len() - 1);
        graph.add_node(op, self.module.type_of(target))
    }

    /// Lowers `statements` into `items`, up to the end of their block, which is at `loop_depth`.
    fn lower_block(&mut self, statements: &mut &[Statement], items: &mut Vec<Item>, loop_depth: usize) {
        while let Some(&statement) = statements.split_off_first() {
            match statement {
                Statement::Read(node) => {
                    let Source::Snapshot(target, _) = self.module.node(node).op else {
                        unreachable!("it was validated")
                    };
                    self.snapshots.insert(node, self.current[&target]);
                }
                Statement::Assign(target, value) => {
                    let value = self.lower_value(value);
                    self.current.insert(target, self.lower_assignment(target, value));
                }
                Statement::Repeat(count) => {
                    let targets = list_assigned_targets(statements);
                    items.push(self.rebind(&targets, loop_depth + 1, |array| Bounds::of(array.element)));
                    let carried = Bindings::from_iter(targets.iter().map(|it| (*it, self.current[it])));
                    let mut body = vec![Item::Segment(self.current_segment())];
                    self.lower_block(statements, &mut body, loop_depth + 1);
                    body.push(create_carry(&targets, &carried, &self.current));
                    self.current.extend(carried);
                    let exit = self.rebind(&targets, loop_depth, |array| array.bounds);
                    items.extend([Item::Repeat(count, body), exit, Item::Segment(self.current_segment())]);
                }
                Statement::End => return,
                Statement::Until(condition) => items.push(Item::Until(self.lower_value(condition).id)),
                Statement::Check(failed, check) => {
                    items.push(Item::Check(self.lower_value(failed).id, check))
                }
            }
        }
    }

    /// Returns the version of `target` that holds `value`.
    fn lower_assignment(&self, target: Target, value: Value) -> usize {
        let Target::Grid(grid) = target else {
            return maths::convert_for_store(value, self.module.type_of(target).element()).id;
        };
        let element = self.module.grids[grid as usize].element;
        let has_element = |array: ArrayId| self.graph.borrow().arrays[array].element == element;
        match value.node().op {
            // A plain copy only renames an array.
            Op::Load(Load { array, base: [0, 0], .. }) if has_element(array) => array,
            _ => self.add_computed_array(grid as usize, maths::convert_for_store(value, element), element),
        }
    }

    /// Starts the segment to which the outputs that nothing reads can be deferred.
    fn add_output_segment(&mut self) -> Item {
        let (segment, graph) = (self.start_segment(0), self.graph.borrow());
        for (_, grid) in self.module.grids.iter().zip(0..).filter(|(grid, _)| grid.role == Role::Output) {
            let array = self.current[&Target::Grid(grid)];
            let reads =
                |op| matches!(op, Op::Load(Load { array: it, .. }) | Op::Gather(it, _) if it == array);
            if !graph.nodes.iter().any(|node| reads(node.op)) {
                self.lowered.deferrable.insert(array, Time::start(segment));
            }
        }
        Item::Segment(segment)
    }

    /// Starts a segment at `loop_depth` in which `targets` have new names, and returns the moves to those. `get_bounds` maps
    /// an old array to the range of the new one.
    fn rebind(&mut self, targets: &[Target], loop_depth: usize, get_bounds: fn(&Array) -> Bounds) -> Item {
        let origin = Origin::Carried(self.start_segment(loop_depth));
        let previous = Bindings::from_iter(targets.iter().map(|it| (*it, self.current[it])));
        for &target in targets {
            let version = match target {
                Target::Grid(grid) => {
                    let (old, grid) = (self.graph.borrow().arrays[previous[&target]], grid as usize);
                    self.add_array(Array { bounds: get_bounds(&old), grid, origin, ..old })
                }
                Target::Var(_) => self.add_carried_scalar(target, None),
            };
            self.current.insert(target, version);
        }
        create_carry(targets, &self.current, &previous)
    }
}

/// Lists the targets that `statements` assign before their block ends.
fn list_assigned_targets(statements: &[Statement]) -> Vec<Target> {
    let (mut targets, mut seen, mut depth) = (Vec::new(), FxHashSet::default(), 0);
    for statement in statements {
        match *statement {
            Statement::Repeat(_) => depth += 1,
            Statement::End if depth == 0 => break,
            Statement::End => depth -= 1,
            Statement::Assign(target, _) if seen.insert(target) => targets.push(target),
            _ => {}
        }
    }
    targets
}

/// Returns the moves that give `targets` the names in `to` for their values in `from`.
fn create_carry(targets: &[Target], to: &Bindings, from: &Bindings) -> Item {
    let list_moves = |is_grid| {
        let selected = targets.iter().filter(|target| matches!(target, Target::Grid(_)) == is_grid);
        selected.map(|target| (to[target], from[target])).filter(|(to, from)| to != from).collect()
    };
    Item::Carry { arrays: list_moves(true), scalars: list_moves(false) }
}
