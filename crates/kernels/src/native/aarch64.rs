//! An encoder for NEON, on four lanes of 32 bits.

use super::Target;
use super::allocate::{Body, Instruction, Place, Register};
use super::trace::{Op, Test};

/// `v8` to `v15` belong to the caller, and `v31` is a temporary.
pub(super) const NEON: Target = Target { registers: 23, emit };
const TEMPORARY: u32 = 31;

// The arguments, the bytes done, and the address of an operand.
const OPERANDS: u32 = 0;
const LEFT: u32 = 1;
const CONSTANTS: u32 = 2;
const SPILLS: u32 = 3;
const DONE: u32 = 4;
const ADDRESS: u32 = 5;

const ORR: u32 = 0x4EA0_1C00;
const BSL: u32 = 0x6E60_1C00;
const FMLA: u32 = 0x4E20_CC00;

struct Encoder {
    words: Vec<u32>,
    /// The operand that `ADDRESS` points into.
    addressed: Option<usize>,
}

fn emit(loops: &[Body]) -> Vec<u8> {
    let mut encoder = Encoder { words: vec![0xD280_0000 | DONE], addressed: None }; // mov DONE, #0
    loops.iter().for_each(|body| encoder.repeat(body));
    encoder.words.push(0xD65F_03C0); // ret
    encoder.words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn vector(register: Register) -> u32 {
    u32::from(if register < 8 { register } else { register + 8 })
}

impl Encoder {
    fn repeat(&mut self, body: &Body) {
        let (top, step) = (self.words.len(), 16 * body.vectors);
        self.immediate(0xF100_0000, 31, LEFT, step); // cmp LEFT, #step
        self.words.push(0x5400_0003); // b.lo done
        self.addressed = None;
        body.instructions.iter().for_each(|instruction| self.instruction(instruction));
        self.immediate(0x9100_0000, DONE, DONE, step); // add
        self.immediate(0xD100_0000, LEFT, LEFT, step); // sub
        self.words.push(0x1400_0000 | top.wrapping_sub(self.words.len()) as u32 & 0x03FF_FFFF); // b top
        self.words[top + 1] |= ((self.words.len() - top - 1) as u32) << 5;
    }

    /// A load or a store counts its immediate in units of what it moves.
    fn immediate(&mut self, opcode: u32, d: u32, n: u32, immediate: usize) {
        assert!(immediate < 1 << 12, "a trace's length is limited so that this fits");
        self.words.push(opcode | (immediate as u32) << 10 | n << 5 | d);
    }

    fn registers(&mut self, opcode: u32, d: u32, n: u32, m: u32) {
        self.words.push(opcode | m << 16 | n << 5 | d);
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let (opcode, register, place) = match *instruction {
            Instruction::Load(register, place) => (0x3DC0_0000, register, place),
            Instruction::Store(register, place) => (0x3D80_0000, register, place),
            Instruction::Apply(op, result, ref args) => {
                let args = std::array::from_fn(|at| args.get(at).map_or(0, |&arg| vector(arg)));
                return self.apply(op, vector(result), args);
            }
        };
        let (base, vectors) = match place {
            Place::Constant(index) => (CONSTANTS, index),
            Place::Spill(slot) => (SPILLS, slot),
            Place::Operand { index, vector } => {
                if self.addressed.replace(index) != Some(index) {
                    self.immediate(0xF940_0000, ADDRESS, OPERANDS, index); // ldr
                    self.registers(0x8B00_0000, ADDRESS, ADDRESS, DONE); // add
                }
                (ADDRESS, vector)
            }
        };
        self.immediate(opcode, vector(register), base, vectors);
    }

    /// Operands that an op lacks are 0, which leaves their field of the opcode as it is.
    fn apply(&mut self, op: Op, result: u32, [a, b, c, d]: [u32; 4]) {
        let opcode = match op {
            Op::Add => 0x4E20_D400,
            Op::Sub => 0x4EA0_D400,
            Op::Mul => 0x6E20_DC00,
            Op::Div => 0x6E20_FC00,
            Op::Max => return self.apply(Op::Choose(Test::Less), result, [b, a, a, b]),
            Op::Min => return self.apply(Op::Choose(Test::Less), result, [a, b, a, b]),
            Op::And => 0x4E20_1C00,
            Op::Xor => 0x6E20_1C00,
            Op::Sqrt => 0x6EA1_F800,
            Op::Floor => 0x4E21_9800,
            Op::Round => 0x4E21_8800,
            Op::ToExponent => 0x4F00_5400 | (32 + 23) << 16,
            Op::FromExponent => 0x6F00_0400 | (64 - 23) << 16,
            Op::MulAdd if result == c => FMLA,
            Op::MulAdd => {
                self.registers(ORR, TEMPORARY, c, c);
                self.registers(FMLA, TEMPORARY, a, b);
                return self.registers(ORR, result, TEMPORARY, TEMPORARY);
            }
            Op::Choose(test) => {
                let mirrored = match test {
                    Test::Equal => 0x4E20_E400,
                    Test::Less => 0x6EA0_E400,
                    Test::LessEqual => 0x6E20_E400,
                };
                self.registers(mirrored, TEMPORARY, b, a);
                self.registers(BSL, TEMPORARY, c, d);
                return self.registers(ORR, result, TEMPORARY, TEMPORARY);
            }
        };
        self.registers(opcode, result, a, b);
    }
}
