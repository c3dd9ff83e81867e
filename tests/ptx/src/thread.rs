//! One thread: its registers, its flow of control and its accesses to memory.

use std::cmp::Ordering;

use crate::launch::{Counts, WARP};
use crate::memory::{self, DATA, DYNAMIC_SHARED, Global, LOCAL, PARAMETERS, SHARED, Space};
use crate::module::{CARRY, Instruction, Kind, Modifier, Module, Opcode, Operand, Type};
use crate::{Result, float, integer};

/// A thread that runs this many instructions with no barrier is taken never to end.
const MOST_INSTRUCTIONS: u64 = 1 << 31;
/// What a register holds before it is written.
const JUNK: u64 = 0x5eed_f00d_dead_beef;

/// What the threads of a block have in common.
pub struct Memories<'a> {
    pub global: &'a mut Global,
    /// That which the kernel declares, and that which the launch asks for.
    pub shared: [Space; 2],
    pub parameters: Space,
    pub data: Space,
    pub counts: &'a mut Counts,
}

#[derive(Clone)]
pub struct Thread {
    registers: Vec<u64>,
    local: Space,
    next: usize,
    /// The instruction after each call that has not returned.
    returns: Vec<usize>,
}

impl Thread {
    pub fn new(module: &Module) -> Thread {
        let mut registers = vec![JUNK; module.registers];
        registers[0] = 0;
        Thread { registers, local: Space::blank(module.local_bytes), next: 0, returns: Vec::new() }
    }

    pub fn start(&mut self, module: &Module, special: [[u32; 3]; 4]) {
        self.registers[1..].iter_mut().zip(special.as_flattened()).for_each(|(register, &n)| *register = n.into());
        self.next = module.entry;
        self.local.forget();
    }

    /// What the thread gives to a shuffle, the lane that it takes from, and the lanes that it expects. The last operand
    /// but one holds the limit of the lanes, below a mask of the bits that name a segment of the warp.
    pub fn offer(&self, shuffle: &Instruction, lane: usize) -> (u64, Option<usize>, u32) {
        let [value, gap, limits, members] = std::array::from_fn(|at| self.value(shuffle.operands[at + 1]));
        let [gap, clamp, segment] = [gap, limits, limits >> 8].map(|bits| bits as usize % WARP);
        let limit = lane & segment | clamp & !segment;
        let source = match shuffle.has(Modifier::Up) {
            true => lane.checked_sub(gap).filter(|&source| source >= limit),
            false => Some(lane + gap).filter(|&source| source <= limit),
        };
        (value, source, members as u32)
    }

    /// Finishes a shuffle, whose second result says whether the value came from another lane.
    pub fn receive(&mut self, shuffle: &Instruction, value: u64, has_source: bool) {
        self.registers[shuffle.operands[0].register] = value;
        shuffle.vector.iter().for_each(|flag| self.registers[flag.register] = has_source.into());
    }

    /// Runs as far as a barrier or a shuffle, and says which, or to the end.
    pub fn run(&mut self, module: &Module, memories: &mut Memories<'_>) -> Result<Option<usize>> {
        for _ in 0..MOST_INSTRUCTIONS {
            let instruction = module.code.get(self.next).ok_or("it runs past the last instruction")?;
            self.next += 1;
            memories.counts.instructions += 1;
            match instruction.opcode {
                _ if instruction.guard.is_some_and(|guard| !self.is_true(guard)) => {}
                Opcode::Bar | Opcode::Barrier | Opcode::Shfl => return Ok(Some(self.next - 1)),
                // Every access is seen at once.
                Opcode::Membar | Opcode::Fence => {}
                Opcode::Bra | Opcode::Brx => {
                    let target = instruction.targets.get(self.value(instruction.operands[0]) as u32 as usize);
                    self.next = *target.ok_or("a branch leaves its table")?;
                }
                Opcode::Call => {
                    instruction.copies[0].iter().for_each(|(from, to)| self.local.copy_within(from.clone(), *to));
                    self.returns.push(std::mem::replace(&mut self.next, instruction.targets[0]));
                }
                Opcode::Ret | Opcode::Exit => {
                    let Some(next) = self.returns.pop().filter(|_| instruction.opcode == Opcode::Ret) else {
                        self.returns.clear();
                        return Ok(None);
                    };
                    module.code[next - 1].copies[1]
                        .iter()
                        .for_each(|(from, to)| self.local.copy_within(from.clone(), *to));
                    self.next = next;
                }
                _ => self.compute(instruction, memories).map_err(|fault| format!("{fault}: {}", instruction.text))?,
            }
        }
        Err("it does not end".into())
    }

