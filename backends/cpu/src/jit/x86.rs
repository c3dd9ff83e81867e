//! An encoder for the few forms of x86-64 instruction that the emitter uses.

/// A general register, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpr(pub u8);

pub const RAX: Gpr = Gpr(0);
pub const RCX: Gpr = Gpr(1);
pub const RDX: Gpr = Gpr(2);
pub const RSP: Gpr = Gpr(4);
pub const RSI: Gpr = Gpr(6);
pub const RDI: Gpr = Gpr(7);
pub const R11: Gpr = Gpr(11);

/// The operand that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(u8),
    /// `base + rax * scale + offset`, with no index if the scale is 0.
    Memory {
        base: Gpr,
        scale: usize,
        offset: i32,
    },
    /// A place in the code itself.
    Code(usize),
}

impl Gpr {
    pub fn at(self, offset: usize) -> Rm {
        Rm::Memory { base: self, scale: 0, offset: offset as i32 }
    }
}

impl From<Gpr> for Rm {
    fn from(register: Gpr) -> Rm {
        Rm::Register(register.0)
    }
}

/// A 64-bit instruction on a general register and an [`Rm`].
#[derive(Clone, Copy)]
pub enum Integer {
    Add = 0x03,
    Xor = 0x33,
    Compare = 0x3b,
    Test = 0x85,
    Store = 0x89,
    Load = 0x8b,
    Address = 0x8d,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Below = 0x82,
    NotBelow = 0x83,
    Zero = 0x84,
    NotZero = 0x85,
    Above = 0x87,
}

/// A VEX-encoded instruction: its implied prefix (none, 66, F3, F2), its opcode map (0F, 0F38, 0F3A) and its opcode.
#[derive(Clone, Copy)]
pub struct Vex {
    prefix: u8,
    map: u8,
    opcode: u8,
    wide: bool,
    immediate: Option<u8>,
}

impl Vex {
    pub const fn new(prefix: u8, map: u8, opcode: u8) -> Vex {
        Vex { prefix, map, opcode, wide: true, immediate: None }
    }

    /// The 128-bit form.
    pub const fn narrow(self) -> Vex {
        Vex { wide: false, ..self }
    }

    pub const fn with(self, immediate: u8) -> Vex {
        Vex { immediate: Some(immediate), ..self }
    }
}

/// A jump whose target is not known yet.
#[must_use]
pub struct Forward(usize);

pub struct Assembler<'a> {
    pub bytes: &'a mut Vec<u8>,
    /// A bit for each vector register that an instruction has named.
    pub used: u16,
}

impl<'a> Assembler<'a> {
    pub fn new(bytes: &'a mut Vec<u8>) -> Assembler<'a> {
        Assembler { bytes, used: 0 }
    }

    pub fn here(&self) -> usize {
        self.bytes.len()
    }

    pub fn align(&mut self, bytes: usize) {
        self.bytes.resize(self.here().next_multiple_of(bytes), 0x90);
    }

    /// `op register, second, rm`. An instruction with two operands takes 0 for `second`.
    pub fn vector(&mut self, op: Vex, register: u8, second: u8, rm: Rm) {
        self.used |= 1 << register | 1 << second | if let Rm::Register(third) = rm { 1 << third } else { 0 };
        let extensions = (!register >> 3 & 1) << 7 | 1 << 6 | (!rm.extension() & 1) << 5;
        let fields = (!second & 15) << 3 | u8::from(op.wide) << 2 | op.prefix;
        self.bytes.extend([0xc4, extensions | op.map, fields, op.opcode]);
        self.operands(register, rm, usize::from(op.immediate.is_some()));
        self.bytes.extend(op.immediate);
    }

    pub fn integer(&mut self, op: Integer, register: Gpr, rm: impl Into<Rm>) {
        let rm = rm.into();
        self.bytes.extend([0x48 | register.0 >> 3 << 2 | rm.extension(), op as u8]);
        self.operands(register.0, rm, 0);
    }

    pub fn add(&mut self, register: Gpr, amount: i32) {
        self.bytes.extend([0x48 | register.0 >> 3, 0x81, 0xc0 | register.0 & 7]);
        self.bytes.extend(amount.to_le_bytes());
    }

    pub fn push(&mut self, register: Gpr) {
        self.bytes.extend([0x40 | register.0 >> 3, 0x50 | register.0 & 7]);
    }

    pub fn pop(&mut self, register: Gpr) {
        self.bytes.extend([0x40 | register.0 >> 3, 0x58 | register.0 & 7]);
    }

    /// `vzeroupper` and `ret`.
    pub fn leave(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc3]);
    }

    pub fn jump_forward(&mut self, condition: Option<Condition>) -> Forward {
        match condition {
            Some(condition) => self.bytes.extend([0x0f, condition as u8, 0, 0, 0, 0]),
            None => self.bytes.extend([0xe9, 0, 0, 0, 0]),
        }
        Forward(self.here())
    }

    pub fn jump_back(&mut self, condition: Option<Condition>, target: usize) {
        let jump = self.jump_forward(condition);
        self.aim(jump, target);
    }

    pub fn land(&mut self, jump: Forward) {
        self.aim(jump, self.here());
    }

    fn aim(&mut self, Forward(end): Forward, target: usize) {
        self.bytes[end - 4..end].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
    }

    /// The ModRM byte and what follows it, before an immediate of `trailing` bytes.
    fn operands(&mut self, register: u8, rm: Rm, trailing: usize) {
        let register = (register & 7) << 3;
        match rm {
            Rm::Register(other) => self.bytes.push(0xc0 | register | other & 7),
            Rm::Code(target) => {
                self.bytes.push(register | 5);
                self.bytes.extend((target as i32 - (self.here() + 4 + trailing) as i32).to_le_bytes());
            }
            Rm::Memory { base, scale, offset } => {
                let short = i8::try_from(offset).is_ok();
                let index = if scale == 0 { 4 << 3 } else { (scale.ilog2() as u8) << 6 };
                self.bytes.extend([if short { 0x44 } else { 0x84 } | register, index | base.0 & 7]);
                self.bytes.extend(&offset.to_le_bytes()[..if short { 1 } else { 4 }]);
            }
        }
    }
}

