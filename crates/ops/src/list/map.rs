//! Maps from tensors to tensors. Like a list, a map is a value.

use std::collections::BTreeMap;

use thalweg_tensor::Shape;

use crate::array::runs;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("EmptyTensorMap", |_| Ok([Tensor::variant(TensorMap::default())].into())),
    Op::host("TensorMapSize", |call| Ok([Tensor::scalar(call.inputs[0].object::<TensorMap>()?.0.len() as i32)].into())),
    Op::host("TensorMapHasKey", |call| Ok([Tensor::scalar(find(call)?.is_some())].into())),
    Op::host("TensorMapLookup", lookup),
    Op::host("TensorMapInsert", insert),
    Op::host("TensorMapErase", erase),
    Op::host("TensorMapStackKeys", stack_keys),
];

/// Each entry has its key as a tensor, and its value.
#[derive(Clone, Debug, Default)]
pub(super) struct TensorMap(pub(super) BTreeMap<Key, [Tensor; 2]>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(DType, Shape, Vec<Text>);

impl Key {
    fn of(key: &Tensor) -> Result<Key> {
        let content = if key.dtype().is_plain() { vec![Text::copy_of(key.bytes())] } else { key.values()?.into() };
        Ok(Key(key.dtype(), key.shape().into(), content))
    }
}

fn find<'c>(call: &'c Call<'_>) -> Result<Option<&'c Tensor>> {
    let [map, key] = call.inputs()?;
    Ok(map.object::<TensorMap>()?.0.get(&Key::of(key)?).map(|[_, value]| value))
}

fn lookup(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let value = find(call)?.ok_or_else(|| error!("the map lacks the key {}", call.inputs[1].summary(8)))?;
    let dtype = call.attr("value_dtype")?;
    require!(value.dtype() == dtype, "the map holds {}, not {dtype}", value.dtype());
    Ok([value.clone()].into())
}

fn insert(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [mut map, key, value] = call.take_inputs()?;
    map.object_mut::<TensorMap>()?.0.insert(Key::of(&key)?, [key.kept(), value]);
    Ok([map].into())
}

fn erase(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [mut map, key] = call.take_inputs()?;
    let erased = map.object_mut::<TensorMap>()?.0.remove(&Key::of(&key)?);
    require!(erased.is_some(), "the map lacks the key {}", key.summary(8));
    Ok([map].into())
}

fn stack_keys(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let keys = call.inputs[0].object::<TensorMap>()?.0.values().map(|[key, _]| Some(key));
    let first = keys.clone().flatten().next().ok_or_else(|| error!("the map is empty, so its keys have no shape"))?;
    Ok([runs::stack(call.attr("key_dtype")?, first.shape(), keys)?].into())
}