    #[inline]
    fn value(&self, operand: Operand) -> u64 {
        self.registers[operand.register].wrapping_add(operand.number)
    }

    #[inline]
    fn is_true(&self, predicate: Operand) -> bool {
        (self.value(predicate) & 1 == 1) != predicate.is_negated
    }

    #[inline]
    fn compute(&mut self, instruction: &Instruction, memories: &mut Memories<'_>) -> Result<()> {
        let Instruction { operands, vector, types: [own, _], .. } = instruction;
        let inputs @ [a, b, ..]: [u64; 4] = std::array::from_fn(|at| self.value(operands[at + 1]));
        let result = match instruction.opcode {
            Opcode::Ld | Opcode::St => return self.transfer(instruction, memories),
            Opcode::Atom | Opcode::Red => return self.update(instruction, memories),
            Opcode::Trap => return Err("a trap".into()),
            Opcode::Mov if vector.is_empty() => a,
            Opcode::Mov => {
                let part = Type { kind: Kind::Unsigned, bits: own.bits / vector.len() as u32 };
                let members = vector.iter().zip((0..).step_by(part.bits as usize));
                if instruction.vector_at == 0 {
                    members.for_each(|(member, shift)| self.registers[member.register] = part.extend(a >> shift));
                    return Ok(());
                }
                members.map(|(&member, shift)| part.extend(self.value(member)) << shift).sum()
            }
            Opcode::Cvta if !instruction.has(Modifier::Shared) => a,
            Opcode::Cvta => (a as u32) as u64 + if instruction.has(Modifier::To) { 0 } else { SHARED },
            Opcode::Selp => [b, a][usize::from(self.is_true(operands[3]))],
            Opcode::Setp | Opcode::Set => self.compare(instruction, a, b),
            Opcode::Cvt => float::convert(instruction, a)?,
            _ if own.kind == Kind::Float => float::compute(instruction, inputs)?,
            _ => integer::compute(instruction, inputs, &mut self.registers[CARRY])?,
        };
        self.registers[operands[0].register] = result;
        Ok(())
    }

    fn compare(&mut self, instruction: &Instruction, a: u64, b: u64) -> u64 {
        use Modifier::*;
        let [result, compared] = instruction.types;
        let order = match compared.kind {
            Kind::Float => float::value(instruction, compared, a).partial_cmp(&float::value(instruction, compared, b)),
            Kind::Signed => Some((compared.extend(a) as i64).cmp(&(compared.extend(b) as i64))),
            Kind::Unsigned => Some(compared.extend(a).cmp(&compared.extend(b))),
        };
        let satisfied = match order {
            Some(Ordering::Less) => [Lt, Le, Ne, Ltu, Leu, Neu, Num],
            Some(Ordering::Equal) => [Eq, Le, Ge, Equ, Leu, Geu, Num],
            Some(Ordering::Greater) => [Gt, Ge, Ne, Gtu, Geu, Neu, Num],
            None => [Equ, Neu, Ltu, Leu, Gtu, Geu, Nan],
        };
        let (holds, other) =
            (satisfied.into_iter().any(|test| instruction.has(test)), self.is_true(instruction.operands[3]));
        let joined = |holds: bool| match () {
            () if instruction.has(And) => holds && other,
            () if instruction.has(Or) => holds || other,
            () => holds != (instruction.has(Xor) && other),
        };
        instruction.vector.iter().for_each(|opposite| self.registers[opposite.register] = joined(!holds).into());
        match (joined(holds), instruction.opcode, result.kind) {
            (false, ..) => 0,
            (true, Opcode::Setp, _) => 1,
            (true, _, Kind::Float) => 1f32.to_bits().into(),
            (true, ..) => u64::MAX,
        }
    }

