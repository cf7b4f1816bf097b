//! Running bound steps.
//!
//! Every `unsafe` block here rests on what binding arranged: buffers that are alive in one step do not overlap, but
//! for a result that may overwrite an operand, and a step writes only to the arena and the outputs.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;
use thalweg_ir::{Machine, eval};
use thalweg_kernels::gemm::Packed;
use thalweg_kernels::lanes::Operands;
use thalweg_kernels::{Disjoint, Epilogue, Shelf, bands, strided};
use thalweg_tensor::{Result, Tensor, View};

use crate::bind::{Binding, BoundLoop, BoundProduct, BoundStep, Buffer, Place, RightSource};
use crate::prepare::Weight;
use crate::product::Right;
use crate::{Backend, Plan, Timing};

struct Memory<'a> {
    inputs: &'a [&'a Tensor],
    weights: &'a [Arc<Weight>],
    outputs: SmallVec<[*mut u8; 4]>,
    arena: *mut u8,
}

impl Binding {
    pub(crate) fn execute(
        &self,
        plan: &Plan,
        backend: &Backend,
        inputs: &[&Tensor],
        weights: &[Arc<Weight>],
        observer: Option<&dyn Fn(Timing)>,
    ) -> Result<Vec<Tensor>> {
        let mut outputs = Vec::with_capacity(self.outputs.len());
        for (dtype, shape) in &self.outputs {
            // SAFETY: a step fills each output, and no tensor is returned unless every step has run.
            outputs.push(unsafe { Tensor::unwritten(*dtype, shape) }?);
        }
        let spare = backend.arenas.lock().pop().filter(|arena| arena.bytes() >= self.arena_bytes);
        let arena = spare.map_or_else(|| Shelf::expecting(self.arena_bytes).take(self.arena_bytes), Ok)?;
        let addresses = outputs.iter_mut().map(|output| output.bytes_mut().as_mut_ptr()).collect();
        let memory = Memory { inputs, weights, outputs: addresses, arena: arena.address() };

        for (index, (_, step)) in self.steps.iter().enumerate() {
            thalweg_tensor::allowance::check()?;
            let began = observer.map(|_| Instant::now());
            self.step(plan, &backend.machine, &memory, step)?;
            if let Some((observer, began)) = observer.zip(began) {
                observer(self.timing(plan, index, began.elapsed()));
            }
        }
        backend.arenas.lock().push(arena);
        if self.returns_outputs {
            return Ok(outputs);
        }
        let result = |(place, shape): &(Place, thalweg_tensor::Shape)| match *place {
            Place::Output(index) => outputs[index].reshaped(shape),
            given => memory.given(given).reshaped(shape),
        };
        self.results.iter().map(result).collect()
    }

    fn step(&self, plan: &Plan, machine: &Machine, memory: &Memory<'_>, step: &BoundStep) -> Result<()> {
        match step {
            BoundStep::Single { value, inputs, out, shape } => {
                let views = inputs.iter().map(|(buffer, dtype, shape)| View {
                    dtype: *dtype,
                    shape,
                    bytes: memory.read(*buffer),
                });
                let views: SmallVec<[_; 4]> = views.collect();
                // SAFETY: see the module.
                eval::evaluate_into(machine, &plan.schedule.function[*value], &views, &self.symbols, shape, unsafe {
                    memory.write(*out)
                })?;
            }
            BoundStep::Copy { source, layout, width, out } => {
                // SAFETY: see the module.
                strided::gather(machine, *width, unsafe { memory.write(*out) }, memory.read(*source), layout)
            }
            BoundStep::Loop(body) => body.bound.run(machine, &memory.operands(body)),
            BoundStep::Product(product) => {
                let parts = Parts::new(machine, memory, product)?;
                let (out, left) = (memory.shared(product.out), memory.floats(product.left));
                product.kernel.run(machine, &out, left, parts.right()?, &parts.epilogue())?;
            }
            BoundStep::Chain(products) => {
                let parts: Vec<_> =
                    products.iter().map(|product| Parts::new(machine, memory, product)).collect::<Result<_>>()?;
                let stages =
                    parts.iter().map(|parts| Ok((parts.product.kernel.layer(parts.right()?)?, parts.epilogue())));
                let (out, source) = (memory.shared(products[products.len() - 1].out), memory.floats(products[0].left));
                bands::run(machine, &out, source, &stages.collect::<Result<Vec<_>>>()?);
            }
        }
        Ok(())
    }
}

