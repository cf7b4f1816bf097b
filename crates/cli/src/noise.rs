//! Random values for the inputs that are not given.

use clap::Args;
use thalweg::{Code, DType, Error, Result, Tensor, TensorSpec};

use crate::binding::Binding;
use crate::shape::NamedShape;
use crate::terminal::plain;
use crate::{invalid, json};

#[derive(Args)]
pub(crate) struct Noise {
    /// The shape of a random input, such as image=1,224,224,3 [default: its declared shape, with 1 for each open size]
    #[arg(long = "shape", value_name = "NAME=SIZES", num_args = 1..)]
    pub(crate) shapes: Vec<NamedShape>,
}

impl Noise {
    /// Gives a random value to each input that has a `--shape`, or that is required and has no value.
    pub(crate) fn feed(&self, binding: &mut Binding<'_>) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(0);
        for NamedShape { name, sizes } in &self.shapes {
            let spec = binding.input(name.as_deref())?;
            let tensor = noise(spec.dtype(), sizes, &mut random)?;
            binding.feed(spec, tensor)?;
        }
        while let Some(spec) = binding.unfed().into_iter().find(|spec| !spec.is_optional()) {
            let sizes = spec.shape().ok_or_else(|| {
                let error = invalid(format!("the model does not say what shape the input {:?} has", spec.key()));
                error.note("try", format!("--shape {}=1,8 with the right sizes, or --input", plain(spec.key())))
            })?;
            let shape: Vec<_> = sizes.iter().map(|size| size.unwrap_or(1)).collect();
            binding.feed(spec.clone(), noise(spec.dtype(), &shape, &mut random)?)?;
        }
        Ok(())
    }
}

/// A model may well object to random numbers, or to sizes of 1.
pub(crate) fn blame_noise(error: Error, random: &[(TensorSpec, Tensor)]) -> Error {
    if random.is_empty() || error.code() != Code::InvalidArgument {
        return error;
    }
    let lines = random.iter().map(|(spec, it)| format!("{}  {}{:?}", plain(spec.key()), it.dtype(), it.shape()));
    error.note("random", Vec::from_iter(lines).join("\n")).note("try", "--shape with other sizes, or --input")
}

/// Floats lie in [0, 1). Integers are 0 or 1, as they are often indices or masks. Strings are eight letters.
pub(crate) fn noise(dtype: DType, shape: &[usize], random: &mut fastrand::Rng) -> Result<Tensor> {
    // Zeros come first, as they fail cleanly for a shape that memory cannot hold.
    let (count, mut bytes) = (Tensor::zeros(dtype, shape)?.len(), Vec::new());
    if dtype == DType::String {
        return Tensor::from_strings(shape, (0..count).map(|_| [(); 8].map(|()| random.u8(b'a'..=b'z'))));
    }
    while bytes.len() < count * dtype.width() {
        if dtype.real().is_float() {
            json::push_float(&mut bytes, random.f64(), dtype.real());
        } else {
            bytes.extend(&random.u64(0..2).to_le_bytes()[..dtype.width()]);
        }
    }
    Tensor::from_bytes(dtype, shape, &bytes)
}