impl Rm {
    /// The fourth bit of its register or its base.
    fn extension(self) -> u8 {
        match self {
            Rm::Register(register) | Rm::Memory { base: Gpr(register), .. } => register >> 3,
            Rm::Code(_) => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};

    use super::*;

    fn decode(write: impl FnOnce(&mut Assembler<'_>)) -> Instruction {
        let mut bytes = vec![0x90; 64];
        write(&mut Assembler::new(&mut bytes));
        let instruction = Decoder::with_ip(64, &bytes[64..], 64, DecoderOptions::NONE).decode();
        assert_eq!(instruction.len(), bytes.len() - 64);
        instruction
    }

    fn gpr(number: u8) -> Register {
        Register::RAX + u32::from(number)
    }

    #[test]
    fn every_register_and_address_decodes_as_written() {
        for (register, base) in (0..16).flat_map(|register| (0..16).map(move |base| (register, base))) {
            for (scale, offset) in [(0, 0), (1, 127), (2, 128), (4, -128), (8, -70_000)] {
                let rm = Rm::Memory { base: Gpr(base), scale, offset };
                let add = decode(|a| a.vector(Vex::new(1, 1, 0x58), register, 15 - register, rm));
                assert_eq!(add.mnemonic(), Mnemonic::Vaddpd);
                assert_eq!(add.op0_register(), Register::YMM0 + u32::from(register));
                assert_eq!(add.op1_register(), Register::YMM0 + u32::from(15 - register));
                let load = decode(|a| a.integer(Integer::Load, Gpr(register), rm));
                assert_eq!((load.mnemonic(), load.op0_register()), (Mnemonic::Mov, gpr(register)));
                for decoded in [add, load] {
                    assert_eq!((decoded.memory_base(), decoded.memory_displacement64() as i32), (gpr(base), offset));
                    assert_eq!(decoded.memory_index(), if scale == 0 { Register::None } else { Register::RAX });
                    assert_eq!(decoded.memory_index_scale() as usize, scale.max(1));
                }
            }
            let pack = decode(|a| a.vector(Vex::new(1, 1, 0x63).narrow(), register, 0, Rm::Register(base)));
            assert_eq!((pack.mnemonic(), pack.op2_register()), (Mnemonic::Vpacksswb, Register::XMM0 + u32::from(base)));
            assert_eq!(decode(|a| a.push(Gpr(base))).op0_register(), gpr(base));
            assert_eq!(decode(|a| a.pop(Gpr(base))).op0_register(), gpr(base));
            let add = decode(|a| a.add(Gpr(base), -5));
            assert_eq!((add.mnemonic(), add.op0_register(), add.immediate32to64()), (Mnemonic::Add, gpr(base), -5));
        }
    }

    #[test]
    fn constants_and_jumps_reach_their_places() {
        let compare = decode(|a| a.vector(Vex::new(0, 1, 0xc2).with(0x11), 1, 2, Rm::Code(32)));
        assert_eq!((compare.ip_rel_memory_address(), compare.immediate8()), (32, 0x11));
        let jump = decode(|a| a.jump_back(Some(Condition::Above), 7));
        assert_eq!((jump.mnemonic(), jump.near_branch_target()), (Mnemonic::Ja, 7));
    }
}
