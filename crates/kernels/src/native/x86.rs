//! An encoder for AVX2 (VEX) and AVX-512 (EVEX), under the System V calling convention.

use super::allocate::{Body, Instruction, Place, Register};
use super::trace::{Op, Test};
use super::{CONSTANT_BYTES, Target};

/// The last of AVX2's sixteen registers holds the mask of a choice. AVX-512 has `k1` for that.
pub(super) const AVX2: Target = Target { registers: 15, emit: emit::<false> };
pub(super) const AVX512: Target = Target { registers: 32, emit: emit::<true> };
const MASK: Register = 15;

// `rdi` has the operands, `rsi` the bytes left, `rdx` the constants and `rcx` the spills. `r8` counts the bytes done.
const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;

/// The opcode map (`0F`, `0F38` or `0F3A`), whether the prefix is `66`, and the opcode.
#[derive(Clone, Copy)]
struct Opcode(u8, bool, u8);

const LOAD: Opcode = Opcode(1, false, 0x10);
const STORE: Opcode = Opcode(1, false, 0x11);
const MOVE: Opcode = Opcode(1, false, 0x28);
const COMPARE: Opcode = Opcode(1, false, 0xC2);
const SHIFT: Opcode = Opcode(1, true, 0x72);
const BROADCAST: Opcode = Opcode(2, true, 0x18);
const BLEND_BY_K: Opcode = Opcode(2, true, 0x65);
const FMA_213: Opcode = Opcode(2, true, 0xA8);
const FMA_231: Opcode = Opcode(2, true, 0xB8);
const ROUND: Opcode = Opcode(3, true, 0x08);
const BLEND: Opcode = Opcode(3, true, 0x4A);

#[derive(Clone, Copy)]
enum Rm {
    Register(Register),
    Memory { base: u8, displacement: usize },
}

struct Encoder<const EVEX: bool> {
    code: Vec<u8>,
    /// The operand that `rax` points into.
    addressed: Option<usize>,
}

fn emit<const EVEX: bool>(loops: &[Body]) -> Vec<u8> {
    let mut encoder = Encoder::<EVEX> { code: vec![0x45, 0x31, 0xC0], addressed: None }; // xor r8d, r8d
    loops.iter().for_each(|body| encoder.repeat(body));
    encoder.code.extend([0xC5, 0xF8, 0x77, 0xC3]); // vzeroupper; ret
    encoder.code
}

impl<const EVEX: bool> Encoder<EVEX> {
    const VECTOR_BYTES: usize = if EVEX { 64 } else { 32 };

    fn repeat(&mut self, body: &Body) {
        let (top, step) = (self.code.len(), body.vectors * Self::VECTOR_BYTES);
        self.with_immediate(&[0x48, 0x81, 0xFE], step); // cmp rsi, step
        self.with_immediate(&[0x0F, 0x82], 0); // jb done
        let start = self.code.len();
        self.addressed = None;
        body.instructions.iter().for_each(|instruction| self.instruction(instruction));
        self.with_immediate(&[0x49, 0x81, 0xC0], step); // add r8, step
        self.with_immediate(&[0x48, 0x81, 0xEE], step); // sub rsi, step
        self.with_immediate(&[0xE9], top.wrapping_sub(self.code.len() + 5)); // jmp top
        let skipped = (self.code.len() - start) as u32;
        self.code[start - 4..start].copy_from_slice(&skipped.to_le_bytes());
    }

    fn with_immediate(&mut self, opcode: &[u8], immediate: usize) {
        self.code.extend(opcode.iter().chain(&(immediate as u32).to_le_bytes()));
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let (opcode, register, place) = match *instruction {
            Instruction::Apply(op, result, ref args) => return self.apply(op, result, args),
            Instruction::Load(register, place @ Place::Constant(_)) => (BROADCAST, register, place),
            Instruction::Load(register, place) => (LOAD, register, place),
            Instruction::Store(register, place) => (STORE, register, place),
        };
        let (base, displacement) = match place {
            Place::Constant(index) => (RDX, index * CONSTANT_BYTES),
            Place::Spill(slot) => (RCX, slot * Self::VECTOR_BYTES),
            Place::Operand { index, vector } => {
                if self.addressed.replace(index) != Some(index) {
                    self.with_immediate(&[0x48, 0x8B, 0x87], 8 * index); // mov rax, [rdi + 8 * index]
                    self.code.extend([0x4C, 0x01, 0xC0]); // add rax, r8
                }
                (RAX, vector * Self::VECTOR_BYTES)
            }
        };
        self.encode(opcode, register, 0, Rm::Memory { base, displacement }, 0);
    }