    /// The space that an access lies in and its place there. Global memory has no `Space`, and keeps the address.
    fn locate<'m>(
        &'m mut self,
        instruction: &Instruction,
        (address, count): (u64, usize),
        [shared, dynamic, parameters, data]: [&'m mut Space; 4],
    ) -> Result<(Option<&'m mut Space>, usize)> {
        let address = if instruction.has(Modifier::Shared) { SHARED + u64::from(address as u32) } else { address };
        match memory::split(address) {
            _ if !address.is_multiple_of(count as u64) => Err("a misaligned address".into()),
            (0, at) => Ok((None, at)),
            (SHARED, at) if at >= DYNAMIC_SHARED as usize => Ok((Some(dynamic), at - DYNAMIC_SHARED as usize)),
            (SHARED, at) => Ok((Some(shared), at)),
            (LOCAL, at) => Ok((Some(&mut self.local), at)),
            (PARAMETERS, at) => Ok((Some(parameters), at)),
            (DATA, at) => Ok((Some(data), at)),
            _ => Err("out of bounds".into()),
        }
    }

    /// Copies bytes from an address, or if `stores` to it.
    fn access(
        &mut self,
        instruction: &Instruction,
        (address, bytes): (u64, &mut [u8]),
        stores: bool,
        memories: &mut Memories<'_>,
    ) -> Result<()> {
        let (Memories { global, shared: [shared, dynamic], parameters, data, counts }, count) = (memories, bytes.len());
        match (self.locate(instruction, (address, count), [shared, dynamic, parameters, data])?, stores) {
            ((Some(space), at), false) => bytes.copy_from_slice(space.read(at, count)?),
            ((Some(space), at), true) => space.write(at, count)?.copy_from_slice(bytes),
            ((None, _), false) => {
                bytes.copy_from_slice(global.read(address, count)?);
                counts.loaded_bytes += count as u64;
            }
            ((None, _), true) => {
                global.write(address, count)?.copy_from_slice(bytes);
                counts.stored_bytes += count as u64;
            }
        }
        Ok(())
    }

    fn transfer(&mut self, instruction: &Instruction, memories: &mut Memories<'_>) -> Result<()> {
        let (own, stores) = (instruction.types[0], instruction.opcode == Opcode::St);
        let (address, single) =
            (instruction.operands[usize::from(!stores)], &instruction.operands[usize::from(stores)]);
        let members = if instruction.vector.is_empty() { std::slice::from_ref(single) } else { &instruction.vector };
        let bytes = &mut [0; 32][..members.len() * own.bytes()];
        for (element, &member) in bytes.chunks_mut(own.bytes()).zip(members).filter(|_| stores) {
            element.copy_from_slice(&self.value(member).to_le_bytes()[..own.bytes()]);
        }
        self.access(instruction, (self.value(address), bytes), stores, memories)?;
        for (element, member) in bytes.chunks(own.bytes()).zip(members).filter(|_| !stores) {
            let mut word = [0; 8];
            word[..element.len()].copy_from_slice(element);
            self.registers[member.register] = own.extend(u64::from_le_bytes(word));
        }
        Ok(())
    }

    /// An atomic addition or exchange. `red` is `atom` with no result.
    fn update(&mut self, instruction: &Instruction, memories: &mut Memories<'_>) -> Result<()> {
        let (own, first) = (instruction.types[0], usize::from(instruction.opcode == Opcode::Atom));
        let [address, given, replacement] = std::array::from_fn(|at| self.value(instruction.operands[first + at]));
        let (mut word, is_global) = ([0; 8], !instruction.has(Modifier::Shared) && memory::split(address).0 == 0);
        self.access(instruction, (address, &mut word[..own.bytes()]), false, memories)?;
        let old = u64::from_le_bytes(word);
        let new = match () {
            () if instruction.has(Modifier::Cas) => [old, replacement][usize::from(old == own.extend(given))],
            () if instruction.has(Modifier::Add) && own.kind != Kind::Float => old.wrapping_add(given),
            () if instruction.has(Modifier::Add) => float::sum(instruction, old, given),
            () => return Err("this atomic operation is not known".into()),
        };
        self.access(instruction, (address, &mut new.to_le_bytes()[..own.bytes()]), true, memories)?;
        memories.counts.atomics += u64::from(is_global);
        memories.counts.compare_exchanges += u64::from(is_global && instruction.has(Modifier::Cas));
        if first == 1 {
            self.registers[instruction.operands[0].register] = old;
        }
        Ok(())
    }
}
