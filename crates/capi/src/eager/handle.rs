use std::ffi::CStr;

use super::context::Context;
use super::custom_device::CustomTensor;
use super::unified::TracedTensor;
use crate::device::CPU_NAME;
use crate::ffi::Opaque;
use crate::prelude::*;
use crate::tensor::{Deallocator, TF_NewTensor};

const TRACED: &str = "a traced tensor has no elements, and only its own function can use it";

/// `TFE_TensorHandle`, and also `TF_AbstractTensor`.
pub enum Handle {
    Local(Tensor),
    Custom(CustomTensor),
    Traced(TracedTensor),
}

impl Handle {
    pub(super) fn local(tensor: Tensor) -> Counted<Handle> {
        Counted::new(Handle::Local(tensor))
    }

    pub(super) fn dtype(&self) -> DType {
        match self {
            Handle::Local(tensor) => tensor.dtype(),
            Handle::Custom(tensor) => tensor.dtype,
            Handle::Traced(tensor) => tensor.dtype,
        }
    }

    fn shape(&self) -> Result<smallvec::SmallVec<[i64; 4]>> {
        match self {
            Handle::Local(tensor) => Ok(tensor.shape().iter().map(|&size| size as i64).collect()),
            Handle::Custom(tensor) => tensor.shape().map(Into::into),
            Handle::Traced(_) => bail!("{TRACED}"),
        }
    }

    fn device(&self) -> &CStr {
        match self {
            Handle::Local(_) | Handle::Traced(_) => CPU_NAME,
            Handle::Custom(tensor) => &tensor.device.name,
        }
    }

    /// The tensor, which a custom device is asked to copy out.
    pub(super) fn on_cpu(&self) -> Result<Tensor> {
        match self {
            Handle::Local(tensor) => Ok(tensor.clone()),
            Handle::Custom(tensor) => match &*tensor.device.copy_out(self, CPU_NAME)? {
                Handle::Local(tensor) => Ok(tensor.clone()),
                _ => bail!(Internal, "{:?} did not copy its tensor to the CPU", tensor.device.name),
            },
            Handle::Traced(_) => bail!("{TRACED}"),
        }
    }
}

