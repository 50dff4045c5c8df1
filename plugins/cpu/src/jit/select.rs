//! Instruction selection. Each instruction of a kernel is hoisted into the section that runs least often.

use halogrid_compiler::plan::Operation;
use halogrid_compiler::{Binary, Kernel};
use halogrid_core::ir::Axis;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::config::VectorConfig;
use super::ir::{Address, Instruction, MachineKernel, Operand, Section, Value, ValueInfo, Width};
use super::isa::{Arithmetic, DataMovement, Isa};
use super::schedule::{measure_critical_path, schedule};
use crate::frame;
use crate::target::{MAX_JAMMED_ROWS, Variant};

/// The indices of [`MachineKernel::sections`].
pub(super) const PER_CALL: usize = 0;
const PER_ROW: usize = 1;
const PER_VECTOR: usize = 2;
pub(super) const UNROLLED: usize = 3;
pub(super) const WARM_UP: usize = 4;

/// The usual unroll factor along a row, and the most instructions of the unrolled loop.
const UNROLL_FACTOR: usize = 4;
const MAX_UNROLLED_LENGTH: usize = 500;
/// The limit for fully jammed rows, which have enough independent work, unless a sliding window can stay in registers.
const MAX_JAMMED_LENGTH: usize = 200;
/// A critical path of this many cycles, as in a polynomial, needs more interleaved vectors than AVX2 has registers for.
const LONG_CRITICAL_PATH: f32 = 45.0;
const MAX_UNROLL_FACTOR: usize = 8;
/// A core overlaps iterations of so few instructions by itself.
const MIN_SCHEDULED_LENGTH: usize = 16;
/// Past this length, the remainder loop computes the whole row.
const MAX_MAIN_LOOP_LENGTH: usize = 2000;

pub(super) struct Selector<'k, C> {
    pub kernel: &'k Kernel,
    pub config: VectorConfig,
    pub layout: frame::Layout,
    /// The index of the section that is being filled.
    pub current: usize,
    pub sections: [Section<C>; 5],
    /// The value that each section has for the contents of an address.
    loads: FxHashMap<(usize, Address), Value>,
    /// The section and the value that each scratch slot passes to later sections.
    slots: IndexSet<(usize, Value), FxBuildHasher>,
    constants: IndexSet<[u8; 64], FxBuildHasher>,
    /// Which copy of the unrolled body is being selected, and how many the section has.
    pub copy: usize,
    pub copy_count: usize,
    /// The section and the value of each of the kernel's instructions, for each copy.
    values: Vec<[(usize, Value); MAX_UNROLL_FACTOR]>,
}

/// Selects and schedules the instructions of `kernel` for `config`.
pub(super) fn select<'k, C: Isa>(kernel: &'k Kernel, config: VectorConfig) -> MachineKernel<C>
where
    Selector<'k, C>: Arithmetic + DataMovement,
{
    let mut levels = Vec::<usize>::with_capacity(kernel.instructions.len());
    for instruction in &kernel.instructions {
        levels.push(match instruction.operation {
            Operation::Load(..) | Operation::Position(Axis::X) | Operation::Slide(..) => PER_VECTOR,
            Operation::Position(Axis::Y) => PER_ROW,
            other => other.operands().map(|operand| levels[operand]).max().unwrap_or(PER_CALL),
        });
    }
    let mut selector = Selector {
        kernel,
        config,
        layout: frame::Layout::of(kernel, config.row_count),
        current: PER_CALL,
        sections: [(); 5].map(|()| Section { instructions: vec![], values: vec![], allows_spills: false }),
        loads: FxHashMap::default(),
        slots: IndexSet::default(),
        constants: IndexSet::default(),
        copy: 0,
        copy_count: 1,
        values: vec![[(PER_CALL, 0); MAX_UNROLL_FACTOR]; levels.len()],
    };
    for section in [PER_CALL, PER_ROW, WARM_UP, PER_VECTOR] {
        selector.fill_section(section, 1, &levels);
    }
    let (body, has_few_registers) = (&selector.sections[PER_VECTOR], config.has_few_registers());
    let length = body.instructions.len();
    let allows_spills = has_few_registers && measure_critical_path(body) >= LONG_CRITICAL_PATH;
    selector.sections.iter_mut().for_each(|section| section.allows_spills = allows_spills);
    let gains_from_unrolling = allows_spills || (kernel.count_slides() > 0 && !has_few_registers);
    let is_jammed = config.row_count == MAX_JAMMED_ROWS && !gains_from_unrolling;
    let max_length = if is_jammed { MAX_JAMMED_LENGTH } else { MAX_UNROLLED_LENGTH };
    let max_factor = if allows_spills { MAX_UNROLL_FACTOR } else { UNROLL_FACTOR };
    let unroll_factor = 1 << (max_length / length).clamp(1, max_factor).ilog2();
    // Only this section is always aligned, as non-temporal stores require.
    if length < MAX_MAIN_LOOP_LENGTH || config.variant == Variant::Streaming {
        selector.fill_section(UNROLLED, unroll_factor, &levels);
    }
    if length > MIN_SCHEDULED_LENGTH * config.row_count {
        selector.sections[PER_VECTOR..=UNROLLED].iter_mut().for_each(|section| schedule(section, config));
    }
    let (constants, scratch_slots) = (Vec::from_iter(selector.constants), selector.slots.len());
    MachineKernel { sections: selector.sections, unroll_factor, constants, scratch_slots }
}

