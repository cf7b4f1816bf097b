//! MLIR's syntax. Ops with attributes take the generic form, which does not change between versions.

use std::fmt::{self, Display};
use std::io::Write;

use thalweg_ir::Binary;
use thalweg_tensor::{DType, Result, Shape, Tensor};

/// A value and its type.
#[derive(Clone)]
pub(super) struct Ssa {
    name: String,
    pub(super) dtype: DType,
    pub(super) shape: Shape,
}

impl Ssa {
    /// With no name yet.
    pub(super) fn new(dtype: DType, shape: &[usize]) -> Ssa {
        Ssa { name: String::new(), dtype: dtype.storage(), shape: shape.into() }
    }

    pub(super) fn ty(&self) -> String {
        let element = match self.dtype {
            DType::Bool => "i1".into(),
            DType::BF16 => "bf16".into(),
            dtype if dtype.is_complex() => format!("complex<f{}>", 4 * dtype.width()),
            dtype if dtype.is_float() => format!("f{}", 8 * dtype.width()),
            dtype => format!("{}i{}", if dtype.is_unsigned() { "u" } else { "" }, 8 * dtype.width()),
        };
        format!("tensor<{}{element}>", self.shape.iter().map(|size| format!("{size}x")).collect::<String>())
    }
}

impl Display for Ssa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(super) fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn array(items: impl IntoIterator<Item: Display>) -> String {
    match list(items) {
        none if none.is_empty() => "array<i64>".into(),
        some => format!("array<i64: {some}>"),
    }
}

pub(super) fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

fn types(values: &[Ssa]) -> String {
    list(values.iter().map(Ssa::ty))
}

pub(super) struct Text<'a> {
    out: &'a mut dyn Write,
    depth: usize,
    names: std::cell::Cell<usize>,
    location: String,
}

