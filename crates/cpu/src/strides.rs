//! An access, once its sizes are known.

use smallvec::SmallVec;
use thalweg_ir::{Function, Prim};
use thalweg_kernels::strided::{Layout, dense_strides};
use thalweg_opt::Access;
use thalweg_tensor::{Result, Shape};

pub struct Strided {
    pub offset: usize,
    pub shape: Shape,
    pub strides: SmallVec<[isize; 4]>,
}

impl Strided {
    pub fn new(function: &Function, access: &Access, symbols: &[i64]) -> Result<Strided> {
        let shape = function[access.base].ty.shape(symbols)?;
        let mut strided = Strided { offset: 0, strides: dense_strides(&shape), shape };
        for inst in access.views.iter().map(|&view| &function[view]) {
            let shape = inst.ty.shape(symbols)?;
            let Strided { offset, strides, .. } = &strided;
            strided = match &inst.prim {
                Prim::Transpose(order) => {
                    Strided { offset: *offset, strides: order.iter().map(|&axis| strides[axis]).collect(), shape }
                }
                Prim::Slice { starts, steps } => {
                    let skipped = starts
                        .iter()
                        .zip(strides)
                        .map(|(start, stride)| stride.wrapping_mul(start.eval(symbols) as isize));
                    let offset = if shape.contains(&0) { 0 } else { skipped.fold(*offset, usize::wrapping_add_signed) };
                    let step = |axis: usize| if shape[axis] > 1 { strides[axis] * steps[axis] as isize } else { 0 };
                    Strided { offset, strides: (0..shape.len()).map(step).collect(), shape }
                }
                Prim::Reshape => {
                    let mut kept =
                        strided.shape.iter().zip(strides).filter(|(size, _)| **size != 1).map(|(_, &stride)| stride);
                    let strides =
                        shape.iter().map(|&size| if size == 1 { 0 } else { kept.next().unwrap_or(0) }).collect();
                    Strided { offset: *offset, strides, shape }
                }
                _ => strided.broadcast(&shape),
            };
        }
        Ok(strided)
    }

    pub(crate) fn broadcast(&self, shape: &[usize]) -> Strided {
        let mut strides = SmallVec::from_elem(0, shape.len() - self.shape.len());
        strides.extend(self.shape.iter().zip(&self.strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride }));
        Strided { offset: self.offset, shape: shape.into(), strides }
    }

    /// Without its last `count` axes: where each of their blocks starts.
    pub(crate) fn outer(&self, count: usize) -> Strided {
        let rank = self.shape.len() - count;
        Strided { offset: self.offset, shape: self.shape[..rank].into(), strides: self.strides[..rank].into() }
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::new(self.offset, &self.shape, &self.strides)
    }
}