impl<C: Isa> Selector<'_, C>
where
    Self: Arithmetic + DataMovement,
{
    /// Fills `section` with `copy_count` copies of the instructions whose entry in `levels` it runs at.
    fn fill_section(&mut self, section: usize, copy_count: usize, levels: &[usize]) {
        let (kernel, level) = (self.kernel, section.min(PER_VECTOR));
        let (mut stores, mut last_slides) = (vec![Vec::new(); levels.len()], FxHashMap::default());
        if matches!(section, PER_VECTOR | UNROLLED) {
            kernel.outputs.iter().enumerate().for_each(|(output, &(value, _))| stores[value].push(output));
        }
        for (index, instruction) in kernel.instructions.iter().enumerate().filter(|_| level == PER_VECTOR) {
            if let Operation::Slide(value, _) = instruction.operation {
                last_slides.insert(value, index);
            }
        }
        let is_needed = if section == WARM_UP { self.find_window_inputs() } else { vec![true; levels.len()] };
        (self.current, self.copy_count) = (section, copy_count);
        for copy in 0..copy_count {
            self.copy = copy;
            for (index, instruction) in kernel.instructions.iter().enumerate() {
                if levels[index] == level
                    && is_needed[index]
                    && let Some(value) = self.lower(index)
                {
                    self.values[index][copy..].fill((section, value));
                }
                for &output in &stores[index] {
                    self.store(output, kernel.outputs[output].1.bytes() * self.config.lanes());
                }
                if let Operation::Slide(value, _) = instruction.operation
                    && last_slides.get(&value) == Some(&index)
                    && copy + 1 == copy_count
                {
                    self.carry_window(value);
                }
            }
        }
    }

    /// Returns the value of the kernel's instruction `index` in the current section and copy.
    pub fn get_operand(&mut self, index: usize) -> Value {
        self.get_operand_of_copy(index, self.copy)
    }

    pub fn get_operand_of_copy(&mut self, index: usize, copy: usize) -> Value {
        if let Some(inner) = self.match_complement(index) {
            let inner = self.get_operand_of_copy(inner, copy);
            return self.apply_constant(Binary::Xor, inner, u64::MAX, 8);
        }
        let (section, value) = self.values[index][copy];
        match self.match_constant(index) {
            Some(bits) => self.splat(bits, self.config.size_of(self.kernel.instructions[index].ty)),
            None => self.import(section, value),
        }
    }

    /// Returns the scratch slot that carries the kernel's instruction `index` to the next iteration.
    pub fn get_carried_slot(&mut self, index: usize) -> Address {
        Address::Carried(self.slots.insert_full((WARM_UP, index)).0)
    }

    /// Passes `value` from `section` to the current one, through scratch memory if they differ.
    pub fn import(&mut self, section: usize, value: Value) -> Value {
        if section == self.current {
            return value;
        }
        let is_mask = self.sections[section].values[value].is_mask;
        let (slot, is_new) = self.slots.insert_full((section, value));
        if is_new {
            let operands = [Operand::Memory(Address::Scratch(slot)), Operand::register(value)];
            let store = Instruction::new(C::get_store(self.config, is_mask), operands);
            self.sections[section].instructions.push(store);
        }
        let imported = self.load_lazily(Address::Scratch(slot));
        self.get_info(imported).is_mask = is_mask;
        imported
    }

    pub fn get_info(&mut self, value: Value) -> &mut ValueInfo {
        &mut self.sections[self.current].values[value]
    }

    /// Returns the vector at `address`, which the register allocator loads where it is needed.
    pub fn load_lazily(&mut self, address: Address) -> Value {
        let values = &mut self.sections[self.current].values;
        *self.loads.entry((self.current, address)).or_insert_with(|| {
            values.push(ValueInfo { is_mask: false, home: Some(address) });
            values.len() - 1
        })
    }

    /// Returns the constant whose lanes of `bytes` bytes have the bits `lane(0)`, `lane(1)` and so on.
    pub fn add_constant(&mut self, bytes: usize, lane: impl Fn(usize) -> u64) -> Value {
        let constant = std::array::from_fn(|at| lane(at / bytes).to_le_bytes()[at % bytes]);
        let (index, _) = self.constants.insert_full(constant);
        self.load_lazily(Address::Constant(index))
    }

    pub fn splat(&mut self, bits: u64, bytes: usize) -> Value {
        self.add_constant(bytes, |_| bits)
    }

    /// Appends a store with opcode `code` of the register `source` to `address`.
    pub fn emit_store(&mut self, code: C, address: Address, source: Operand) {
        let store = Instruction::new(code, [Operand::Memory(address), source]);
        self.sections[self.current].instructions.push(store);
    }

    /// Appends `instruction`, and returns its result.
    pub fn emit(&mut self, instruction: Instruction<C>) -> Value {
        self.emit_partial(Width::Full, instruction)
    }

    /// Appends `instruction`, which writes `width` of its result, and returns that.
    pub fn emit_partial(&mut self, width: Width, instruction: Instruction<C>) -> Value {
        let Section { instructions, values, .. } = &mut self.sections[self.current];
        instructions.push(Instruction { result: Some((values.len(), width)), ..instruction });
        values.push(ValueInfo::default());
        values.len() - 1
    }
}
