//! Choosing a kernel for a product or a convolution, and the form in which it wants its right operand.

use thalweg_ir::{Function, Prim, Size, eval};
use thalweg_kernels::bands::Layer;
use thalweg_kernels::conv::{Conv, filter_matrices};
use thalweg_kernels::depthwise::{depthwise, is_depthwise};
use thalweg_kernels::gemm::{Gemm, Matrices, Packed};
use thalweg_kernels::strided::Layout;
use thalweg_kernels::window::{Slide, Window};
use thalweg_kernels::winograd::tall;
use thalweg_kernels::{Disjoint, Epilogue, Isa, Machine, bf16, winograd};
use thalweg_opt::Product;
use thalweg_tensor::{Result, bail};

use crate::Backend;
use crate::strides::Strided;

pub(crate) enum Kernel {
    Gemm(Gemm),
    Conv(Conv),
    Depthwise(Window),
    Rounded(bf16::Rounded),
}

#[derive(Clone, Copy)]
pub(crate) enum Right<'a> {
    Plain(&'a [f32]),
    Packed(&'a Packed),
    Winograd(&'a winograd::Filter),
    Tall(&'a tall::Filter),
}

#[derive(Clone, Hash)]
pub(crate) enum Packing {
    Matrices(Matrices),
    /// With the channels and the filters.
    Winograd(winograd::Tile, [usize; 2]),
    /// With the weights in a line of taps for each filter, and the filters.
    Tall([usize; 2]),
    Bf16(Matrices),
}

/// How to pack a right operand that is kept, for the sizes that were traced.
pub(crate) fn packing(backend: &Backend, function: &Function, product: &Product) -> Result<Option<Packing>> {
    let (inst, matrices) = (&function[product.product], matrices(function, product, &[])?);
    if let Some(matrices) = matrices.as_ref().filter(|it| backend.uses_bf16 && it.starts.len() == 1)
        && let Some(channels) = function[product.left.value()].ty.dims.last().and_then(Size::fixed)
        && product.left.views.is_empty()
        && bf16::suits(backend.machine.isa(), channels as usize, matrices.sizes[1])
    {
        return Ok(Some(Packing::Bf16(matrices.clone())));
    }
    if let Prim::Conv { ref axes, groups: 1 } = inst.prim {
        let [input, output] = [&function[product.left.value()].ty, &inst.ty].map(|ty| ty.shape(&function.hints));
        let (input, output) = (input?, output?);
        let (window, filters) = (eval::window(axes, &input, &output, &function.hints), output[output.len() - 1]);
        if backend.passes.winograd && axes.len() <= 2 {
            if let Some(tile) = winograd::Tile::best(backend.machine.isa(), &window, filters) {
                return Ok(Some(Packing::Winograd(tile, [window.channels, filters])));
            }
            if tall::suits(&window, filters) {
                return Ok(Some(Packing::Tall([window.axes[2].taps * window.channels, filters])));
            }
        }
    }
    Ok(matrices.map(Packing::Matrices))
}

/// The matrices to pack the right operand from, unless the kernel reads it as it is.
pub(crate) fn matrices(function: &Function, product: &Product, symbols: &[i64]) -> Result<Option<Matrices>> {
    let right = Strided::new(function, &product.right, symbols)?;
    let (rank, filters) = (right.shape.len(), right.shape[right.shape.len() - 1]);
    Ok(match function[product.product].prim {
        Prim::Conv { groups, .. } if is_depthwise(right.shape[rank - 2] * groups, groups, filters) => None,
        Prim::Conv { groups, .. } => Some(filter_matrices(right.shape[..rank - 1].iter().product(), filters, groups)),
        _ => Some(Matrices {
            starts: right.outer(2).layout(),
            sizes: [right.shape[rank - 2], filters],
            strides: [right.strides[rank - 2], right.strides[rank - 1]],
        }),
    })
}

impl Kernel {
    pub(crate) fn new(
        isa: Isa,
        function: &Function,
        product: &Product,
        packing: Option<&Packing>,
        symbols: &[i64],
    ) -> Result<Kernel> {
        let (inst, left) = (&function[product.product], Strided::new(function, &product.left, symbols)?);
        let shape = inst.ty.shape(symbols)?;
        let (rank, columns) = (shape.len(), shape[shape.len() - 1]);
        let window = match inst.prim {
            Prim::Conv { ref axes, .. } => eval::window(axes, &left.shape, &shape, symbols),
            _ => Window {
                batch: shape[..rank - 1].iter().product(),
                axes: [Slide::UNIT; 3],
                channels: left.shape[left.shape.len() - 1],
            },
        };
        if let Some(Packing::Bf16(_)) = packing {
            return Ok(Kernel::Rounded(bf16::Rounded::new(isa, window, columns)?));
        }
        if let Prim::Conv { groups, .. } = inst.prim {
            return Ok(if is_depthwise(window.channels, groups, columns) {
                Kernel::Depthwise(window)
            } else {
                Kernel::Conv(Conv::new(isa, window, groups, columns)?)
            });
        }
        let (right, sizes) =
            (function[product.right.value()].ty.shape(symbols)?, [left.shape[left.shape.len() - 1], columns]);
        let (right_batch, rows) = (&right[..right.len() - 2], left.outer(1).broadcast(&shape[..rank - 1]));
        Ok(Kernel::Gemm(if right_batch.iter().all(|&size| size == 1) {
            // With one right matrix, the whole batch is one tall left matrix.
            Gemm::new(isa, Layout::dense(1), rows.layout(), Layout::dense(1), sizes)
        } else {
            // Rows that run backwards start from the matrix's last.
            let (m, stride) = (shape[rank - 2], rows.strides[rank - 2]);
            let lead = if rows.shape.contains(&0) { 0 } else { (m - 1) * stride.min(0).unsigned_abs() };
            let matrices = Strided { offset: rows.offset.saturating_sub(lead), ..rows.outer(1) }.layout();
            Gemm::new(
                isa,
                matrices,
                Layout::new(lead, &[m], &[stride]),
                Layout::broadcast(right_batch, &shape[..rank - 2]),
                sizes,
            )
        }))
    }

    pub(crate) fn run(
        &self,
        machine: &Machine,
        out: &Disjoint<'_, f32>,
        left: &[f32],
        right: Right<'_>,
        epilogue: &Epilogue<'_>,
    ) -> Result<()> {
        match (self, right) {
            (Kernel::Gemm(gemm), Right::Packed(right)) => gemm.run(machine, out, left, right, epilogue),
            (Kernel::Conv(conv), Right::Packed(filter)) => conv.run(machine, out, left, filter, epilogue)?,
            (Kernel::Rounded(conv), Right::Packed(filter)) => conv.run(machine, out, left, filter, epilogue)?,
            (Kernel::Conv(conv), Right::Winograd(filter)) => {
                winograd::convolve(machine, out, left, filter, conv.window(), epilogue)
            }
            (Kernel::Conv(conv), Right::Tall(filter)) => tall::convolve(machine, out, left, filter, conv, epilogue),
            (Kernel::Depthwise(window), Right::Plain(filter)) => {
                depthwise(machine, out, left, filter, window, epilogue)
            }
            _ => bail!(Internal, "a kernel's weights are in the wrong form"),
        }
        Ok(())
    }

    pub(crate) fn layer<'a>(&'a self, right: Right<'a>) -> Result<Layer<'a>> {
        match (self, right) {
            (Kernel::Conv(conv), Right::Packed(filter)) => Ok(Layer::Conv(conv, filter)),
            (Kernel::Depthwise(window), Right::Plain(filter)) => Ok(Layer::Depthwise(window, filter)),
            _ => bail!(Internal, "a kernel of a chain cannot run in bands"),
        }
    }
}
