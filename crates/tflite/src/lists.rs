//! Finding the TensorLists of a loop again.
//!
//! TensorFlow's converter makes each list one tensor. It gets an item by a gather, and sets one by joining it with the
//! slices on either side, which copies the list in every step and gives every step other sizes. As lists, they are the
//! loop's own bookkeeping, and a recurrent layer's input product can be taken out of the loop.

use std::collections::{BTreeMap, BTreeSet};

use thalweg_formats::tflite::{Activation, Operator, Subgraph};
use thalweg_graph::attr::{self, FromAttr, entry};
use thalweg_tensor::{DType, Result, Tensor};

use crate::body::{Body, Port};

#[derive(Default)]
pub(crate) struct Lists {
    /// The positions of those among the loop's arguments.
    pub(crate) read: BTreeSet<usize>,
    pub(crate) written: BTreeSet<usize>,
    /// What stands for some operators of the body, by their numbers.
    pub(crate) steps: BTreeMap<usize, Step>,
}

/// It names its operands by their tensors.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Get {
        list: usize,
        index: usize,
    },
    /// `row` is the item, with a first axis of 1.
    Set {
        list: usize,
        index: usize,
        row: usize,
    },
    Nothing,
}

impl Lists {
    pub(crate) fn of(condition: &Subgraph, body: &Subgraph) -> Lists {
        let (mut lists, seen, body) = (Lists::default(), condition.use_counts(), Wiring::new(body));
        let ends = body.subgraph.inputs.iter().zip(&body.subgraph.outputs).zip(&condition.inputs);
        for (position, ((&list, &result), &tested)) in ends.enumerate() {
            let declared = &body.subgraph.tensors[list];
            if seen[tested] > 0 || declared.dtype != DType::F32 || body.producers.contains_key(&list) {
                continue;
            }
            let (found, positions) = match list == result {
                true => (body.gathers(list), &mut lists.read),
                false => (body.replacement(list, result), &mut lists.written),
            };
            positions.extend(found.is_some().then_some(position));
            lists.steps.extend(found.into_iter().flatten());
        }
        lists
    }

    pub(crate) fn has(&self, position: usize) -> bool {
        self.read.contains(&position) || self.written.contains(&position)
    }
}

struct Wiring<'a> {
    subgraph: &'a Subgraph,
    uses: Vec<usize>,
    producers: BTreeMap<usize, usize>,
    readers: BTreeMap<usize, Vec<usize>>,
}