impl<'a> Text<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Text<'a> {
        Text { out, depth: 0, names: 0.into(), location: String::new() }
    }

    pub(super) fn locate(&mut self, node: &str) {
        self.location = if node.is_empty() { String::new() } else { format!(" loc({})", quoted(node)) };
    }

    pub(super) fn line(&mut self, line: impl Display) -> Result<()> {
        Ok(writeln!(self.out, "{:1$}{line}", "", 2 * self.depth)?)
    }

    pub(super) fn open(&mut self, line: impl Display) -> Result<()> {
        self.line(line).map(|()| self.depth += 1)
    }

    pub(super) fn close(&mut self, line: impl Display) -> Result<()> {
        self.depth -= 1;
        self.line(line)
    }

    pub(super) fn between(&mut self, line: impl Display) -> Result<()> {
        self.depth -= 1;
        self.open(line)
    }

    pub(super) fn named(&self, value: Ssa) -> Ssa {
        Ssa { name: format!("%{}", self.names.replace(self.names.get() + 1)), ..value }
    }

    pub(super) fn assign(&mut self, result: Ssa, expression: impl Display) -> Result<Ssa> {
        let (result, location) = (self.named(result), self.location.clone());
        self.line(format_args!("{result} = {expression}{location}")).map(|()| result)
    }

    pub(super) fn op(&mut self, op: &str, operands: &[Ssa], attributes: &str, result: Ssa) -> Result<Ssa> {
        let (names, from, to) = (list(operands), types(operands), result.ty());
        match attributes {
            "" if operands.is_empty() => self.assign(result, format_args!("stablehlo.{op} : {to}")),
            "" if op != "select" && operands.iter().all(|it| it.ty() == to) => {
                self.assign(result, format_args!("stablehlo.{op} {names} : {to}"))
            }
            "" => self.assign(result, format_args!("stablehlo.{op} {names} : ({from}) -> {to}")),
            _ => self.assign(result, format_args!("\"stablehlo.{op}\"({names}) {{{attributes}}} : ({from}) -> {to}")),
        }
    }

    pub(super) fn op_of(&mut self, op: &str, operand: Ssa, attributes: &str, result: Ssa) -> Result<Ssa> {
        self.op(op, &[operand], attributes, result)
    }

    /// Opens the first region of an op.
    pub(super) fn begin(&mut self, op: &str, operands: &[Ssa], results: Vec<Ssa>) -> Result<Vec<Ssa>> {
        let results: Vec<_> = results.into_iter().map(|result| self.named(result)).collect();
        self.open(format_args!("{} = \"stablehlo.{op}\"({}) ({{", list(&results), list(operands))).map(|()| results)
    }

    pub(super) fn label(&mut self, parameters: &[Ssa]) -> Result<()> {
        if parameters.is_empty() {
            return Ok(());
        }
        self.between(format_args!("^bb0({}):", list(parameters.iter().map(|it| format!("{it}: {}", it.ty())))))
    }

    pub(super) fn give(&mut self, op: &str, results: &[Ssa]) -> Result<()> {
        if results.is_empty() {
            self.line(op)
        } else {
            self.line(format_args!("{op} {} : {}", list(results), types(results)))
        }
    }

    pub(super) fn end(&mut self, attributes: &str, operands: &[Ssa], results: &[Ssa]) -> Result<()> {
        let attributes = if attributes.is_empty() { String::new() } else { format!(" {{{attributes}}}") };
        let line = format!("}}){attributes} : ({}) -> ({}){}", types(operands), types(results), self.location);
        self.close(line)
    }

    /// An op whose region combines two scalars, or with no combiner takes the second.
    pub(super) fn combining(
        &mut self,
        op: &str,
        operands: &[Ssa],
        result: Ssa,
        attributes: &str,
        combiner: Option<Binary>,
    ) -> Result<Ssa> {
        let [a, b] = [(); 2].map(|()| self.named(Ssa::new(result.dtype, &[])));
        let mut results = self.begin(op, operands, vec![result])?;
        self.label(&[a.clone(), b.clone()])?;
        let combined = combiner.map_or(Ok(b.clone()), |op| self.binary(op, a, b))?;
        self.give("stablehlo.return", &[combined])?;
        self.end(attributes, operands, &results).map(|()| results.remove(0))
    }

    pub(super) fn constant(&mut self, tensor: &Tensor) -> Result<Ssa> {
        let (result, bytes, width) = (Ssa::new(tensor.dtype(), tensor.shape()), tensor.bytes(), tensor.dtype().width());
        let literal = if bytes.is_empty() {
            String::new()
        } else if bytes.chunks(width).all(|element| *element == bytes[..width]) {
            literal(result.dtype, &bytes[..width])
        } else if result.dtype == DType::Bool {
            // Versions of MLIR differ on how raw booleans are packed.
            let numbers = self.constant(&tensor.reinterpreted(DType::U8, tensor.shape())?)?;
            return self.convert(&numbers, DType::Bool);
        } else if tensor.rank() == 1 && tensor.len() <= 8 {
            format!("[{}]", list(bytes.chunks(width).map(|element| literal(result.dtype, element))))
        } else {
            format!("\"0x{}\"", data_encoding::HEXUPPER.encode(bytes))
        };
        let ty = result.ty();
        self.assign(result, format_args!("stablehlo.constant dense<{literal}> : {ty}"))
    }
}

fn literal(dtype: DType, bytes: &[u8]) -> String {
    if dtype.is_complex() {
        return format!("({})", list(bytes.chunks(bytes.len() / 2).map(|part| literal(dtype.real(), part))));
    }
    let (bits, unused) = (bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)), 64 - 8 * bytes.len());
    // The fewest digits that identify the number, with the point that MLIR wants.
    let decimal = |digits: String| if digits.contains('.') { digits } else { digits.replace('e', ".0e") };
    match dtype {
        DType::Bool => (bits != 0).to_string(),
        DType::F32 if f32::from_bits(bits as u32).is_normal() => decimal(format!("{:e}", f32::from_bits(bits as u32))),
        DType::F64 if f64::from_bits(bits).is_normal() => decimal(format!("{:e}", f64::from_bits(bits))),
        _ if dtype.is_float() && bits == 0 => "0.0".into(),
        _ if dtype.is_float() => format!("0x{bits:00$X}", 2 * bytes.len()),
        _ if dtype.is_unsigned() => bits.to_string(),
        _ => ((bits << unused) as i64 >> unused).to_string(),
    }
}
