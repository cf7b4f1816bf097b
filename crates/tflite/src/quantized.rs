//! Operators that become ops of [`thalweg_ops::tflite`], as most do on quantized tensors.

use thalweg_formats::proto::AttrEntry;
use thalweg_formats::tflite::Quantization;
use thalweg_graph::attr::entry;
use thalweg_ops::tflite::{PREFIX, all};
use thalweg_tensor::{DType, Result};

use crate::body::Port;
use crate::scope::Site;

pub(crate) fn own_op(operator: &str) -> Option<&'static str> {
    all().map(|op| op.name).find(|op| op.strip_prefix(PREFIX) == Some(operator))
}

fn attrs(tensor: &str, quantization: Option<&Quantization>) -> impl Iterator<Item = AttrEntry> + use<> {
    let attrs = |Quantization { scales, zero_points, axis }: &Quantization| {
        let name = |part| format!("{tensor}_{part}");
        [
            entry(&name("scales"), scales.clone()),
            entry(&name("zero_points"), zero_points.clone()),
            entry(&name("axis"), *axis as i64),
        ]
    };
    quantization.map(attrs).into_iter().flatten()
}

fn holds_levels(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::U8 | DType::I16)
}

impl<'a> Site<'_, 'a> {
    fn quantization_of(&self, tensor: usize) -> Option<&'a Quantization> {
        self.scope.subgraph().tensors[tensor].quantization.as_ref()
    }

    /// Floats may have a range left from training, and sizes or indices are never quantized.
    pub(crate) fn input_quantization(&self, position: usize) -> Option<&'a Quantization> {
        let holds_levels = holds_levels(self.optional_input(position)?.dtype);
        self.declaration(position)?.quantization.as_ref().filter(|_| holds_levels)
    }

    pub(crate) fn output_quantization(&self) -> Option<&'a Quantization> {
        self.quantization_of(*self.operator.outputs.first()?)
    }

    pub(crate) fn is_quantized(&self) -> bool {
        (0..self.inputs.len()).any(|position| self.input_quantization(position).is_some())
    }

    pub(crate) fn own(&mut self, op: &str) -> Result<Vec<Port>> {
        self.own_with(op, Vec::new())
    }

    /// One node with all of the operator's inputs, options and quantization.
    pub(crate) fn own_with(&mut self, op: &str, mut all: Vec<AttrEntry>) -> Result<Vec<Port>> {
        let (operator, tensors, mut dtypes) = (self.operator, &self.scope.subgraph().tensors, self.dtypes.clone());
        // LiteRT gives a result the type of its first operand, whatever the file says.
        if self.input_quantization(0).is_some()
            && self.output_quantization().is_some()
            && operator.name != "DEQUANTIZE"
            && dtypes[0].is_float()
        {
            dtypes[0] = self.input(0)?.dtype;
        }
        let is_recurrent = ["LSTM", "RNN", "SVDF"].iter().any(|ending| op.ends_with(ending));
        let states: Vec<_> = operator
            .inputs
            .iter()
            .flatten()
            .copied()
            .filter(|&at| is_recurrent && tensors[at].state.is_some())
            .collect();
        dtypes.extend(states.iter().map(|&tensor| tensors[tensor].dtype));

        let absent: Vec<_> =
            (0..).zip(&self.inputs).filter_map(|(at, input)| input.is_none().then_some(at as i64)).collect();
        all.extend(operator.options.iter().cloned().chain([entry("Tout", dtypes), entry("absent", absent)]));
        for (at, input) in operator.inputs.iter().enumerate() {
            all.extend(attrs(&format!("input_{at}"), input.and_then(|tensor| self.quantization_of(tensor))));
        }
        for (at, &tensor) in operator.intermediates.iter().enumerate() {
            all.extend(attrs(&format!("intermediate_{at}"), self.quantization_of(tensor)));
        }
        all.extend(attrs("output_0", self.output_quantization()));

        let inputs: Vec<_> = self.inputs.iter().flatten().cloned().collect();
        let mut outputs = self.add(op, &inputs, all)?;
        let next = outputs.split_off(self.dtypes.len());
        states.into_iter().zip(next).try_for_each(|(tensor, value)| self.scope.keep(tensor, value))?;
        Ok(outputs)
    }

    /// Translates it as if its quantized tensors were the floats that they stand for.
    pub(crate) fn through_floats(
        &mut self,
        translate: impl FnOnce(&mut Self) -> Result<Vec<Port>>,
    ) -> Result<Vec<Port>> {
        for position in 0..self.inputs.len() {
            if let Some(quantization) = self.input_quantization(position) {
                let (levels, attrs) = (
                    self.input(position)?,
                    attrs("input_0", Some(quantization)).chain([entry("Tout", vec![DType::F32])]),
                );
                self.inputs[position] = Some(self.apply_with("TFL_DEQUANTIZE", [&levels], attrs.collect())?);
            }
        }
        let result = self.output_quantization().filter(|_| holds_levels(self.dtypes[0]));
        let Some(quantization) = result else { return translate(self) };
        let dtype = std::mem::replace(&mut self.dtypes[0], DType::F32);
        let mut outputs = translate(self)?;
        if let Some(first) = outputs.first_mut() {
            let attrs = attrs("output_0", Some(quantization)).chain([entry("Tout", vec![dtype])]);
            *first = self.apply_with("TFL_QUANTIZE", [first], attrs.collect())?;
        }
        Ok(outputs)
    }
}
