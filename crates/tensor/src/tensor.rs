use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::buffer::{AlignedBytes, Buffer, Storage};
use crate::{Bytes, DType, Element, Handle, Object, Result, Text, bail, dispatch, error, require};

/// TensorFlow's own limit on the number of dimensions.
pub const MAX_RANK: usize = 254;

pub type Shape = SmallVec<[usize; 4]>;

/// The number of elements in `shape`, unless it is too large to index.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    require!(shape.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {}", shape.len());
    // Zeros are skipped so that no product of any of the sizes can overflow.
    let bound = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    require!(bound.is_some_and(|bound| bound <= isize::MAX as usize), "the shape {shape:?} has too many elements");
    Ok(shape.iter().product())
}

/// A dense array in row-major order. Clones share their elements, and writing to shared elements copies them first.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    /// In elements.
    offset: usize,
    buffer: Arc<Buffer>,
}

/// A borrowed tensor of plain elements: what kernels read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

impl Tensor {
    /// A tensor of the given values, which must fill `shape`.
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Tensor> {
        let count = element_count(shape)?;
        require!(values.len() == count, "the shape {shape:?} holds {count} elements, not {}", values.len());
        Ok(Tensor::wrap(T::DTYPE, shape, T::store(values)))
    }

    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor::wrap(T::DTYPE, &[], T::store(vec![value]))
    }

    pub fn vector<T: Element>(values: Vec<T>) -> Tensor {
        Tensor::wrap(T::DTYPE, &[values.len()], T::store(values))
    }

    /// A scalar resource, which stands for state that outlives a run.
    pub fn resource(object: Arc<dyn Object>) -> Tensor {
        Tensor::wrap(DType::Resource, &[], Storage::Handles(vec![Some(object)]))
    }

    /// A scalar variant, which is a value like any other.
    pub fn variant(object: impl Object) -> Tensor {
        Tensor::scalar::<Handle>(Some(Arc::new(object)))
    }

    /// Zeros, empty strings or empty handles.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        fn defaults<T: Element>(count: usize) -> Result<Storage> {
            let mut values = Vec::new();
            crate::allowance::reserve(&mut values, count)?;
            values.resize(count, T::default());
            Ok(T::store(values))
        }
        let count = element_count(shape)?;
        let storage = match dtype {
            DType::String => defaults::<Text>(count)?,
            DType::Resource | DType::Variant => defaults::<Handle>(count)?,
            _ => Storage::Owned(AlignedBytes::zeroed(count.saturating_mul(dtype.width()))?),
        };
        Ok(Tensor::wrap(dtype, shape, storage))
    }

    /// A copy of little-endian elements.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor> {
        require!(dtype.is_plain(), "{dtype} elements cannot be made from bytes");
        let (needed, given) = (element_count(shape)?.saturating_mul(dtype.width()), bytes.len());
        require!(given == needed, "{dtype}{shape:?} takes {needed} bytes, not {given}");
        let mut bytes = AlignedBytes::copy_of(bytes);
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Tensor::wrap(dtype, shape, Storage::Owned(bytes)))
    }

    /// Little-endian elements where they lie, which the first edit copies. They are copied now if they are not aligned
    /// for their type, or are bools other than 0 and 1.
    pub fn from_shared(dtype: DType, shape: &[usize], bytes: Bytes) -> Result<Tensor> {
        let fits = dtype.is_plain() && element_count(shape)?.checked_mul(dtype.width()) == Some(bytes.len());
        let is_valid = dtype != DType::Bool || bytes.iter().all(|&byte| byte <= 1);
        if fits && is_valid && bytes.as_ptr().addr().is_multiple_of(dtype.real().width()) {
            return Ok(Tensor::wrap(dtype, shape, Storage::ReadOnly(bytes)));
        }
        Tensor::from_bytes(dtype, shape, &bytes)
    }

    /// Integers as any integer dtype, wrapping those that do not fit.
    pub fn from_ints(dtype: DType, shape: &[usize], values: &[i64]) -> Result<Tensor> {
        let tensor = dispatch!(dtype,
            T in integers => Tensor::new(shape, values.iter().map(|&value| value as T).collect())?,
            _ => bail!("{dtype} is not an integer type"));
        tensor.retyped(dtype)
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.buffer.storage
    }

    pub(crate) fn wrap(dtype: DType, shape: &[usize], storage: Storage) -> Tensor {
        Tensor { dtype, shape: Shape::from_slice(shape), offset: 0, buffer: Buffer::new(storage) }
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The sizes of a tensor that must have rank `N`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape().try_into().map_err(|_| error!("expected a tensor of rank {N}, not of shape {:?}", self.shape))
    }

    /// The elements, which must be stored as `T`.
    pub fn values<T: Element>(&self) -> Result<&[T]> {
        let stored_as = if self.dtype == DType::Resource { DType::Variant } else { self.dtype.storage() };
        require!(stored_as == T::DTYPE, "expected a tensor of {}, not of {}", T::DTYPE, self.dtype);
        T::slice(&self.buffer.storage, self.offset, self.len()).ok_or_else(|| error!("a bool is neither 0 nor 1"))
    }

    /// The only element.
    pub fn item<T: Element>(&self) -> Result<&T> {
        match self.values()? {
            [value] => Ok(value),
            _ => bail!("expected a scalar, not a tensor of shape {:?}", self.shape),
        }
    }

    /// The elements of a tensor of any integer dtype.
    pub fn ints(&self) -> Result<Vec<i64>> {
        #[allow(clippy::unnecessary_cast)]
        let ints = dispatch!(self.dtype,
            T in integers => self.values::<T>()?.iter().map(|&value| value as i64).collect(),
            _ => bail!("expected a tensor of integers, not of {}", self.dtype));
        Ok(ints)
    }

    /// The only element of a tensor of any integer dtype.
    pub fn int(&self) -> Result<i64> {
        require!(self.len() == 1, "expected a scalar, not a tensor of shape {:?}", self.shape);
        if self.dtype == DType::I32 { Ok((*self.item::<i32>()?).into()) } else { Ok(self.ints()?[0]) }
    }

    /// What the first element of a resource or variant points at, which must be a `T`.
    pub fn object<T: Object>(&self) -> Result<&T> {
        let object = self.values::<Handle>()?.first().and_then(|handle| handle.as_deref());
        object.and_then(|object| (object as &dyn Any).downcast_ref()).ok_or_else(|| {
            let wanted = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
            error!("expected a {} that holds a {wanted}", self.dtype)
        })
    }

    /// The contents of a variant, to edit in place. They are copied first if anything else can see them.
    pub fn object_mut<T: Object + Clone>(&mut self) -> Result<&mut T> {
        self.object::<T>()?;
        let is_sole = |handles: &[Handle]| matches!(handles, [Some(object)] if Arc::strong_count(object) == 1);
        if !self.is_unshared() || !matches!(&self.buffer.storage, Storage::Handles(handles) if is_sole(handles)) {
            *self = Tensor::variant(self.object::<T>()?.clone());
        }
        let object = match Arc::get_mut(&mut self.buffer).map(Buffer::edit) {
            Some(Storage::Handles(handles)) => handles[0].as_mut().and_then(Arc::get_mut),
            _ => None,
        };
        Ok(object.and_then(|object| (object as &mut dyn Any).downcast_mut()).expect("it was just made unshared"))
    }

    /// The elements as little-endian bytes. Strings and handles have none.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let width = self.dtype.width();
        &self.buffer.storage.bytes()[self.offset * width..][..self.len() * width]
    }

    /// The bytes, to edit in place. They are copied first if anything else can see them.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let (width, len) = (self.dtype.width(), self.len());
        if width > 0 && !self.is_unshared() {
            *self = self.copied();
        }
        match Arc::get_mut(&mut self.buffer).map(Buffer::edit) {
            Some(Storage::Owned(bytes)) => &mut bytes[self.offset * width..][..len * width],
            _ => &mut [],
        }
    }

    /// The elements, to edit in place as by [`Tensor::bytes_mut`].
    pub fn values_mut<T: Element + Pod>(&mut self) -> Result<&mut [T]> {
        self.values::<T>()?;
        Ok(bytemuck::cast_slice_mut(self.bytes_mut()))
    }

    pub fn view(&self) -> View<'_> {
        View { dtype: self.dtype, shape: &self.shape, bytes: self.bytes() }
    }

    /// The same elements in another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Tensor> {
        require!(element_count(shape)? == self.len(), "cannot reshape {:?} to {shape:?}", self.shape);
        Ok(Tensor { shape: Shape::from_slice(shape), ..self.clone() })
    }

    /// The same elements as another dtype that is stored alike, such as `quint8` for `uint8`.
    pub fn retyped(self, dtype: DType) -> Result<Tensor> {
        let (from, to) = (self.dtype, dtype);
        let is_handle = |dtype| matches!(dtype, DType::Resource | DType::Variant);
        require!(from.storage() == to.storage() || is_handle(from) && is_handle(to), "{from} is not stored as {to}");
        Ok(Tensor { dtype, ..self })
    }

    /// The same bytes as another dtype and shape, without a copy unless they are not aligned for it.
    pub fn reinterpreted(&self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let (from, bytes) = (self.dtype, self.bytes());
        require!(from.is_plain() && dtype.is_plain(), "{from} cannot be read as {dtype}");
        let (start, needed) = (self.offset * from.width(), element_count(shape)?.saturating_mul(dtype.width()));
        if needed == bytes.len() && (start | bytes.as_ptr().addr()).is_multiple_of(dtype.width()) {
            let offset = start / dtype.width();
            return Ok(Tensor { dtype, shape: Shape::from_slice(shape), offset, buffer: self.buffer.clone() });
        }
        Tensor::from_bytes(dtype, shape, bytes)
    }

    /// The elements from flat position `start` that fill `shape`, without a copy.
    pub fn window(&self, start: usize, shape: &[usize]) -> Result<Tensor> {
        let end = start.saturating_add(element_count(shape)?);
        require!(end <= self.len(), "elements {start}..{end} are outside a tensor of shape {:?}", self.shape);
        Ok(Tensor { shape: Shape::from_slice(shape), offset: self.offset + start, ..self.clone() })
    }

    /// The slice at `index` along the first axis, without a copy.
    pub fn row(&self, index: usize) -> Result<Tensor> {
        match self.shape.split_first() {
            Some((&rows, inner)) if index < rows => self.window(index * inner.iter().product::<usize>(), inner),
            _ => bail!("a tensor of shape {:?} has no row {index}", self.shape),
        }
    }

    /// Equal for two tensors of one type and shape only if their elements are the same. Every edit changes it.
    #[inline]
    pub fn version(&self) -> (u64, usize) {
        (self.buffer.version, self.offset)
    }

    /// Whether no other tensor can see these elements.
    #[inline]
    pub fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.buffer) == 1 && !matches!(self.buffer.storage, Storage::Lent(_)) && !self.is_read_only()
    }

    /// Whether the elements may lie in memory that cannot be written to at all.
    pub fn is_read_only(&self) -> bool {
        matches!(self.buffer.storage, Storage::ReadOnly(_) | Storage::Mapped(_))
    }

    /// An alias for one run, of elements that a C caller may overwrite afterwards. It has a version of its own.
    pub fn lent(&self) -> Tensor {
        let owner = match &self.buffer.storage {
            Storage::Owned(_) | Storage::ReadOnly(_) | Storage::Mapped(_) => &self.buffer,
            Storage::Lent(owner) => owner,
            Storage::Strings(_) | Storage::Handles(_) => return self.clone(),
        };
        let buffer = Buffer::new(Storage::Lent(owner.clone()));
        Tensor { dtype: self.dtype, shape: self.shape.clone(), offset: self.offset, buffer }
    }

    pub fn is_lent(&self) -> bool {
        matches!(self.buffer.storage, Storage::Lent(_))
    }

    /// The tensor in a form that may be stored beyond the current run.
    pub fn kept(self) -> Tensor {
        if self.is_lent() { self.copied() } else { self }
    }

    fn copied(&self) -> Tensor {
        Tensor::wrap(self.dtype, &self.shape, Storage::Owned(AlignedBytes::copy_of(self.bytes())))
    }
}

