//! Extends the IR's [`Builder`] with the kernel's interface: its buffers, its arguments and the cells of its arrays.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use halogrid_core::{ElementType, Type};
use rustc_hash::FxHashMap;

use super::fusion_group::Operand;
use super::interface::*;
use super::ir::*;
use super::print::print_module;
use super::target::{Dialect, Target};

pub(super) struct KernelBuilder<'a> {
    builder: Builder,
    pub arrays: &'a [ArrayParameter],
    /// For each array, the number of bytes in one access. Addresses count in these units.
    pub access_bytes: Vec<usize>,
    pub threads: u32,
    /// The index of this thread in its group.
    pub thread: Expr,
    /// The index of this group in the launch.
    pub group: Expr,
    /// While it is set, a large angle is not reduced, and only makes this `u32` variable non-zero.
    pub large_angle_flag: RefCell<Option<Expr>>,
    /// Whether left shifts of `u32` are multiplications by a factor that is opaque to the compiler.
    pub hides_left_shifts: bool,
    word_count: usize,
    arguments: Rc<Array>,
    bindings: RefCell<Vec<(Binding, Rc<Array>)>>,
    scalars: RefCell<FxHashMap<(Operand, Type), Expr>>,
}

impl Deref for KernelBuilder<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<'a> KernelBuilder<'a> {
    /// Starts a kernel that takes `arrays` and `scalar_word_count` words of scalars. `get_access_bytes` returns the
    /// width of the accesses to an array.
    pub fn new(
        target: &Target,
        threads: u32,
        arrays: &'a [ArrayParameter],
        scalar_word_count: usize,
        get_access_bytes: impl Fn(&ArrayParameter) -> usize,
    ) -> Self {
        let builder = Builder::new(target.dialect, Module { threads, ..Module::default() });
        let access_bytes = Vec::from_iter(arrays.iter().map(get_access_bytes));
        let bind = |binding| declare_buffer(&builder, binding, &access_bytes);
        let mut bindings = Vec::from_iter(bind_arrays(arrays, target).map(bind));
        let word_count =
            (GEOMETRY_WORDS + ARRAY_WORDS * arrays.len() + scalar_word_count).next_multiple_of(4);
        let arguments = if 4 * word_count > target.value_bytes {
            let binding = Binding { buffer: Buffer::Arguments, written: false, arrays: Vec::new() };
            bindings.push_mut(bind(binding)).1.clone()
        } else {
            builder.declare_array("arguments", AddressSpace::Arguments(word_count), ElementKind::Word)
        };
        Self {
            thread: builder.hoist("thread", Expr::from(Builtin::ThreadIndex).to_i32()),
            group: builder.hoist("group", Expr::from(Builtin::GroupIndex).to_i32()),
            large_angle_flag: RefCell::default(),
            hides_left_shifts: false,
            bindings: bindings.into(),
            scalars: RefCell::default(),
            builder,
            arrays,
            access_bytes,
            threads,
            word_count,
            arguments,
        }
    }

    fn find_buffer(&self, predicate: impl Fn(&Binding) -> bool) -> Option<Rc<Array>> {
        self.bindings.borrow().iter().find(|(binding, _)| predicate(binding)).map(|(_, array)| array.clone())
    }

    /// Returns the parameter for `buffer`. The first call adds it, and decides whether it is `written`.
    pub fn bind(&self, buffer: Buffer, written: bool) -> Rc<Array> {
        self.find_buffer(|binding| binding.buffer == buffer).unwrap_or_else(|| {
            let declared = declare_buffer(self, Binding { buffer, written, arrays: Vec::new() }, &[]);
            self.bindings.borrow_mut().push_mut(declared).1.clone()
        })
    }

    /// Returns a `u32` that is 0, which the compiler cannot prove: the top bit of `nx`.
    pub fn opaque_zero(&self) -> Expr {
        self.arguments.at(1) >> 31
    }

    /// Returns from the kernel if the run has stopped.
    pub fn return_if_stopped(&self) {
        self.return_if(self.bind(Buffer::Scalars, false).at(ScalarBuffer::STOP).ne(0), None);
    }

