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
    AddTo = 0x01,
    Add = 0x03,
    Xor = 0x33,
    Compare = 0x3b,
    Store = 0x89,
    Load = 0x8b,
    Address = 0x8d,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Below = 0x82,
    NotBelow = 0x83,
    NotZero = 0x85,
}

/// A vector instruction: its implied prefix (none, 66, F3, F2), its opcode map (0F, 0F38, 0F3A) and its opcode.
#[derive(Clone, Copy)]
pub struct Opcode {
    prefix: u8,
    map: u8,
    opcode: u8,
    /// The W bit. EVEX sets it for lanes of eight bytes, and VEX seldom.
    vex_w: bool,
    evex_w: bool,
    immediate: Option<u8>,
}

impl Opcode {
    pub const fn new(prefix: u8, map: u8, opcode: u8) -> Opcode {
        Opcode { prefix, map, opcode, vex_w: false, evex_w: false, immediate: None }
    }

    pub const fn evex_w(self, evex_w: bool) -> Opcode {
        Opcode { evex_w, ..self }
    }

    pub const fn vex_w(self) -> Opcode {
        Opcode { vex_w: true, ..self }
    }

    pub const fn with(self, immediate: u8) -> Opcode {
        Opcode { immediate: Some(immediate), ..self }
    }
}

/// A jump whose target is not known yet.
#[must_use]
pub struct Jump(usize);

pub struct Assembler<'a> {
    pub bytes: &'a mut Vec<u8>,
}

impl Assembler<'_> {
    pub fn here(&self) -> usize {
        self.bytes.len()
    }

    pub fn align(&mut self, bytes: usize) {
        self.bytes.resize(self.here().next_multiple_of(bytes), 0x90);
    }

    /// `op register, second, rm` on vectors of 16 or 32 bytes, in the first 16 registers. An instruction with two
    /// operands takes 0 for `second`.
    pub fn vex(&mut self, op: Opcode, bytes: usize, register: u8, second: u8, rm: Rm) {
        debug_assert!(bytes <= 32 && (register | second) < 16 && rm.extension() < 2);
        let (extension, fields) =
            ((!register >> 3 & 1) << 7, (!second & 15) << 3 | u8::from(bytes == 32) << 2 | op.prefix);
        if op.map == 1 && !op.vex_w && rm.extension() == 0 {
            self.bytes.extend([0xc5, extension | fields, op.opcode]);
        } else {
            let extensions = extension | 1 << 6 | (!rm.extension() & 1) << 5;
            self.bytes.extend([0xc4, extensions | op.map, u8::from(op.vex_w) << 7 | fields, op.opcode]);
        }
        self.operands(register, rm, usize::from(op.immediate.is_some()), true);
        self.bytes.extend(op.immediate);
    }

    /// As [`Assembler::vex`], with up to 64 bytes and 32 registers.
    pub fn evex(&mut self, op: Opcode, bytes: usize, register: u8, second: u8, rm: Rm) {
        let extensions = (!register >> 3 & 1) << 7 | (!rm.extension() & 3) << 5 | (!register >> 4 & 1) << 4;
        let fields = u8::from(op.evex_w) << 7 | (!second & 15) << 3 | 1 << 2 | op.prefix;
        let length = (bytes.ilog2() as u8 - 4) << 5 | (!second >> 4 & 1) << 3;
        self.bytes.extend([0x62, extensions | op.map, fields, length, op.opcode]);
        // EVEX scales an offset of one byte by a size that depends on the instruction.
        self.operands(register, rm, usize::from(op.immediate.is_some()), false);
        self.bytes.extend(op.immediate);
    }

    /// `register = rm * factor`.
    pub fn multiply(&mut self, register: Gpr, rm: Rm, factor: i32) {
        self.bytes.extend([0x48 | register.0 >> 3 << 2 | rm.extension(), 0x69]);
        self.operands(register.0, rm, 4, true);
        self.bytes.extend(factor.to_le_bytes());
    }

    pub fn compare(&mut self, register: Gpr, with: i32) {
        self.bytes.extend([0x48 | register.0 >> 3, 0x81, 0xf8 | register.0 & 7]);
        self.bytes.extend(with.to_le_bytes());
    }

    pub fn integer(&mut self, op: Integer, register: Gpr, rm: impl Into<Rm>) {
        let rm = rm.into();
        self.bytes.extend([0x48 | register.0 >> 3 << 2 | rm.extension(), op as u8]);
        self.operands(register.0, rm, 0, true);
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

    pub fn jump(&mut self, condition: Option<Condition>) -> Jump {
        match condition {
            Some(condition) => self.bytes.extend([0x0f, condition as u8, 0, 0, 0, 0]),
            None => self.bytes.extend([0xe9, 0, 0, 0, 0]),
        }
        Jump(self.here())
    }

    pub fn aim(&mut self, Jump(end): Jump, target: usize) {
        self.bytes[end - 4..end].copy_from_slice(&(target as i32 - end as i32).to_le_bytes());
    }

    /// The ModRM byte and what follows it, before an immediate of `trailing` bytes.
    fn operands(&mut self, register: u8, rm: Rm, trailing: usize, has_short_offsets: bool) {
        let register = (register & 7) << 3;
        match rm {
            Rm::Register(other) => self.bytes.push(0xc0 | register | other & 7),
            Rm::Code(target) => {
                self.bytes.push(register | 5);
                self.bytes.extend((target as i32 - (self.here() + 4 + trailing) as i32).to_le_bytes());
            }
            Rm::Memory { base, scale, offset } => {
                let short = offset == 0 || has_short_offsets && i8::try_from(offset).is_ok();
                let index = if scale == 0 { 4 << 3 } else { (scale.ilog2() as u8) << 6 };
                self.bytes.extend([if short { 0x44 } else { 0x84 } | register, index | base.0 & 7]);
                self.bytes.extend(&offset.to_le_bytes()[..if short { 1 } else { 4 }]);
            }
        }
    }
}