/// Equal types, shapes and bits: a NaN equals itself, and the two zeros differ.
impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && match self.dtype {
                _ if self.version() == other.version() => true,
                DType::String => self.values::<Text>() == other.values::<Text>(),
                DType::Resource | DType::Variant => false,
                _ => self.bytes() == other.bytes(),
            }
    }
}

impl Eq for Tensor {}

impl std::hash::Hash for Tensor {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let bytes = self.bytes();
        (self.dtype, &self.shape, &bytes[..bytes.len().min(256)]).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_leaves_clones_alone_and_moves_the_version() {
        let original = Tensor::vector(vec![1, 2, 3]);
        let mut edited = original.clone();
        edited.values_mut::<i32>().unwrap()[0] = 9;
        let (address, version) = (edited.bytes().as_ptr(), edited.version());
        edited.values_mut::<i32>().unwrap()[1] = 8;
        assert_eq!((original.ints().unwrap(), edited.ints().unwrap()), (vec![1, 2, 3], vec![9, 8, 3]));
        assert_eq!(edited.bytes().as_ptr(), address);
        assert_ne!(edited.version(), version);
    }

    #[test]
    fn shared_bytes_are_read_in_place_until_an_edit_if_they_are_aligned() {
        let file = Bytes::from_owner(Tensor::vector(vec![1u32, 2, 3]).bytes().to_vec());
        let mut weights = Tensor::from_shared(DType::U32, &[2], file.slice(4..)).unwrap().kept();
        assert_eq!(weights.bytes().as_ptr(), file[4..].as_ptr());
        weights.values_mut::<u32>().unwrap()[0] = 9;
        assert_eq!((weights.ints().unwrap(), file[4]), (vec![9, 3], 2));

        let unaligned = Tensor::from_shared(DType::U32, &[], file.slice(1..5)).unwrap();
        assert_eq!(unaligned.int().unwrap(), 2 << 24);
        assert_eq!(Tensor::from_shared(DType::Bool, &[], file.slice(4..5)).unwrap().item(), Ok(&true));
        assert!(Tensor::from_shared(DType::U32, &[2], file).is_err());
    }

    #[test]
    fn a_shared_variant_is_copied_before_an_edit() {
        let original = Tensor::variant(vec![1]);
        let mut edited = original.clone();
        edited.object_mut::<Vec<i32>>().unwrap().push(2);
        assert_eq!(original.object::<Vec<i32>>().unwrap(), &[1]);
        assert_eq!(edited.object::<Vec<i32>>().unwrap(), &[1, 2]);
    }

    #[test]
    fn refuses_shapes_that_cannot_exist() {
        assert_eq!(Tensor::zeros(DType::F32, &[1 << 40, 0, 1 << 40]).unwrap_err().code(), crate::Code::InvalidArgument);
        assert_eq!(Tensor::zeros(DType::F32, &[1 << 60]).unwrap_err().code(), crate::Code::ResourceExhausted);
    }
}
