//! Where tensors lie: among the arguments, among the weights, or in scratch memory that they share over time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use thalweg_tensor::{Result, Tensor, require};

const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Input(usize),
    Output(usize),
    /// At this offset.
    Weights(usize),
    /// The buffer with this number.
    Scratch(usize),
}

struct Buffer {
    bytes: usize,
    first_use: usize,
    last_use: usize,
    /// How many loops were open when it was made.
    depth: usize,
}

#[derive(Default)]
pub(super) struct Memory {
    pub(super) weights: Vec<u8>,
    stored: FxHashMap<Tensor, Place>,
    buffers: Vec<Buffer>,
    time: usize,
    /// For each open loop, the buffers from just outside it that it uses.
    loops: Vec<Vec<usize>>,
}

impl Memory {
    pub(super) fn store(&mut self, tensor: &Tensor) -> Place {
        *self.stored.entry(tensor.clone()).or_insert_with(|| {
            let offset = self.weights.len().next_multiple_of(ALIGNMENT);
            self.weights.resize(offset, 0);
            self.weights.extend_from_slice(tensor.bytes());
            Place::Weights(offset)
        })
    }

    pub(super) fn allocate(&mut self, bytes: usize) -> Place {
        let (bytes, time) = (bytes.max(1).next_multiple_of(ALIGNMENT), self.time);
        self.buffers.push(Buffer { bytes, first_use: time, last_use: time, depth: self.loops.len() });
        Place::Scratch(self.buffers.len() - 1)
    }

    /// Ends a step that uses these places.
    pub(super) fn step(&mut self, places: impl IntoIterator<Item = Place>) {
        for place in places {
            if let Place::Scratch(number) = place {
                self.buffers[number].last_use = self.time;
                self.loops.get_mut(self.buffers[number].depth).into_iter().for_each(|users| users.push(number));
            }
        }
        self.time += 1;
    }

    pub(super) fn open_loop(&mut self) {
        self.loops.push(Vec::new());
    }

    /// What a loop takes from outside must last through all of its trips, and what it carries outlasts it.
    pub(super) fn close_loop(&mut self, carried: &[Place]) {
        let used = self.loops.pop().unwrap_or_default();
        for place in carried {
            if let Place::Scratch(number) = *place {
                self.buffers[number].depth = self.loops.len();
            }
        }
        self.step(used.into_iter().map(Place::Scratch).chain(carried.iter().copied()));
    }

    /// Whether it is a buffer that each trip of the innermost loop fills anew.
    pub(super) fn is_local(&self, place: Place) -> bool {
        matches!(place, Place::Scratch(number) if self.buffers[number].depth == self.loops.len())
    }

    /// The offset of each buffer, and the size of all. Each takes the lowest gap that fits, which the cache likes.
    pub(super) fn plan(&self) -> Result<(Vec<usize>, usize)> {
        let (mut offsets, mut size) = (Vec::new(), 0);
        let mut live = BTreeMap::<usize, &Buffer>::new();
        for buffer in &self.buffers {
            live.retain(|_, other| other.last_use >= buffer.first_use);
            let mut offset = 0;
            for (&start, other) in &live {
                if start - offset >= buffer.bytes {
                    break;
                }
                offset = start + other.bytes;
            }
            live.insert(offset, buffer);
            size = usize::max(size, offset + buffer.bytes);
            require!(size < 1 << 48, ResourceExhausted, "the model's tensors would not fit any memory");
            offsets.push(offset);
        }
        Ok((offsets, size))
    }
}