    /// Defines the first geometry words as `i32` variables with these `names`.
    pub fn define_geometry<const N: usize>(&self, names: [&str; N]) -> [Expr; N] {
        std::array::from_fn(|index| self.define(names[index], self.arguments.at(index).to_i32()))
    }

    /// Appends a loop over `0..count`, whose iterations are divided among the threads of the group.
    pub fn for_each_in_group(&self, name: &str, count: usize, body: impl FnOnce(&Expr)) {
        self.for_loop((name, &self.thread, self.threads), |index| index.lt(count), body);
    }

    /// Returns the words of `operand`, a scalar of type `ty`.
    pub fn get_scalar_words(&self, operand: Operand, ty: Type) -> Vec<Expr> {
        let first_scalar = GEOMETRY_WORDS + ARRAY_WORDS * self.arrays.len();
        let (array, start) = match operand {
            Operand::Word(index) => (&self.arguments, first_scalar + index),
            Operand::DomainSize(axis) => (&self.arguments, 1 + axis as usize),
            Operand::Cell(index) => (&self.bind(Buffer::Scalars, false), ScalarBuffer::get_offset(index)),
        };
        (start..start + count_words(ty)).map(|word| array.at(word)).collect()
    }

    /// Returns `operand`, a scalar of type `ty`, which the kernel's prologue reads once.
    pub fn get_scalar(&self, operand: Operand, ty: Type) -> Expr {
        let read = || self.hoist("scalar", Expr::from_words(ty, &self.get_scalar_words(operand, ty)));
        self.scalars.borrow_mut().entry((operand, ty)).or_insert_with(read).clone()
    }

    /// Returns the size along `axis` of a table, or of the halo of another `array`.
    pub fn get_extent(&self, array: usize, axis: usize) -> Expr {
        self.arguments.at(GEOMETRY_WORDS + ARRAY_WORDS * array + 3 + axis).to_i32()
    }

    /// Computes the address in `array` of the access at `x`, which counts accesses, and `y`.
    pub fn compute_address(&self, array: usize, x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
        let [low, high, pitch] =
            [0, 1, 2].map(|it| self.arguments.at(GEOMETRY_WORDS + ARRAY_WORDS * array + it));
        let node = Node::Intrinsic(Intrinsic::ComputeAddress, vec![low, high, pitch, x.into(), y.into()]);
        self.define("offset", Expr::new(ValueType::Address, node))
    }

    fn get_element(&self, array: usize, bytes: usize, address: Expr) -> Expr {
        let buffer = self.find_buffer(|binding| binding.arrays.contains(&array));
        buffer.expect("every array is bound").element(bytes, address)
    }

    /// Loads `bytes` bytes of `array` at `address`, which counts in that unit, and returns their words.
    pub fn load_words(&self, array: usize, bytes: usize, address: Expr) -> Vec<Expr> {
        self.define("loaded", self.get_element(array, bytes, address)).to_words()
    }

    /// Stores `words` as `bytes` bytes of `array` at `address`, which counts in that unit.
    pub fn store_words(&self, array: usize, bytes: usize, address: Expr, words: &[Expr]) {
        self.assign(&self.get_element(array, bytes, address), self.define("stored", Expr::pack_words(words)));
    }

    /// Loads the cells of the access to `array` at `column` and `row`.
    pub fn load_cells(&self, array: usize, column: impl Into<Expr>, row: impl Into<Expr>) -> Vec<Expr> {
        let (element, bytes) = (self.arrays[array].element, self.access_bytes[array]);
        let words = self.load_words(array, bytes, self.compute_address(array, column, row));
        let unpack = |byte: usize| {
            let (word, shift) = (&words[byte / 4], byte % 4 * 8);
            let low_bits = (word >> shift) & if element == ElementType::U8 { 0xFF } else { 0xFFFF };
            match element {
                ElementType::U8 | ElementType::U16 => low_bits.to_i32(),
                ElementType::I16 => (word << (16 - shift)).to_i32() >> 16,
                ElementType::F16 => Expr::intrinsic(Intrinsic::F32FromHalfBits, Type::F32, &[&low_bits]),
                _ => Expr::from_words(element.read_as(), &words[byte / 4..][..element.bytes() / 4]),
            }
        };
        (0..bytes).step_by(element.bytes()).map(unpack).collect()
    }