impl<'a> Wiring<'a> {
    fn new(subgraph: &'a Subgraph) -> Wiring<'a> {
        let (mut producers, mut readers) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (number, operator) in subgraph.operators.iter().enumerate() {
            producers.extend(operator.outputs.iter().map(|&tensor| (tensor, number)));
            operator.inputs.iter().flatten().for_each(|&tensor| readers.entry(tensor).or_default().push(number));
        }
        Wiring { subgraph, uses: subgraph.use_counts(), producers, readers }
    }

    /// The operands of an operator, if it is this one and each of its options is 0.
    fn operands<const N: usize>(&self, number: usize, name: &str) -> Option<[usize; N]> {
        let Operator { name: own, inputs, outputs, options, custom_options, .. } = &self.subgraph.operators[number];
        let is_zero = |key: &str| attr::find(options, key).is_none_or(|value| i64::from_attr(value) == Ok(0));
        let is_plain = custom_options.is_none() && ["axis", "batch_dims", Activation::OPTION].into_iter().all(is_zero);
        (own == name && is_plain && outputs.len() == 1).then_some(())?;
        inputs.iter().copied().collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    fn made_by<const N: usize>(&self, tensor: usize, name: &str) -> Option<[usize; N]> {
        self.operands(*self.producers.get(&tensor)?, name)
    }

    fn integers(&self, tensor: usize) -> Option<Vec<i64>> {
        self.subgraph.tensors[tensor].value()?.ints().ok()
    }

    fn is_all(&self, tensor: usize, number: i64) -> bool {
        self.integers(tensor).is_some_and(|all| all.iter().all(|&it| it == number))
    }

    /// A file gives a tensor of unknown rank no sizes either, so only a counter is taken for a scalar.
    fn is_index(&self, tensor: usize) -> bool {
        let declared = &self.subgraph.tensors[tensor];
        let is_scalar = declared.dtype == DType::I32 && declared.shape.0.as_deref() == Some(&[]);
        let mut ends = self.subgraph.inputs.iter().zip(&self.subgraph.outputs);
        is_scalar && ends.any(|(&own, &next)| own == tensor && self.predecessor(next) == Some(tensor))
    }

    /// `i`, of `i + 1`.
    fn predecessor(&self, tensor: usize) -> Option<usize> {
        self.made_by(tensor, "ADD").filter(|&[_, one]| self.integers(one) == Some(vec![1])).map(|[index, _]| index)
    }

    /// `i`, of the vector `[i, rest, rest, ...]`.
    fn head(&self, vector: usize, rest: i64) -> Option<usize> {
        let first = match self.made_by(vector, "CONCATENATION") {
            Some([first, others]) => self.is_all(others, rest).then_some(first)?,
            None => vector,
        };
        self.made_by(first, "RESHAPE").or_else(|| self.made_by(first, "EXPAND_DIMS")).map(|[index, _]| index)
    }

    /// If the body only takes `list[i]`, and returns the list.
    fn gathers(&self, list: usize) -> Option<Vec<(usize, Step)>> {
        let readers = self.readers.get(&list).filter(|readers| readers.len() + 1 == self.uses[list])?;
        let step = |&number: &usize| {
            let [_, index] = self.operands(number, "GATHER").filter(|&[from, at]| from == list && self.is_index(at))?;
            Some((number, Step::Get { list, index }))
        };
        readers.iter().map(step).collect()
    }

    /// If the result is `concat(list[:i], [item], list[i + 1:])`, and nothing else reads any of those.
    fn replacement(&self, list: usize, result: usize) -> Option<Vec<(usize, Step)>> {
        let [before, row, after] = self.made_by(result, "CONCATENATION")?;
        let ([first, zeros, sizes], [second, starts, rest]) =
            (self.made_by(before, "SLICE")?, self.made_by(after, "SLICE")?);
        let index = self.head(sizes, -1).filter(|&index| self.is_index(index))?;
        let is_around = [first, second] == [list; 2]
            && self.is_all(zeros, 0)
            && self.is_all(rest, -1)
            && self.predecessor(self.head(starts, 0)?) == Some(index);
        let is_one_row = self.made_by(row, "EXPAND_DIMS").is_some_and(|[_, axis]| self.is_all(axis, 0))
            || self.made_by(row, "RESHAPE").and_then(|[_, shape]| self.integers(shape)?.first().copied()) == Some(1);
        let is_private = [list, before, after, result].map(|tensor| self.uses[tensor]) == [2, 1, 1, 1];
        let steps = [(before, Step::Nothing), (after, Step::Nothing), (result, Step::Set { list, index, row })];
        (is_around && is_one_row && is_private)
            .then(|| steps.map(|(tensor, step)| (self.producers[&tensor], step)).into())
    }
}

impl Body {
    /// The rows of a tensor as a list, and the shape of one.
    pub(crate) fn unstack(&mut self, tensor: &Port) -> Result<[Port; 2]> {
        let (shape, second, all) = (self.apply("Shape", [tensor])?, Tensor::vector(vec![1]), Tensor::vector(vec![-1]));
        let (second, all) = (self.constant(&second)?, self.constant(&all)?);
        let item_shape = self.apply("Slice", [&shape, &second, &all])?;
        Ok([self.apply("TensorListFromTensor", [tensor, &item_shape])?, item_shape])
    }

    pub(crate) fn stack(&mut self, list: &Port, item_shape: &Port) -> Result<Port> {
        self.apply_with("TensorListStack", [list, item_shape], vec![entry("element_dtype", DType::F32)])
    }

    pub(crate) fn get_item(&mut self, list: &Port, index: &Port) -> Result<Port> {
        let any_shape = self.number(DType::I32, -1.0)?;
        self.apply_with("TensorListGetItem", [list, index, &any_shape], vec![entry("element_dtype", DType::F32)])
    }

    pub(crate) fn set_item(&mut self, list: &Port, index: &Port, row: &Port) -> Result<Port> {
        let item = self.apply_with("Squeeze", [row], vec![entry("squeeze_dims", vec![0i64])])?;
        self.apply("TensorListSetItem", [list, index, &item])
    }
}
