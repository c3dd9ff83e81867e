//! An encoder for the few forms of A64 instruction that the emitter uses. Each instruction is one 32-bit word.

/// A general register, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpr(pub u8);

/// Number 31 is the stack pointer as a base and in [`Assembler::add`], and zero elsewhere.
pub const SP: Gpr = Gpr(31);
pub const ZERO: Gpr = Gpr(31);
/// The assembler overwrites this with any number that does not fit in an instruction.
const IMMEDIATE: Gpr = Gpr(17);

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Gpr,
    pub offset: isize,
}

impl Gpr {
    pub fn at(self, offset: usize) -> Address {
        Address { base: self, offset: offset as isize }
    }
}

impl Address {
    pub fn plus(self, bytes: isize) -> Address {
        Address { offset: self.offset + bytes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Store = 0,
    Load = 1,
}

/// The comparisons are unsigned.
#[derive(Clone, Copy)]
pub enum Condition {
    NotEqual = 0x1,
    Lower = 0x3,
    Higher = 0x8,
    LowerOrSame = 0x9,
    Always = 0xe,
}

const ADD_IMMEDIATE: u32 = 0x9100_0000;
const SUB_IMMEDIATE: u32 = 0xd100_0000;
const SUBS_IMMEDIATE: u32 = 0xf100_0000;
const ADD: u32 = 0x8b00_0000;
const SUB: u32 = 0xcb00_0000;
const SUBS: u32 = 0xeb00_0000;
const MADD: u32 = 0x9b00_0000;
const MOVN: u32 = 0x9280_0000;
const MOVZ: u32 = 0xd280_0000;
const MOVK: u32 = 0xf280_0000;
/// An unsigned immediate has 12 bits.
const IMMEDIATES: usize = 1 << 12;

pub struct Assembler<'a> {
    pub bytes: &'a mut Vec<u8>,
}

impl Assembler<'_> {
    pub fn here(&self) -> usize {
        self.bytes.len()
    }

    /// An instruction with its registers in the usual fields. One that it does not have is given as 0.
    pub fn emit(&mut self, opcode: u32, out: u8, first: u8, second: u8) {
        self.bytes.extend((opcode | u32::from(second) << 16 | u32::from(first) << 5 | u32::from(out)).to_le_bytes());
    }

    pub fn set(&mut self, out: Gpr, value: isize) {
        let (opcode, low) = if value < 0 { (MOVN, !value as u16) } else { (MOVZ, value as u16) };
        self.emit(opcode | u32::from(low) << 5, out.0, 0, 0);
        for part in 1..4 {
            let bits = (value >> (16 * part)) as u16;
            if bits != (value >> 63) as u16 {
                self.emit(MOVK | part << 21 | u32::from(bits) << 5, out.0, 0, 0);
            }
        }
    }

    /// `out = from + amount`. With the stack pointer, the amount must be under 4,096.
    pub fn add(&mut self, out: Gpr, from: Gpr, amount: isize) {
        if amount.unsigned_abs() < IMMEDIATES {
            let opcode = if amount < 0 { SUB_IMMEDIATE } else { ADD_IMMEDIATE };
            return self.emit(opcode | (amount.unsigned_abs() as u32) << 10, out.0, from.0, 0);
        }
        assert!(out != SP && from != SP, "the stack pointer moves by less than a page");
        self.set(IMMEDIATE, amount);
        self.emit(ADD, out.0, from.0, IMMEDIATE.0);
    }

    /// `out = from + count * factor`.
    pub fn add_product(&mut self, out: Gpr, from: Gpr, count: Gpr, factor: isize) {
        if factor.unsigned_abs().is_power_of_two() {
            return self.emit(
                if factor < 0 { SUB } else { ADD } | factor.trailing_zeros() << 10,
                out.0,
                from.0,
                count.0,
            );
        }
        self.set(IMMEDIATE, factor);
        self.emit(MADD | u32::from(from.0) << 10, out.0, count.0, IMMEDIATE.0);
    }

    /// `out = from - amount`, which sets the flags.
    pub fn count_down(&mut self, out: Gpr, from: Gpr, amount: usize) {
        assert!(amount < IMMEDIATES);
        self.emit(SUBS_IMMEDIATE | (amount as u32) << 10, out.0, from.0, 0);
    }

    pub fn compare(&mut self, left: Gpr, right: Gpr) {
        self.emit(SUBS, ZERO.0, left.0, right.0);
    }

    pub fn transfer_word(&mut self, transfer: Transfer, register: Gpr, address: Address) {
        self.transfer(0xf800_0000 | (transfer as u32) << 22, 8, register.0, address);
    }

    /// Moves the first 1, 2, 4, 8 or 16 bytes of a vector register. A load clears the others.
    pub fn transfer_vector(&mut self, transfer: Transfer, bytes: usize, register: u8, address: Address) {
        let size = if bytes == 16 { 1 << 23 } else { bytes.ilog2() << 30 };
        self.transfer(0x3c00_0000 | size | (transfer as u32) << 22, bytes as isize, register, address);
    }

    /// `opcode` is the form with an unscaled offset, from which the other two differ by the same bits at every size.
    fn transfer(&mut self, opcode: u32, bytes: isize, register: u8, Address { base, offset }: Address) {
        if offset % bytes == 0 && (0..IMMEDIATES as isize).contains(&(offset / bytes)) {
            self.emit(opcode | 1 << 24 | ((offset / bytes) as u32) << 10, register, base.0, 0);
        } else if (-256..256).contains(&offset) {
            self.emit(opcode | (offset as u32 & 0x1ff) << 12, register, base.0, 0);
        } else {
            self.set(IMMEDIATE, offset);
            self.emit(opcode | 0x0020_6800, register, base.0, IMMEDIATE.0);
        }
    }

    /// A register that holds the address, for the loads that take no offset.
    pub fn resolve(&mut self, Address { base, offset }: Address) -> Gpr {
        if offset == 0 {
            return base;
        }
        self.add(IMMEDIATE, base, offset);
        IMMEDIATE
    }

    /// Loads the 16 bytes at this place in the code.
    pub fn load_literal(&mut self, register: u8, place: usize) {
        self.emit(0x9c00_0000, register, 0, 0);
        self.aim(self.here() - 4, place);
    }

    /// Returns where the jump is, for [`Self::aim`].
    pub fn jump(&mut self, condition: Condition) -> usize {
        self.emit(0x5400_0000, condition as u8, 0, 0);
        self.here() - 4
    }

    /// Fills in the distance of a jump or a literal.
    pub fn aim(&mut self, instruction: usize, target: usize) {
        let words = (target as isize - instruction as isize) / 4;
        assert!((-1 << 18..1 << 18).contains(&words), "a function is shorter than 1 MiB");
        let distance = ((words as u32 & 0x7_ffff) << 5).to_le_bytes();
        self.bytes[instruction..].iter_mut().zip(distance).for_each(|(byte, bits)| *byte |= bits);
    }

    pub fn leave(&mut self) {
        self.emit(0xd65f_03c0, 0, 0, 0);
    }
}
