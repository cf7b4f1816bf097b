use std::sync::Arc;

use thalweg_formats::tensor_of;
use thalweg_tensor::{Shape, Text, element_count};

use crate::ffi::Opaque;
use crate::prelude::*;
use crate::string::TString;

const ALIGNMENT: usize = 64;

/// `TF_Tensor`. C code may write to its elements whenever no run is reading them. Clones share them.
#[derive(Clone)]
pub struct CTensor {
    elements: Elements,
    /// A caller may ask for more bytes than the elements take.
    byte_size: usize,
}

#[derive(Clone)]
enum Elements {
    Plain(Tensor),
    Strings(Shape, Arc<Cells>),
}

enum Cells {
    /// Strings that the library made, and frees unless the caller has.
    Ours(Box<[TString]>),
    /// Bytes that the caller fills with strings. As in TensorFlow, those are the caller's to free.
    Callers(Tensor),
}

impl Cells {
    fn start(&self) -> *const TString {
        match self {
            Cells::Ours(strings) => strings.as_ptr(),
            Cells::Callers(memory) => memory.bytes().as_ptr().cast(),
        }
    }
}

pub(crate) type Deallocator = Option<extern "C" fn(Opaque, usize, Opaque)>;

/// The caller's memory, which is handed back when the last tensor that uses it is dropped.
struct Borrowed {
    data: Opaque,
    len: usize,
    deallocator: Deallocator,
    argument: Opaque,
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the API's contract.
        unsafe { crate::ffi::slice(self.data.0.cast_const().cast(), self.len) }
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        if let Some(deallocate) = self.deallocator {
            deallocate(self.data, self.len, self.argument);
        }
    }
}

pub(crate) fn dtype_of(code: c_int) -> Result<DType> {
    DType::from_code(code).ok_or_else(|| error!("{code} is not a dtype that a tensor can have"))
}

pub(crate) fn shape_of(dims: &[i64]) -> Result<Shape> {
    let shape = dims.iter().map(|&size| size.try_into().ok()).collect::<Option<Shape>>();
    let shape = shape.ok_or_else(|| error!("the shape {dims:?} has a negative size"))?;
    element_count(&shape).map(|_| shape)
}

impl CTensor {
    /// A tensor of the caller's own, which it may write to without changing any other.
    pub(crate) fn fetched(mut tensor: Tensor) -> CTensor {
        // This copies elements that a constant, a variable or a feed shares.
        if !tensor.is_unshared() {
            tensor.bytes_mut();
        }
        CTensor::sharing(tensor)
    }

    /// Strings are copied, and so is what lies in memory that a write would fault on.
    pub(crate) fn sharing(mut tensor: Tensor) -> CTensor {
        if tensor.dtype() == DType::String {
            let strings = tensor.values::<Text>().unwrap_or_default();
            let strings: Box<[_]> = strings.iter().map(|text| TString::new(text)).collect();
            let byte_size = size_of_val(&*strings);
            return CTensor {
                elements: Elements::Strings(tensor.shape().into(), Cells::Ours(strings).into()),
                byte_size,
            };
        }
        if tensor.is_read_only() {
            tensor.bytes_mut();
        }
        CTensor { byte_size: tensor.bytes().len(), elements: Elements::Plain(tensor) }
    }

    /// Zeros, or empty strings that the library will free.
    pub(crate) fn zeros(dtype: c_int, dims: &[i64]) -> Result<CTensor> {
        Ok(CTensor::sharing(Tensor::zeros(dtype_of(dtype)?, &shape_of(dims)?)?))
    }

    /// A tensor at the start of these bytes, which are not read.
    fn within(memory: Tensor, dtype: c_int, dims: &[i64]) -> Result<CTensor> {
        let (dtype, shape, byte_size) = (dtype_of(dtype)?, shape_of(dims)?, memory.len());
        let width = if dtype == DType::String { size_of::<TString>() } else { dtype.width() };
        let used = memory.window(0, &[element_count(&shape)?.saturating_mul(width)])?;
        let elements = match dtype {
            DType::String => {
                require!(used.bytes().as_ptr().cast::<TString>().is_aligned(), "the strings are not aligned");
                Elements::Strings(shape, Cells::Callers(used).into())
            }
            DType::Resource | DType::Variant => Elements::Plain(Tensor::zeros(dtype, &shape)?),
            _ => Elements::Plain(used.reinterpreted(dtype, &shape)?),
        };
        Ok(CTensor { elements, byte_size })
    }

    /// The elements as they are now, in a form that is copied if it is to be stored.
    pub(crate) fn lent(&self) -> Tensor {
        let made = match &self.elements {
            Elements::Plain(tensor) if tensor.dtype() == DType::Bool && tensor.values::<bool>().is_err() => {
                Tensor::from_bytes(DType::Bool, tensor.shape(), tensor.bytes())
            }
            Elements::Plain(tensor) => return tensor.lent(),
            Elements::Strings(shape, cells) => {
                // SAFETY: the cells are aligned and fill the shape, and the caller has initialised its own.
                let strings = unsafe { crate::ffi::slice(cells.start(), shape.iter().product()) };
                Tensor::new(shape, strings.iter().map(|string| Text::copy_of(string.bytes())).collect())
            }
        };
        made.expect("the elements fill the shape")
    }