impl Rm {
    /// The address that is this many bytes further on.
    pub fn plus(self, bytes: isize) -> Rm {
        let Rm::Memory { base, scale, offset } = self else { unreachable!("only an operand's address is moved") };
        Rm::Memory { base, scale, offset: offset + bytes as i32 }
    }

    /// The bits above the third of its register or its base.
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
        write(&mut Assembler { bytes: &mut bytes });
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
                let add = decode(|a| a.vex(Opcode::new(1, 1, 0x58), 32, register, 15 - register, rm));
                assert_eq!(add.mnemonic(), Mnemonic::Vaddpd);
                assert_eq!(add.op0_register(), Register::YMM0 + u32::from(register));
                assert_eq!(add.op1_register(), Register::YMM0 + u32::from(15 - register));
                let load = decode(|a| a.integer(Integer::Load, Gpr(register), rm));
                assert_eq!((load.mnemonic(), load.op0_register()), (Mnemonic::Mov, gpr(register)));
                let wide = decode(|a| a.evex(Opcode::new(1, 1, 0x58).evex_w(true), 64, 2 * register, 31 - base, rm));
                assert_eq!(
                    (wide.mnemonic(), wide.op0_register()),
                    (Mnemonic::Vaddpd, Register::ZMM0 + 2 * u32::from(register))
                );
                assert_eq!(wide.op1_register(), Register::ZMM0 + u32::from(31 - base));
                let product = decode(|a| a.multiply(Gpr(register), rm, -7));
                assert_eq!((product.mnemonic(), product.op0_register()), (Mnemonic::Imul, gpr(register)));
                for decoded in [add, load, wide, product] {
                    assert_eq!((decoded.memory_base(), decoded.memory_displacement64() as i32), (gpr(base), offset));
                    assert_eq!(decoded.memory_index(), if scale == 0 { Register::None } else { Register::RAX });
                    assert_eq!(decoded.memory_index_scale() as usize, scale.max(1));
                }
            }
            let pack = decode(|a| a.vex(Opcode::new(1, 1, 0x63), 16, register, 0, Rm::Register(base)));
            assert_eq!((pack.mnemonic(), pack.op2_register()), (Mnemonic::Vpacksswb, Register::XMM0 + u32::from(base)));
            let pack = decode(|a| a.evex(Opcode::new(1, 1, 0x63), 32, register, 0, Rm::Register(2 * base + 1)));
            assert_eq!(pack.op2_register(), Register::YMM1 + 2 * u32::from(base));
            assert_eq!(decode(|a| a.push(Gpr(base))).op0_register(), gpr(base));
            assert_eq!(decode(|a| a.pop(Gpr(base))).op0_register(), gpr(base));
            let add = decode(|a| a.add(Gpr(base), -5));
            assert_eq!((add.mnemonic(), add.op0_register(), add.immediate32to64()), (Mnemonic::Add, gpr(base), -5));
        }
    }

    #[test]
    fn constants_and_jumps_reach_their_places() {
        let compare = decode(|a| a.vex(Opcode::new(0, 1, 0xc2).with(0x11), 32, 1, 2, Rm::Code(32)));
        assert_eq!((compare.ip_rel_memory_address(), compare.immediate8()), (32, 0x11));
        let jump = decode(|a| {
            let jump = a.jump(Some(Condition::Below));
            a.aim(jump, 7);
        });
        assert_eq!((jump.mnemonic(), jump.near_branch_target()), (Mnemonic::Jb, 7));
    }
}
