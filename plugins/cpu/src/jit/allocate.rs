//! Allocates the registers of a section and encodes it, in one pass. When none is free, the value whose next use is
//! furthest away is spilled (Belady's rule).

use super::emitter::{Assembler, Location};
use super::ir::{Address, Instruction, Operand, Section, Value, Width};
use super::isa::Isa;

pub(super) const MASK_REGISTERS: u32 = 6;
/// The vector registers that are kept free for invariants which are not pinned.
pub(super) const RESERVED_REGISTERS: u32 = 2;
/// In a section that spills, a value is reloaded for later uses only if this many registers are not needed before the
/// next one. It would likely be evicted again otherwise.
const MIN_IDLE_REGISTERS: usize = 4;

/// Returns the register pressure of `section`: the most vectors that are live at once, without invariants.
pub(super) fn measure_pressure<C>(section: &Section<C>) -> u32 {
    let (mut uses, mut is_defined) = (list_uses(section), vec![false; section.values.len()]);
    let is_counted = |&value: &Value| !section.values[value].is_mask && !section.values[value].is_invariant();
    let (mut live_count, mut max) = (0, 0);
    for instruction in &section.instructions {
        // With a `for` loop, LLVM hoists the bounds check on the payload of a `None`, which Valgrind reports.
        instruction.reads().chain(instruction.writes()).filter(is_counted).for_each(|value| {
            live_count += u32::from(!std::mem::replace(&mut is_defined[value], true));
        });
        max = live_count.max(max);
        instruction.reads().filter(is_counted).for_each(|value| {
            uses[value].pop();
            live_count -= u32::from(uses[value].is_empty());
        });
    }
    max
}

/// Lists the instructions of `section` that read each value, last first.
fn list_uses<C>(section: &Section<C>) -> Vec<Vec<usize>> {
    let mut uses = vec![Vec::new(); section.values.len()];
    for (index, instruction) in section.instructions.iter().enumerate().rev() {
        instruction.reads().for_each(|value| uses[value].push(index));
    }
    uses
}

pub(super) struct Allocator<'a, C, A> {
    assembler: &'a mut A,
    section: &'a Section<C>,
    uses: Vec<Vec<usize>>,
    registers: Vec<Option<u32>>,
    homes: Vec<Option<Address>>,
    /// The value in each vector register that is not pinned, then in each mask register.
    occupants: [Vec<Option<Value>>; 2],
    /// The index of the current instruction.
    position: usize,
    /// The end of the scratch slots so far, and the spill slots that are free again.
    slot_count: usize,
    free_slots: Vec<usize>,
}

impl<'a, C: Isa, A: Assembler<C>> Allocator<'a, C, A> {
    /// Writes `section` with `register_count` vector registers, of which the last hold the `pinned` invariants. It spills
    /// from the scratch slot `first_slot` on, and returns the end of the slots that it uses.
    pub fn run(
        assembler: &'a mut A,
        section: &'a Section<C>,
        register_count: u32,
        pinned: &[Address],
        first_slot: usize,
    ) -> usize {
        let homes = Vec::from_iter(section.values.iter().map(|info| info.home));
        let unpinned = register_count as usize - pinned.len();
        let pin =
            |&home| pinned.iter().position(|&it| Some(it) == home).map(|index| (unpinned + index) as u32);
        let mut allocator = Self {
            assembler,
            section,
            uses: list_uses(section),
            registers: homes.iter().map(pin).collect(),
            homes,
            occupants: [vec![None; unpinned], vec![None; MASK_REGISTERS as usize]],
            position: 0,
            slot_count: first_slot,
            free_slots: Vec::new(),
        };
        section.instructions.iter().for_each(|instruction| allocator.process(instruction));
        allocator.slot_count
    }

    fn get_class(&self, value: Value) -> usize {
        self.section.values[value].is_mask.into()
    }

    /// Returns the register of `value` if it has one, and otherwise its home.
    fn locate(&self, value: Value, width: Width) -> Location {
        match self.registers[value] {
            Some(register) if self.section.values[value].is_mask => Location::Mask(register),
            Some(register) => Location::Vector(register, width),
            None => Location::Memory(self.homes[value].expect("a value is in a register or in memory")),
        }
    }

    /// Returns the distance to a use of `value` by `instruction`. If spills are many, those that need no store count double.
    fn get_distance(&self, value: Value, instruction: usize) -> usize {
        let is_clean = self.section.allows_spills && self.homes[value].is_some();
        (instruction + 1 - self.position) << usize::from(is_clean)
    }

    /// Allocates a register for `value`, and evicts any value but the `locked` ones if none is free.
    fn allocate_register(&mut self, value: Value, locked: &[Value]) {
        let next_use = |occupant: Option<Value>| match occupant {
            None => usize::MAX,
            Some(other) if locked.contains(&other) => 0,
            Some(other) => self.uses[other].last().map_or(0, |&next| self.get_distance(other, next)),
        };
        let candidates = self.occupants[self.get_class(value)].iter().copied().enumerate().rev();
        let (register, evicted) =
            candidates.max_by_key(|&(_, it)| next_use(it)).expect("there are registers");
        if let Some(evicted) = evicted {
            if self.homes[evicted].is_none() {
                let slot = self.free_slots.pop().unwrap_or(self.slot_count);
                (self.homes[evicted], self.slot_count) =
                    (Some(Address::Scratch(slot)), self.slot_count.max(slot + 1));
                self.assembler
                    .copy(Location::Memory(Address::Scratch(slot)), self.locate(evicted, Width::Full));
            }
            self.registers[evicted] = None;
        }
        self.bind_register(value, register as u32);
    }

