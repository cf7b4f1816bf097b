//! Computing what depends on weights alone, once for each version of those weights.
//!
//! A prepared value is known by a fingerprint of its formula and of the versions of the tensors in it. So a session's
//! plans share their packed weights, and an assignment redoes only what depends on the variable assigned.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_ir::{Function, Prim, Value, eval};
use thalweg_kernels::gemm::Packed;
use thalweg_kernels::winograd::{Filter, tall};
use thalweg_kernels::{Shelf, bf16};
use thalweg_tensor::{Result, Tensor};

use crate::Backend;
use crate::product::Packing;

/// Constants up to this size are known by their bytes, because each trace folds its own copy of them.
const MAX_HASHED_BYTES: usize = 16 << 10;

/// A value that the steps want ready, perhaps packed.
pub(crate) type Want = (Value, Option<Packing>);

pub(crate) enum Weight {
    Plain(Tensor),
    Packed(Packed),
    Winograd(Filter),
    Tall(tall::Filter),
}

type Fingerprint = [u64; 2];

/// Every weight that some plan of a session holds.
#[derive(Default)]
pub(crate) struct Store(Mutex<FxHashMap<Fingerprint, Weak<Weight>>>);

/// Weights that are prepared for the first time share their pages. Those that have changed will probably change again.
pub(crate) fn prepare(
    backend: &Backend,
    function: &Function,
    wants: &[Want],
    inputs: &[&Tensor],
    is_first: bool,
) -> Result<Vec<Arc<Weight>>> {
    let formulas = fingerprints(function, inputs);
    let keys: Vec<_> = wants.iter().map(|(value, packing)| fingerprint(&(formulas[value.index()], packing))).collect();
    let mut weights: Vec<_> = {
        let store = backend.weights.0.lock();
        keys.iter().map(|key| store.get(key)?.upgrade()).collect()
    };

    // Each intermediate is dropped after its last use, so no more than one layer is ever held in both forms.
    let (mut missing, mut uses) = (FxHashMap::<Value, Vec<usize>>::default(), vec![0; function.insts.len()]);
    (0..wants.len())
        .filter(|&want| weights[want].is_none())
        .for_each(|want| missing.entry(wants[want].0).or_default().push(want));
    let is_needed = |value: Value, uses: &[usize]| uses[value.index()] > 0 || missing.contains_key(&value);
    for value in function.values().rev() {
        if is_needed(value, &uses) {
            function[value].args.iter().for_each(|arg| uses[arg.index()] += 1);
        }
    }
    let packed = missing.values().flatten().map(|&want| &wants[want]).filter(|(_, packing)| packing.is_some());
    let floats = packed.map(|&(value, _)| function[value].ty.count().eval(&[]) as usize).fold(0, usize::saturating_add);
    let shelf =
        &mut if is_first { Shelf::expecting(floats.saturating_mul(size_of::<f32>())) } else { Shelf::default() };
    let mut live = FxHashMap::<Value, Tensor>::default();
    for value in function.values() {
        if !is_needed(value, &uses) {
            continue;
        }
        let inst = &function[value];
        let tensor = match inst.prim {
            Prim::Param { index, .. } => inputs[index].clone(),
            _ => eval::evaluate(
                &backend.machine,
                inst,
                &inst.args.iter().map(|arg| &live[arg]).collect::<SmallVec<[_; 4]>>(),
                &[],
            )?,
        };
        for arg in &inst.args {
            uses[arg.index()] -= 1;
            if uses[arg.index()] == 0 {
                live.remove(arg).inspect(Tensor::rest);
            }
        }
        for &want in missing.get(&value).into_iter().flatten() {
            weights[want] = Some(Arc::new(match &wants[want].1 {
                &Some(Packing::Winograd(tile, sizes)) => {
                    Weight::Winograd(Filter::new(&backend.machine, shelf, tensor.values()?, tile, sizes)?)
                }
                &Some(Packing::Tall(sizes)) => {
                    Weight::Tall(tall::Filter::new(&backend.machine, shelf, tensor.values()?, sizes)?)
                }
                Some(Packing::Matrices(matrices)) => {
                    Weight::Packed(Packed::new(&backend.machine, shelf, tensor.values()?, matrices)?)
                }
                Some(Packing::Bf16(matrix)) => {
                    Weight::Packed(bf16::pack(&backend.machine, shelf, tensor.values()?, matrix)?)
                }
                None => Weight::Plain(tensor.clone()),
            }));
        }
        if uses[value.index()] > 0 {
            live.insert(value, tensor);
        } else {
            tensor.rest();
        }
    }

    let weights: Vec<_> = weights.into_iter().flatten().collect();
    let mut store = backend.weights.0.lock();
    if store.len() + weights.len() > store.capacity() {
        store.retain(|_, weight| weight.strong_count() > 0);
    }
    store.extend(keys.into_iter().zip(weights.iter().map(Arc::downgrade)));
    Ok(weights)
}

fn fingerprints(function: &Function, inputs: &[&Tensor]) -> Vec<Fingerprint> {
    let mut all = Vec::<Fingerprint>::with_capacity(function.insts.len());
    for (inst, &is_stable) in function.insts.iter().zip(&function.stable) {
        all.push(match &inst.prim {
            _ if !is_stable => Fingerprint::default(),
            &Prim::Param { index, .. } => fingerprint(&(0u8, &inst.ty, inputs[index].version())),
            Prim::Const(tensor) if tensor.dtype().is_plain() && tensor.bytes().len() <= MAX_HASHED_BYTES => {
                fingerprint(&(1u8, &inst.ty, tensor.bytes()))
            }
            Prim::Const(tensor) => fingerprint(&(0u8, &inst.ty, tensor.version())),
            prim => fingerprint(&(
                2u8,
                &inst.ty,
                prim,
                inst.args.iter().map(|arg| all[arg.index()]).collect::<SmallVec<[_; 4]>>(),
            )),
        });
    }
    all
}

fn fingerprint(value: &impl Hash) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    let first = hasher.finish();
    // The hasher's state is wider than one result, so a second drawn from it adds 64 more bits.
    hasher.write_u8(0);
    [first, hasher.finish()]
}
