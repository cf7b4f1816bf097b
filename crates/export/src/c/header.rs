//! `NAME.h`, and the C++ class in `NAME.hpp`. Programs are written against these, so names here must never change.

use rustc_hash::FxHashSet;
use thalweg_graph::unique_name;
use thalweg_tensor::DType;

use super::{escaped, list, put};
use crate::Program;
use crate::program::Slot;

/// For each slot, its key in lower case with `_` for what an identifier cannot hold, and a number if two are alike.
fn identifiers(slots: &[Slot]) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let identifier = |slot: &Slot| {
        let words: Vec<_> =
            slot.key.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let plain = if words.is_empty() { "tensor".into() } else { words.join("_").to_ascii_lowercase() };
        let name = unique_name(&plain, |name| taken.contains(name));
        (taken.insert(name.clone()), name).1
    };
    slots.iter().map(identifier).collect()
}

/// Halves are their bits, and a complex number is two of its parts.
fn element_type(dtype: DType) -> String {
    match dtype.storage().real() {
        DType::F32 => "float".into(),
        DType::F64 => "double".into(),
        DType::Bool => "uint8_t".into(),
        DType::F16 | DType::BF16 => "uint16_t".into(),
        integer => format!("{integer}_t"),
    }
}

fn bytes(program: &Program, slot: &Slot) -> usize {
    program.shape(slot.var).iter().product::<usize>() * program.dtype(slot.var).width()
}

pub(super) fn c(program: &Program, name: &str) -> String {
    let (prefix, mut slots) = (name.to_ascii_uppercase(), String::new());
    for (side, all) in [("INPUT", &program.inputs), ("OUTPUT", &program.outputs)] {
        put!(slots, "#define {prefix}_{side}S {}\n", all.len());
        for (at, (slot, identifier)) in all.iter().zip(identifiers(all)).enumerate() {
            let (dtype, shape, key) = (program.dtype(slot.var), program.shape(slot.var), escaped(&slot.key));
            let tail = format!("{side}_{}", identifier.to_ascii_uppercase());
            put!(slots, "/* \"{key}\": {dtype}{shape:?}{} */", if slot.is_variable { ", a variable" } else { "" });
            put!(slots, "#define {prefix}_{tail} {at}");
            for (fact, value) in [
                ("KEY", format!("\"{key}\"")),
                ("TYPE", element_type(dtype)),
                ("RANK", shape.len().to_string()),
                ("SHAPE", format!("{{{}}}", list(&shape))),
                ("COUNT", shape.iter().product::<usize>().to_string()),
                ("BYTES", bytes(program, slot).to_string()),
            ] {
                put!(slots, "#define {prefix}_{fact}_OF_{tail} {value}");
            }
            slots.push('\n');
        }
    }
    include_str!("prelude/library.h.in").replace("@NAME@", name).replace("@PREFIX@", &prefix).replace("@SLOTS@", &slots)
}

pub(super) fn cpp(program: &Program, name: &str) -> String {
    let (mut accessors, mut updates) = (String::new(), String::new());
    for (side, constness, all) in [("input", "", &program.inputs), ("output", "const ", &program.outputs)] {
        for (at, (slot, identifier)) in all.iter().zip(identifiers(all)).enumerate() {
            let (dtype, shape) = (program.dtype(slot.var), program.shape(slot.var));
            let ty = format!("{constness}{} *", element_type(dtype));
            put!(accessors, "  /* \"{}\": {dtype}{shape:?} */", escaped(&slot.key));
            put!(accessors, "  {ty}{side}_{identifier}() {constness}{{ return static_cast<{ty}>({side}s_[{at}]); }}");
        }
    }
    for (at, slot) in program.outputs.iter().enumerate().filter(|(_, slot)| slot.is_variable) {
        let is_same =
            |input: &Slot| input.is_variable && input.key == slot.key && bytes(program, input) == bytes(program, slot);
        if let Some(input) = program.inputs.iter().position(is_same) {
            put!(
                updates,
                "    if (status == 0) std::memcpy(inputs_[{input}], outputs_[{at}], {});",
                bytes(program, slot)
            );
        }
    }
    let sizes = |slots: &[Slot]| list(slots.iter().map(|slot| format!("{}u", bytes(program, slot))));
    include_str!("prelude/library.hpp.in")
        .replace("@NAME@", name)
        .replace("@PREFIX@", &name.to_ascii_uppercase())
        .replace("@INPUT_BYTES@", &sizes(&program.inputs))
        .replace("@OUTPUT_BYTES@", &sizes(&program.outputs))
        .replace("@UPDATES@", &updates)
        .replace("@ACCESSORS@", &accessors)
}
