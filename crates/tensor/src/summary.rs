//! Tensors as short text, for messages and terminals.

use std::fmt;

use crate::{DType, Result, Tensor, Text, dispatch};

impl Tensor {
    /// The element at flat position `index`. Strings are quoted and escaped.
    pub fn element_text(&self, index: usize) -> Result<String> {
        Ok(match self.dtype() {
            DType::Bool => self.values::<bool>()?[index].to_string(),
            DType::String => format!("{:?}", String::from_utf8_lossy(&self.values::<Text>()?[index])),
            dtype if dtype.is_complex() => {
                dispatch!(dtype, T in complex => self.values::<T>()?[index].to_string(), _ => unreachable!())
            }
            dtype => dispatch!(dtype,
                T in floats | halves | integers => format!("{:?}", self.values::<T>()?[index]),
                _ => format!("<{dtype}>")),
        })
    }

    /// The first `limit` elements in flat order: `[1, 2, ...]`, or a scalar on its own.
    pub fn summary(&self, limit: usize) -> String {
        let texts = (0..self.len().min(limit)).map(|index| self.element_text(index).unwrap_or_else(|_| "?".into()));
        let texts: Vec<_> = texts.chain((self.len() > limit).then(|| "...".into())).collect();
        if self.rank() == 0 { texts.concat() } else { format!("[{}]", texts.join(", ")) }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} {}", self.dtype(), self.shape(), self.summary(16))
    }
}