    /// Loads the cell at `x` and `y` of an `array` whose accesses are single cells.
    pub fn load_cell(&self, array: usize, x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
        self.load_cells(array, x, y).remove(0)
    }

    /// Loads the cell of `table` at `index`. It clamps, as range analysis holds only for cells whose results are used.
    pub fn gather(&self, table: usize, index: &[Expr; 2]) -> Expr {
        let [x, y] = [0, 1].map(|axis| self.clamp_index(&index[axis], self.get_extent(table, axis)));
        self.load_cell(table, x, y)
    }

    /// Stores `cells` as the access to `array` at `column` and `row`.
    pub fn store_cells(&self, array: usize, column: impl Into<Expr>, row: &Expr, cells: &[Expr]) {
        let (element, address) = (self.arrays[array].element, self.compute_address(array, column, row));
        let parts = Vec::from_iter(cells.iter().flat_map(|cell| match element {
            ElementType::F16 => vec![self.to_half_bits(cell)],
            ElementType::I16 => vec![cell.to_u32() & 0xFFFF],
            _ => cell.to_words(),
        }));
        let part_bytes = element.bytes().min(4);
        let words = parts.chunks(4 / part_bytes).map(|parts| concatenate_bits(parts, 8 * part_bytes));
        self.store_words(array, self.access_bytes[array], address, &Vec::from_iter(words));
    }

    /// Ends a kernel that has barriers after its early return with one more barrier. PoCL 3 would otherwise send all
    /// threads of a group down the branch that the first one takes to the end.
    pub fn reconverge(&self) {
        if self.dialect == Dialect::OpenCl && self.find_buffer(|it| it.buffer == Buffer::Scalars).is_some() {
            self.barrier();
        }
    }

    /// Prints the kernel, and returns it with its signature.
    pub fn finish(self) -> KernelSource {
        let Self { builder, threads, access_bytes, word_count: words, .. } = self;
        let (dialect, bindings) = (builder.dialect, self.bindings.take().into_iter().map(|it| it.0));
        let text = print_module(&builder.finish(), dialect);
        KernelSource { text, threads, bindings: bindings.collect(), access_bytes, words }
    }
}

/// Declares the parameter for `binding`, given the `access_bytes` of every array, and returns both.
fn declare_buffer(builder: &Builder, binding: Binding, access_bytes: &[usize]) -> (Binding, Rc<Array>) {
    let name = match binding.buffer {
        Buffer::Array(array) => format!("array{array}"),
        Buffer::Packed => if binding.written { "packed_results" } else { "packed_sources" }.into(),
        other => format!("{other:?}").to_lowercase(),
    };
    let widths = Vec::from_iter(binding.arrays.iter().map(|&array| access_bytes[array]));
    let element = match widths[..] {
        _ if binding.buffer == Buffer::Reductions => ElementKind::Atomic,
        _ if binding.written && widths.iter().any(|&bytes| bytes < 4) => ElementKind::Atomic,
        [bytes] if bytes > 4 => ElementKind::Vector(bytes / 4),
        _ => ElementKind::Word,
    };
    let space = match binding.buffer {
        Buffer::Scratch => AddressSpace::Coherent,
        _ if binding.written => AddressSpace::Output,
        _ => AddressSpace::Input,
    };
    (binding, builder.declare_array(&name, space, element))
}

/// Concatenates `parts` of `bits` bits each into one word, the first lowest.
pub(super) fn concatenate_bits(parts: &[Expr], bits: usize) -> Expr {
    (1..parts.len()).fold(parts[0].clone(), |word, index| word | (&parts[index] << (index * bits)))
}