    /// As [`CTensor::lent`], but the very tensor if C code has no other way to its elements.
    pub(crate) fn into_tensor(self) -> Tensor {
        match self.elements {
            Elements::Plain(tensor) if tensor.is_unshared() && tensor.dtype() != DType::Bool => tensor,
            _ => self.lent(),
        }
    }

    pub(crate) fn dtype(&self) -> DType {
        match &self.elements {
            Elements::Plain(tensor) => tensor.dtype(),
            Elements::Strings(..) => DType::String,
        }
    }

    fn shape(&self) -> &[usize] {
        match &self.elements {
            Elements::Plain(tensor) => tensor.shape(),
            Elements::Strings(shape, _) => shape,
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewTensor(
    dtype: c_int,
    dims: In<i64>,
    rank: c_int,
    data: Opaque,
    len: usize,
    deallocator: Deallocator,
    argument: Opaque,
) -> Option<Box<CTensor>> {
    let borrowed = Borrowed { data, len, deallocator, argument };
    let len = borrowed.as_ref().len();
    let stays = len > 0 && (data.0.addr().is_multiple_of(ALIGNMENT) || dtype == DType::String.code());
    let memory = if stays {
        Tensor::from_shared(DType::U8, &[len], Bytes::from_owner(borrowed))
    } else {
        Tensor::from_bytes(DType::U8, &[len], borrowed.as_ref())
    };
    CTensor::within(memory.ok()?, dtype, dims.of(rank)).ok().map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_AllocateTensor(dtype: c_int, dims: In<i64>, rank: c_int, len: usize) -> Option<Box<CTensor>> {
    CTensor::within(Tensor::zeros(DType::U8, &[len]).ok()?, dtype, dims.of(rank)).ok().map(Box::new)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorMaybeMove(tensor: &CTensor) -> Option<&CTensor> {
    let is_sole = match &tensor.elements {
        Elements::Plain(tensor) => tensor.is_unshared(),
        Elements::Strings(_, cells) => Arc::strong_count(cells) == 1 && matches!(**cells, Cells::Ours(_)),
    };
    is_sole.then_some(tensor)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteTensor(_tensor: Option<Box<CTensor>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorType(tensor: &CTensor) -> c_int {
    tensor.dtype().code()
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NumDims(tensor: &CTensor) -> c_int {
    tensor.shape().len() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_Dim(tensor: &CTensor, axis: c_int) -> i64 {
    tensor.shape().get(axis as usize).map_or(-1, |&size| size as i64)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorElementCount(tensor: &CTensor) -> i64 {
    tensor.shape().iter().product::<usize>() as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorData(tensor: &CTensor) -> *const c_void {
    match &tensor.elements {
        Elements::Plain(tensor) => tensor.bytes().as_ptr().cast(),
        Elements::Strings(_, cells) => cells.start().cast(),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorByteSize(tensor: &CTensor) -> usize {
    tensor.byte_size
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

/// Strings and handles are never read as vectors, so any place suits them.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorIsAligned(tensor: &CTensor) -> bool {
    !tensor.dtype().is_plain() || TF_TensorData(tensor).addr().is_multiple_of(ALIGNMENT)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_SetShape(tensor: &mut CTensor, dims: In<i64>, rank: c_int) {
    let Ok(new) = shape_of(dims.of(rank)) else { return };
    match &mut tensor.elements {
        Elements::Plain(tensor) => _ = tensor.window(0, &new).map(|reshaped| *tensor = reshaped),
        Elements::Strings(shape, _) if new.iter().product::<usize>() <= shape.iter().product() => *shape = new,
        Elements::Strings(..) => {}
    }
}

/// Go's binding passes one tensor as both `from` and `to`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorBitcastFrom(
    from: *const CTensor,
    dtype: c_int,
    to: *mut CTensor,
    dims: In<i64>,
    rank: c_int,
    status: &mut Status,
) {
    // SAFETY: the API's contract.
    let from = unsafe { &*from }.clone();
    status.report(|| {
        let Elements::Plain(tensor) = &from.elements else { bail!("strings cannot be read as another type") };
        let elements = Elements::Plain(tensor.reinterpreted(dtype_of(dtype)?, &shape_of(dims.of(rank))?)?);
        // SAFETY: the API's contract, and nothing borrows `from` any more.
        unsafe { *to = CTensor { elements, byte_size: tensor.bytes().len() } };
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorFromProto(from: &Buffer, to: &mut CTensor, status: &mut Status) {
    status.report(|| tensor_of(&decode(from.bytes())?).map(|tensor| *to = CTensor::fetched(tensor)));
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DataTypeSize(dtype: c_int) -> usize {
    /// The floats and integers of eight bits or fewer, which no tensor here can hold.
    const NARROW: std::ops::RangeInclusive<c_int> = 24..=33;
    DType::from_code(dtype).map_or(NARROW.contains(&dtype).into(), DType::width)
}
