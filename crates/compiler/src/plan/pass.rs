//! A pass: stages that together turn some arrays into others.

use halogrid_core::ElementType;
use halogrid_core::ir::{Axis, Boundary, Footprint, ReduceOp};

use super::ids::{DomainId, Register, Slot};

/// One traversal of a domain. It never reads its own results away from `[x, y]`, so boundary rules
/// apply only to its sources, and any tile can be computed from them alone.
#[derive(Debug, Clone, Default)]
pub struct Pass {
    /// Every function of position that is read by a stage or leaves the pass.
    pub fields: Vec<Field>,
    /// The stages. Each comes after those whose outputs it reads.
    pub stages: Vec<Stage>,
    /// The fields that become arrays.
    pub results: Vec<(usize, Slot)>,
    /// The fields that become scalars.
    pub reductions: Vec<Reduction>,
    /// For each axis, whether the results repeat with the domain's period when every source, and the
    /// position, is wrapped around. Tiles can then be computed across a wrapped edge.
    pub periodic: [bool; 2],
    /// The domain whose cells it computes.
    pub domain: DomainId,
}

/// Names a result of one pass in a fusion group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PassResult {
    /// The position of the pass in the group.
    pub position: usize,
    /// The field of that pass.
    pub field: usize,
}

/// A function of position within a pass.
#[derive(Debug, Clone)]
pub struct Field {
    /// The narrowest type that holds its values.
    pub element: ElementType,
    /// Where it is needed, for each cell of the results.
    pub reach: Footprint,
    /// Where it comes from, unless a stage computes it.
    pub source: Option<Source>,
}

/// An array, with what lies outside it.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    /// The array.
    pub slot: Slot,
    /// The rules, whose values have the type that reading a cell gives. A source that is only read
    /// at `[x, y]` has none.
    pub boundary: Boundary<Register>,
    /// The grid whose own halo the `halo` rule reads.
    pub grid: usize,
    /// The field at `[x, y]` is the array at this offset from there.
    pub base: [i32; 2],
}

/// A kernel applied to fields. It is a formula, so it holds outside the domain too.
#[derive(Debug, Clone, Default)]
pub struct Stage {
    /// An index into [`Plan::kernels`](super::Plan::kernels).
    pub kernel: usize,
    /// A kernel with the same arguments and no tests of the position, and how many cells from every
    /// side it may be used.
    pub interior: Option<(usize, i32)>,
    /// The field of each of the kernel's inputs, and the offsets at which it is loaded.
    pub inputs: Vec<(usize, Footprint)>,
    /// The field of each of its outputs.
    pub outputs: Vec<usize>,
    /// The register of each of its uniforms.
    pub uniforms: Vec<Register>,
    /// The array of each of its tables.
    pub tables: Vec<Slot>,
    /// Whether its outputs are the same in every step of a run.
    pub is_loop_invariant: bool,
}

/// A field reduced over the domain. Its element type is the type of its values, unless
/// [`Options::narrow_reductions`](crate::Options::narrow_reductions) is set.
#[derive(Debug, Clone, Copy)]
pub struct Reduction {
    /// The field.
    pub field: usize,
    /// The reduction.
    pub op: ReduceOp,
    /// Where the result goes.
    pub result: Register,
}

impl Pass {
    /// The pass that computes nothing.
    pub const EMPTY: Self = Self {
        fields: Vec::new(),
        stages: Vec::new(),
        results: Vec::new(),
        reductions: Vec::new(),
        periodic: [true; 2],
        domain: DomainId::MAIN,
    };

    /// Lists the fields that come from arrays, each with its index.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &Field, Source)> {
        self.fields.iter().enumerate().filter_map(|(index, field)| Some((index, field, field.source?)))
    }

    /// Returns the offsets at which it reads its sources.
    pub fn footprint(&self) -> Footprint {
        self.sources()
            .map(|(_, field, source)| field.reach.then(Footprint::of(source.base)))
            .fold(Footprint::CENTRE, Footprint::union)
    }

    /// Returns the largest radius along `axis` at which any of its fields is needed. Far offsets do not count.
    pub fn get_max_radius(&self, axis: Axis) -> usize {
        self.fields.iter().map(|field| field.reach.radius(axis)).max().unwrap_or(0)
    }

    /// Lists, for each of [`Self::reads`], whether it is a table or is read at a far offset, and so has to be in memory.
    pub fn list_gather_flags(&self) -> impl Iterator<Item = bool> {
        self.sources().map(|(.., source)| source.base != [0, 0]).chain(self.tables().map(|_| true))
    }

    /// Lists the tables of each stage.
    pub fn tables(&self) -> impl Iterator<Item = Slot> {
        self.stages.iter().flat_map(|stage| stage.tables.iter().copied())
    }

    /// Lists every register that it reads: the values of its sources' rules, then its stages' uniforms.
    pub fn scalars(&self) -> impl Iterator<Item = Register> {
        let uniforms = self.stages.iter().flat_map(|stage| stage.uniforms.iter().copied());
        self.sources().flat_map(|(.., source)| source.boundary.values()).chain(uniforms)
    }

    /// Lists every slot that it reads: its sources, then its stages' tables.
    pub fn reads(&self) -> impl Iterator<Item = Slot> {
        self.sources().map(|(.., source)| source.slot).chain(self.tables())
    }
}