/// What a product's right operand and its epilogue borrow from.
struct Parts<'a> {
    memory: &'a Memory<'a>,
    product: &'a BoundProduct,
    packed: Option<Packed>,
    residual: Option<Disjoint<'a, f32>>,
    operands: Option<Operands<'a>>,
}

impl<'a> Parts<'a> {
    #[inline(always)]
    fn new(machine: &Machine, memory: &'a Memory<'a>, product: &'a BoundProduct) -> Result<Parts<'a>> {
        let packed = match &product.right {
            RightSource::Computed(buffer, Some(matrices)) => {
                Some(Packed::temporary(machine, memory.floats(*buffer), matrices)?)
            }
            _ => None,
        };
        let residual = product.residual.map(|residual| memory.shared(residual));
        Ok(Parts {
            memory,
            product,
            packed,
            residual,
            operands: product.then.as_ref().map(|body| memory.operands(body)),
        })
    }

    #[inline(always)]
    fn right(&self) -> Result<Right<'_>> {
        Ok(match (&self.packed, &self.product.right) {
            (Some(packed), _) => Right::Packed(packed),
            (None, RightSource::Computed(buffer, _)) => Right::Plain(self.memory.floats(*buffer)),
            (None, RightSource::Prepacked(index)) => match &*self.memory.weights[*index] {
                Weight::Plain(tensor) => Right::Plain(tensor.values()?),
                Weight::Packed(packed) => Right::Packed(packed),
                Weight::Winograd(filter) => Right::Winograd(filter),
                Weight::Tall(filter) => Right::Tall(filter),
            },
        })
    }

    #[inline(always)]
    fn epilogue(&self) -> Epilogue<'_> {
        Epilogue {
            bias: self.product.bias.map(|bias| self.memory.floats(bias)),
            residual: self.residual.as_ref(),
            clamp: self.product.clamp,
            then: self.product.then.as_ref().map(|body| &body.bound).zip(self.operands.as_ref()),
        }
    }
}

impl Memory<'_> {
    fn given(&self, place: Place) -> &Tensor {
        match place {
            Place::Input(index) => self.inputs[index],
            Place::Weight(index) => match &*self.weights[index] {
                Weight::Plain(tensor) => tensor,
                _ => unreachable!("only a product reads a packed weight"),
            },
            _ => unreachable!("steps compute the rest"),
        }
    }

    fn address(&self, buffer: Buffer) -> *mut u8 {
        match buffer.place {
            Place::Arena(offset) => self.arena.wrapping_add(offset),
            Place::Output(index) => self.outputs[index],
            Place::Band => std::ptr::null_mut(),
            given => self.given(given).bytes()[..buffer.bytes].as_ptr().cast_mut(),
        }
    }

    fn read(&self, buffer: Buffer) -> &[u8] {
        // SAFETY: see the module.
        unsafe { std::slice::from_raw_parts(self.address(buffer), buffer.bytes) }
    }

    /// # Safety
    /// The buffer is the output of the step under way.
    #[allow(clippy::mut_from_ref)]
    unsafe fn write(&self, buffer: Buffer) -> &mut [u8] {
        // SAFETY: see the module.
        unsafe { std::slice::from_raw_parts_mut(self.address(buffer), buffer.bytes) }
    }

    fn floats(&self, buffer: Buffer) -> &[f32] {
        bytemuck::cast_slice(self.read(buffer))
    }

    /// For a product's result or its residual, which may be the same memory.
    fn shared(&self, buffer: Buffer) -> Disjoint<'_, f32> {
        // SAFETY: see the module.
        unsafe { Disjoint::from_raw(self.address(buffer).cast(), buffer.bytes / size_of::<f32>()) }
    }

    fn operands(&self, body: &BoundLoop) -> Operands<'_> {
        let inputs = body.inputs.iter().map(|&buffer| (self.address(buffer).cast_const(), buffer.bytes));
        // SAFETY: see the module.
        unsafe { Operands::from_raw(inputs, body.outputs.iter().map(|&buffer| (self.address(buffer), buffer.bytes))) }
    }
}
