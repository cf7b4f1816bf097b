//! Arithmetic on quantized integers. Each method runs a kernel on bytes, and is also spelled out in other primitives:
//! for wider integers, and for a builder that [wants no such kernels](Builder::without_integer_kernels).

use thalweg_kernels::quant::{Arithmetic, Kernel, Layer, Multiplier, Output, Ties};
use thalweg_tensor::{DType, Tensor};

use super::{demand, ty};
use crate::{Binary, Builder, Dim, Prim, Reduction, Val, WindowAxis};

impl<'t> Val<'t> {
    /// Integers of at most 32 bits times one multiplier, or one for each position along the last axis, as `int32`.
    pub fn rescale(self, multipliers: &[Multiplier], ties: Ties) -> Val<'t> {
        let part = |of: fn(&Multiplier) -> i64| {
            let vector = self.builder().constant(Tensor::vector(multipliers.iter().map(of).collect()));
            if multipliers.len() == 1 { vector.reshape(&[]) } else { vector }
        };
        let (left, right) = (part(|it| it.exponent.max(0).into()), part(|it| (-it.exponent).max(0).into()));
        let product = self.cast(DType::I64).binary(Binary::Shl, left) * part(|it| it.mantissa.into());
        let (high, half) = ((product + (1 << 30)).binary(Binary::Shr, 31), part(|it| (1 << (-it.exponent).max(0)) / 2));
        let nudge = if ties == Ties::Up { half } else { half + (high.binary(Binary::Shr, 63) & -right.minimum(1)) };
        (high + nudge).binary(Binary::Shr, right).cast(DType::I32)
    }

    /// Integers that have been rescaled, as the levels of a result.
    pub fn finish(self, output: &Output) -> Val<'t> {
        (self + output.zero).maximum(output.clamp[0]).minimum(output.clamp[1]).cast(output.dtype)
    }

    /// Bytes `[batch, height, width, channels]` with a filter `[filters, height, width, channels / groups]`. Each filter
    /// has a bias of `int32`, and a multiplier if the layer has an output.
    pub fn integer_conv(
        self,
        filter: Val<'t>,
        bias: Val<'t>,
        multipliers: &[Multiplier],
        axes: [WindowAxis<'t>; 2],
        layer: Layer,
    ) -> Val<'t> {
        let (builder, sizes) = (self.builder(), [0, 1, 2, 3].map(|axis| filter.dim(axis).pinned() as usize));
        let ([filters, height, width, depth], groups) = (sizes, layer.groups);
        let fits = groups > 0 && filters % groups == 0 && self.dim(3) == depth * groups && !sizes.contains(&0);
        demand!(
            self,
            fits && axes[0].taps == height && axes[1].taps == width,
            "a filter {sizes:?} does not fit an input {:?}",
            self.shape()
        );
        demand!(
            self,
            bias.dtype() == DType::I32 && bias.count() == filters,
            "the bias must be {filters} numbers of int32"
        );
        demand!(self, layer.output.is_none() || multipliers.len() == filters, "{filters} filters need as many scales");
        demand!(
            self,
            self.is_bytes() && filter.is_bytes(),
            "{} cannot be convolved with {}",
            self.dtype(),
            filter.dtype()
        );
        if !builder.has_integer_kernels() {
            let filter = (filter.widened() - layer.filter_zero).transpose(&[1, 2, 3, 0]);
            let sums = (self.widened() - layer.input_zero).conv(filter, &axes, groups) + bias.flatten();
            return layer.output.map_or(sums, |output| sums.rescale(multipliers, output.ties).finish(&output));
        }
        let multipliers = Tensor::vector(multipliers.iter().flat_map(|it| [it.mantissa, it.exponent]).collect());
        let bytes = if fits { layer.packed_bytes(sizes) } else { 0 };
        let packed = builder.integer(
            Kernel::Pack(layer),
            &[filter, bias, builder.constant(multipliers)],
            DType::U8,
            &[bytes.into()],
        );
        let (images, axes) = self.unpadded(layer.input_zero, axes);
        let ((axes, shape), kernel) = (images.slide(&axes, filters.into()), Kernel::Conv(layer));
        let dtype = layer.output.map_or(DType::I32, |output| output.dtype);
        builder.push(Prim::Integer { kernel: kernel.into(), axes }, &[images, packed], ty(dtype, &shape))
    }

    /// The largest of each window's integers, or their sum as `int32`.
    pub fn integer_pool(self, sums: bool, axes: [WindowAxis<'t>; 2]) -> Val<'t> {
        if !self.has_kernels() {
            return if sums { self.widened().pool(Reduction::Sum, &axes) } else { self.pool(Reduction::Max, &axes) };
        }
        let (images, axes) = self.unpadded(if sums || self.dtype() == DType::U8 { 0 } else { -128 }, axes);
        let (axes, shape) = images.slide(&axes, self.dim(3));
        let (kernel, dtype) = if sums { (Kernel::SumPool, DType::I32) } else { (Kernel::MaxPool, self.dtype()) };
        self.builder().push(Prim::Integer { kernel: kernel.into(), axes }, &[images], ty(dtype, &shape))
    }

    /// The operands broadcast. The terms of a sum of `int16` have 15 bits of headroom.
    pub fn integer_arithmetic(self, other: Val<'t>, arithmetic: Arithmetic) -> Val<'t> {
        let (operands, builder) = ([self, self.peer(other)], self.builder());
        let [(base, table), (other_base, other_table)] = operands.map(Val::as_lookup);
        // Two functions of one tensor, such as those of a swish, make a third.
        if self.has_kernels() && base == other_base && self != other {
            return base.look_up(table.integer_arithmetic(other_table, arithmetic));
        }
        if self.has_kernels()
            && arithmetic.output.dtype.width() == 1
            && let Some(shape) = Val::broadcast_shapes(&[&self.shape(), &other.shape()])
        {
            let operands = operands.map(|operand| operand.broadcast_to(&shape));
            return builder.integer(Kernel::Arithmetic(arithmetic), &operands, arithmetic.output.dtype, &shape);
        }
        let (ties, headroom) = (arithmetic.output.ties, if self.is_bytes() { Arithmetic::HEADROOM } else { 15 });
        let [x, y] = [0, 1].map(|at| operands[at].widened() - arithmetic.zeros[at]);
        let term = |x: Val<'t>, multiplier| (x * (1 << headroom)).rescale(&[multiplier], ties);
        let combined = arithmetic.terms.map_or_else(|| x * y, |[first, second]| term(x, first) + term(y, second));
        combined.rescale(&[arithmetic.multiplier], ties).finish(&arithmetic.output)
    }

    /// The entries of a table that the bits of these integers number. It has one for every pattern of them.
    pub fn look_up(self, table: Val<'t>) -> Val<'t> {
        let (width, (base, inner)) = (self.dtype().width(), self.as_lookup());
        let fits = self.dtype().is_integer() && width <= 2 && table.rank() == 1 && table.count() == 1 << (8 * width);
        demand!(self, fits, "a table of shape {:?} cannot be indexed by {}", table.shape(), self.dtype());
        if !fits || !self.has_kernels() || !table.is_bytes() {
            return table.gather(0, self.widened() & (table.count() - 1));
        }
        let table = if base == self { table } else { inner.look_up(table) };
        self.builder().integer(Kernel::Lookup, &[base, table], table.dtype(), &self.shape())
    }

    /// What this is a function of, and that function's table.
    fn as_lookup(self) -> (Val<'t>, Val<'t>) {
        match self.prim() {
            Prim::Integer { kernel, .. } if *kernel == Kernel::Lookup && self.args()[1].as_constant().is_some() => {
                (self.args()[0], self.args()[1])
            }
            _ => (self, self.builder().constant(Tensor::vector((0..=u8::MAX).collect())).cast(self.dtype())),
        }
    }

    /// Images that were padded with what a window pads with anyway, as they were before that.
    fn unpadded(self, filler: i32, mut axes: [WindowAxis<'t>; 2]) -> (Val<'t>, [WindowAxis<'t>; 2]) {
        let (Prim::Pad { starts, steps }, &[images, used]) = (self.prim(), &self.args()[..]) else {
            return (self, axes);
        };
        let keeps = |axis: usize| images.dim(axis).size() == self.dim(axis).size();
        if !used.as_constant().is_some_and(|used| used.int() == Ok(filler.into()))
            || steps != [1; 4]
            || !keeps(0)
            || !keeps(3)
        {
            return (self, axes);
        }
        axes.iter_mut()
            .zip(&starts[1..])
            .for_each(|(axis, start)| axis.before = axis.before + self.builder().dim(start));
        (images, axes)
    }

    fn is_bytes(self) -> bool {
        matches!(self.dtype(), DType::I8 | DType::U8)
    }

    fn has_kernels(self) -> bool {
        self.is_bytes() && self.builder().has_integer_kernels()
    }
}

impl Builder {
    fn integer<'t>(&'t self, kernel: Kernel, args: &[Val<'t>], dtype: DType, shape: &[Dim<'t>]) -> Val<'t> {
        self.push(Prim::Integer { kernel: kernel.into(), axes: Vec::new() }, args, ty(dtype, shape))
    }
}
