use thalweg_tensor::{DType, Result, Tensor, Text, error, require};

/// Values of one dtype and shape, along a new first axis.
pub fn stack(values: &[&Tensor]) -> Result<Tensor> {
    let first = values.first().ok_or_else(|| error!("a batch has no rows"))?;
    require!(values.iter().all(|value| value.shape() == first.shape()), "the rows of a batch differ in shape");
    let shape = [&[values.len()], first.shape()].concat();
    if first.dtype() == DType::String {
        let rows = values.iter().map(|value| value.values::<Text>()).collect::<Result<Vec<_>>>()?;
        return Tensor::new(&shape, rows.concat());
    }
    Tensor::from_bytes(first.dtype(), &shape, &values.iter().map(|value| value.bytes()).collect::<Vec<_>>().concat())
}