    fn apply(&mut self, op: Op, result: Register, args: &[Register]) {
        let plain = |opcode: u8| Opcode(1, false, opcode);
        match (op, args) {
            (Op::And, &[a, b]) => self.registers(plain(0x54), [result, a, b], None),
            (Op::Xor, &[a, b]) => self.registers(plain(0x57), [result, a, b], None),
            (Op::Add, &[a, b]) => self.registers(plain(0x58), [result, a, b], None),
            (Op::Mul, &[a, b]) => self.registers(plain(0x59), [result, a, b], None),
            (Op::Sub, &[a, b]) => self.registers(plain(0x5C), [result, a, b], None),
            (Op::Min, &[a, b]) => self.registers(plain(0x5D), [result, a, b], None),
            (Op::Div, &[a, b]) => self.registers(plain(0x5E), [result, a, b], None),
            (Op::Max, &[a, b]) => self.registers(plain(0x5F), [result, a, b], None),
            (Op::Sqrt, &[x]) => self.registers(plain(0x51), [result, 0, x], None),
            (Op::Round, &[x]) => self.registers(ROUND, [result, 0, x], Some(8)),
            (Op::Floor, &[x]) => self.registers(ROUND, [result, 0, x], Some(9)),
            // A shift's direction takes the place of its first register.
            (Op::ToExponent, &[x]) => self.registers(SHIFT, [6, result, x], Some(23)),
            (Op::FromExponent, &[x]) => self.registers(SHIFT, [2, result, x], Some(23)),
            (Op::MulAdd, &[a, b, c] | &[b, a, c]) if result == a && result != c => {
                self.registers(FMA_213, [result, b, c], None)
            }
            (Op::MulAdd, &[a, b, c]) => {
                if result != c {
                    self.registers(MOVE, [result, 0, c], None);
                }
                self.registers(FMA_231, [result, a, b], None);
            }
            (Op::Choose(test), &[a, b, yes, no]) => {
                let predicate = match test {
                    Test::Equal => 0x00,
                    Test::Less => 0x11,
                    Test::LessEqual => 0x12,
                };
                self.registers(COMPARE, [if EVEX { 1 } else { MASK }, a, b], Some(predicate));
                if EVEX {
                    self.encode(BLEND_BY_K, result, no, Rm::Register(yes), 1);
                } else {
                    self.registers(BLEND, [result, no, yes], Some(MASK << 4));
                }
            }
            _ => unreachable!("{op:?} does not take {} operands", args.len()),
        }
    }

    fn registers(&mut self, opcode: Opcode, [reg, second, rm]: [Register; 3], immediate: Option<u8>) {
        self.encode(opcode, reg, second, Rm::Register(rm), 0);
        self.code.extend(immediate);
    }

    /// The prefixes hold the registers' high bits inverted, and all of the second register, which is 0 if unused.
    fn encode(&mut self, Opcode(map, has_66, opcode): Opcode, reg: Register, second: Register, rm: Rm, k: u8) {
        let (mode, last) = match rm {
            Rm::Register(register) => (0b11, register),
            Rm::Memory { base, .. } => (0b10, base),
        };
        let not = |register: Register, bit: u8| !register >> bit & 1;
        let first_byte = not(reg, 3) << 7 | not(last, 4) << 6 | not(last, 3) << 5 | map;
        let second_byte = (!second & 15) << 3 | 1 << 2 | u8::from(has_66);
        if EVEX {
            self.code.extend([0x62, first_byte | not(reg, 4) << 4, second_byte, 0b10 << 5 | not(second, 4) << 3 | k]);
        } else {
            self.code.extend([0xC4, first_byte, second_byte]);
        }
        self.code.extend([opcode, mode << 6 | (reg & 7) << 3 | last & 7]);
        if let Rm::Memory { displacement, .. } = rm {
            self.with_immediate(&[], displacement);
        }
    }
}