/// Reports on a handle, which may be null.
fn ask<'a, T>(
    handle: Option<&'a Handle>,
    status: &mut Status,
    question: impl FnOnce(&'a Handle) -> Result<T>,
) -> Option<T> {
    status.report(|| question(handle.ok_or_else(|| error!("the handle is null"))?))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandle(tensor: Option<&CTensor>, status: &mut Status) -> Option<Counted<Handle>> {
    status.report(|| Ok(Handle::local(tensor.ok_or_else(|| error!("the tensor is null"))?.lent())))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandleFromTensor(
    _context: &Context,
    tensor: Option<&CTensor>,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    TFE_NewTensorHandle(tensor, status)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandleFromScalar(
    dtype: c_int,
    data: In<u8>,
    len: usize,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    status.report(|| Tensor::from_bytes(crate::tensor::dtype_of(dtype)?, &[], data.of(len)).map(Handle::local))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandleFromDeviceMemory(
    context: &Context,
    device: Text,
    dtype: c_int,
    dims: In<i64>,
    rank: c_int,
    data: Opaque,
    len: usize,
    deallocator: Deallocator,
    argument: Opaque,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    let tensor = TF_NewTensor(dtype, dims, rank, data, len, deallocator, argument);
    status.report(|| {
        require!(context.device(&device.get())?.is_none(), "a custom device makes its own handles");
        Ok(Handle::local(tensor.ok_or_else(|| error!("{len} bytes do not hold that dtype and shape"))?.lent()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_AllocateHostTensor(
    _context: &Context,
    dtype: c_int,
    dims: In<i64>,
    rank: c_int,
    status: &mut Status,
) -> Option<Box<CTensor>> {
    status.report(|| CTensor::zeros(dtype, dims.of(rank)).map(Box::new))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteTensorHandle(_handle: Option<Counted<Handle>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDataType(handle: &Handle) -> c_int {
    handle.dtype().code()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleNumDims(handle: Option<&Handle>, status: &mut Status) -> c_int {
    ask(handle, status, |handle| Ok(handle.shape()?.len() as c_int)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleNumElements(handle: Option<&Handle>, status: &mut Status) -> i64 {
    ask(handle, status, |handle| Ok(handle.shape()?.iter().product())).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDim(handle: Option<&Handle>, axis: c_int, status: &mut Status) -> i64 {
    let size = |shape: &[i64]| shape.get(axis as usize).copied().ok_or_else(|| error!("{shape:?} has no axis {axis}"));
    ask(handle, status, |handle| size(&handle.shape()?)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceName(handle: Option<&Handle>, status: &mut Status) -> *const c_char {
    ask(handle, status, |handle| Ok(handle.device().as_ptr())).unwrap_or_default()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleBackingDeviceName(handle: Option<&Handle>, status: &mut Status) -> *const c_char {
    TFE_TensorHandleDeviceName(handle, status)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceType(handle: Option<&Handle>, status: &mut Status) -> *const c_char {
    let kind = |handle: &Handle| {
        if let Handle::Custom(tensor) = handle { tensor.device.kind.as_ptr() } else { c"CPU".as_ptr() }
    };
    ask(handle, status, |handle| Ok(kind(handle))).unwrap_or_default()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceID(handle: Option<&Handle>, status: &mut Status) -> c_int {
    ask(handle, status, |handle| Ok(if let Handle::Custom(tensor) = handle { tensor.device.id } else { 0 }))
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleGetStatus(handle: Option<&Handle>, status: &mut Status) {
    ask(handle, status, |_| Ok(()));
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDevicePointer(handle: Option<&Handle>, status: &mut Status) -> *const c_void {
    let pointer = |handle: &Handle| match handle {
        Handle::Local(tensor) if tensor.dtype().is_plain() => Ok(tensor.bytes().as_ptr().cast()),
        Handle::Local(tensor) => bail!("a tensor of {} is not plain bytes", tensor.dtype()),
        Handle::Custom(tensor) => Ok(tensor.data.0.cast_const()),
        Handle::Traced(_) => bail!("{TRACED}"),
    };
    ask(handle, status, pointer).unwrap_or_default()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceMemorySize(handle: Option<&Handle>, status: &mut Status) -> usize {
    let size = |handle: &Handle| match handle {
        Handle::Local(tensor) => Ok(tensor.bytes().len()),
        Handle::Custom(_) => bail!("only a custom device knows the size of its tensors"),
        Handle::Traced(_) => bail!("{TRACED}"),
    };
    ask(handle, status, size).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleCopySharingTensor(
    handle: Option<&Handle>,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    ask(handle, status, |handle| Ok(Counted::share(handle)))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleResolve(handle: Option<&Handle>, status: &mut Status) -> Option<Box<CTensor>> {
    ask(handle, status, |handle| Ok(Box::new(CTensor::sharing(handle.on_cpu()?))))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleCopyToDevice(
    handle: Option<&Handle>,
    context: &Context,
    device: Text,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    ask(handle, status, |handle| match (handle, context.device(&device.get())?) {
        (Handle::Custom(tensor), _) => tensor.device.copy_out(handle, &c_string(&device.get())),
        (Handle::Local(_), Some(target)) => target.copy_in(handle),
        (Handle::Local(tensor), None) => Ok(Handle::local(tensor.clone())),
        (Handle::Traced(_), _) => bail!("{TRACED}"),
    })
}

/// `TFE_TensorDebugInfo`. Nothing is padded here, so this is just the shape.
pub struct DebugInfo(Vec<i64>);

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleTensorDebugInfo(
    handle: Option<&Handle>,
    status: &mut Status,
) -> Option<Box<DebugInfo>> {
    ask(handle, status, |handle| Ok(Box::new(DebugInfo(handle.shape()?.into_vec()))))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteTensorDebugInfo(_info: Option<Box<DebugInfo>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorDebugInfoOnDeviceNumDims(info: &DebugInfo) -> c_int {
    info.0.len() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorDebugInfoOnDeviceDim(info: &DebugInfo, axis: c_int) -> i64 {
    info.0.get(axis as usize).copied().unwrap_or(-1)
}