    fn bind_register(&mut self, value: Value, register: u32) {
        self.registers[value] = Some(register);
        self.occupants[self.get_class(value)][register as usize] = Some(value);
    }

    /// Allocates a register for `to` and copies `from` into it. `from` must be one of the `locked` values.
    fn copy_to_register(&mut self, to: Value, from: Value, locked: &[Value]) {
        let source = self.locate(from, Width::Full);
        self.allocate_register(to, locked);
        self.assembler.copy(self.locate(to, Width::Full), source);
    }

    fn get_unpinned_register(&self, value: Value) -> Option<u32> {
        self.registers[value].filter(|&it| (it as usize) < self.occupants[self.get_class(value)].len())
    }

    /// Frees the register and the spill slot of the dead `value`.
    fn release(&mut self, value: Value) {
        if let Some(register) = self.get_unpinned_register(value) {
            self.occupants[self.get_class(value)][register as usize].take_if(|it| *it == value);
        }
        let is_spilled = self.section.values[value].home.is_none();
        if let Some(Address::Scratch(slot)) = self.homes[value].take_if(|_| is_spilled) {
            self.free_slots.push(slot);
        }
    }

    /// Returns whether `value` has no register and is better used as a memory operand than loaded.
    fn should_fold_load(&self, value: Value) -> bool {
        if self.registers[value].is_some() {
            return false;
        }
        let [.., next_use, _] = self.uses[value][..] else { return true };
        if !self.section.allows_spills {
            return !matches!(self.homes[value], Some(Address::Indexed { .. } | Address::Carried(_)));
        }
        let distance = self.get_distance(value, next_use);
        let is_idle =
            |it: Value| self.uses[it].last().is_some_and(|&next| self.get_distance(it, next) > distance);
        self.occupants[0].iter().filter(|it| it.is_none_or(is_idle)).count() < MIN_IDLE_REGISTERS
    }

    /// Returns `instruction` in a form that ties another operand to its result, if that saves a copy.
    fn try_retie(&self, instruction: &Instruction<C>) -> Option<Instruction<C>> {
        let is_dying = |it: Value| {
            self.get_unpinned_register(it).is_some() && self.uses[it].first() == self.uses[it].last()
        };
        let (forms, untied) = instruction.forms.zip(instruction.tied).filter(|&(_, it)| !is_dying(it))?;
        let index = instruction.reads().take(2).position(is_dying)?;
        let (tied, other) = (instruction.reads().nth(index), instruction.reads().nth(1 - index)?);
        let (form, operands) = C::tie_operand(index, other, self.registers[other].is_some(), untied);
        let (code, operands) = (forms[form], operands.into());
        Some(Instruction { code, operands, tied, commutes: false, ..*instruction })
    }

    /// Allocates the operands and the result of `instruction`, encodes it, and releases the values that die.
    fn process(&mut self, instruction: &Instruction<C>) {
        let retied = self.try_retie(instruction);
        let instruction = retied.as_ref().unwrap_or(instruction);
        let (reads, mut operands) = (Vec::from_iter(instruction.reads()), instruction.operands.clone());
        if let [Operand::Register(a, _), Operand::RegisterOrMemory(b), ..] = operands[..]
            && instruction.commutes
            && self.should_fold_load(a)
            && !self.should_fold_load(b)
        {
            operands[..2].copy_from_slice(&[Operand::register(b), Operand::RegisterOrMemory(a)]);
        }
        let is_folded =
            |it: &Operand| matches!(*it, Operand::RegisterOrMemory(value) if self.should_fold_load(value));
        let loaded = operands.iter().filter(|it| !is_folded(it)).filter_map(|it| it.value());
        for value in Vec::from_iter(loaded.chain(instruction.mask)) {
            if self.registers[value].is_none() {
                self.copy_to_register(value, value, &reads);
            }
        }
        reads.iter().for_each(|&value| _ = self.uses[value].pop());
        let dead = Vec::from_iter(reads.iter().copied().filter(|&value| self.uses[value].is_empty()));
        if let Some(result) = instruction.writes() {
            // A gather's result must not share a register with its offsets.
            let is_gather = matches!(operands[..], [Operand::Memory(Address::Gather(..))]);
            let is_reusable = |&it: &Value| {
                self.get_class(it) == self.get_class(result) && instruction.tied.is_none_or(|tied| tied == it)
            };
            let reused =
                dead.iter().copied().filter(is_reusable).find_map(|it| self.get_unpinned_register(it));
            match (reused.filter(|_| !is_gather), instruction.tied) {
                (Some(register), _) => self.bind_register(result, register),
                (None, Some(tied)) => self.copy_to_register(result, tied, &reads),
                (None, None) => self.allocate_register(result, &reads),
            }
        }
        self.encode(instruction, &operands);
        self.position += 1;
        let unused = instruction.writes().filter(|&result| self.uses[result].is_empty());
        dead.into_iter().chain(unused).for_each(|value| self.release(value));
    }

    fn encode(&mut self, instruction: &Instruction<C>, operands: &[Operand]) {
        let result = instruction.result.map(|(result, width)| self.locate(result, width));
        let operands = operands.iter().map(|&operand| match operand {
            Operand::Register(value, width) => self.locate(value, width),
            Operand::RegisterOrMemory(value) => self.locate(value, Width::Full),
            Operand::Memory(Address::Gather(pointer, offsets, width)) => {
                Location::Gather(pointer, self.registers[offsets].expect("the offsets were loaded"), width)
            }
            Operand::Memory(address) => Location::Memory(address),
        });
        let locations = Vec::from_iter(result.into_iter().chain(operands));
        let mask = instruction.mask.map(|mask| self.locate(mask, Width::Full));
        self.assembler.encode(instruction, &locations, mask);
    }
}
