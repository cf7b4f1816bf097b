use std::fmt;

use thalweg_tensor::Text;

use crate::{DType, Result};

/// A dense array in row-major order. A clone shares its elements.
///
/// Two tensors are equal if their types, shapes and bits are: a NaN equals itself, and the two zeros differ.
///
/// ```
/// use thalweg::{DType, Tensor};
///
/// let matrix = Tensor::new(&[2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// assert_eq!((matrix.dtype(), matrix.shape()), (DType::I32, &[2, 3][..]));
/// assert_eq!(matrix.values::<i32>()?[3], 4);
/// assert!(matrix.values::<f32>().is_err());
/// # Ok::<(), thalweg::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Tensor(pub(crate) thalweg_tensor::Tensor);

/// A primitive type that tensors hold. Other dtypes go through [`Tensor::from_bytes`] and [`Tensor::bytes`].
pub trait Element: thalweg_tensor::Element + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {}
    )*};
}

elements!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, bool);

impl Tensor {
    /// A tensor of the given values, which must fill `shape`.
    pub fn new<T: Element>(shape: &[usize], values: impl Into<Vec<T>>) -> Result<Tensor> {
        thalweg_tensor::Tensor::new(shape, values.into()).map(Tensor)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor(thalweg_tensor::Tensor::scalar(value))
    }

    /// A tensor of strings, which may be any bytes.
    pub fn from_strings(shape: &[usize], strings: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Tensor> {
        let strings = strings.into_iter().map(|text| Text::copy_of(text.as_ref()));
        thalweg_tensor::Tensor::new(shape, strings.collect()).map(Tensor)
    }

    /// A tensor of numbers or booleans, from a copy of their little-endian bytes.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        thalweg_tensor::Tensor::from_bytes(dtype, shape, bytes).map(Tensor)
    }

    /// A tensor of zeros or empty strings.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        thalweg_tensor::Tensor::zeros(dtype, shape).map(Tensor)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether any axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The elements, which must be of type `T`. Those of a quantized type are its integers.
    pub fn values<T: Element>(&self) -> Result<&[T]> {
        self.0.values()
    }

    /// The elements, which must be strings.
    pub fn strings(&self) -> Result<impl ExactSizeIterator<Item = &[u8]>> {
        Ok(self.0.values::<Text>()?.iter().map(|text| &text[..]))
    }

    /// The little-endian bytes of numbers or booleans. Other tensors have none.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// For Thalweg's own front ends, and no part of the stable API.
#[doc(hidden)]
impl From<thalweg_tensor::Tensor> for Tensor {
    fn from(tensor: thalweg_tensor::Tensor) -> Tensor {
        Tensor(tensor)
    }
}

#[doc(hidden)]
impl From<Tensor> for thalweg_tensor::Tensor {
    fn from(tensor: Tensor) -> thalweg_tensor::Tensor {
        tensor.0
    }
}

/// The dtype, the shape and the first few elements, on one line: `int32[2, 3] [1, 2, 3, 4, 5, 6]`.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
