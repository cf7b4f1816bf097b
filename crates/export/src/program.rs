//! A whole model as pure functions of fixed sizes, joined by loops and branches.

use thalweg_ir::{Function, Type};
use thalweg_tensor::{Code, DType, Error, Shape, Tensor};

use crate::Sharding;

/// A tensor that passes between steps. It is set once, and seen by all that follows in its block, nested blocks too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

pub struct Program {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// Its results are the outputs.
    pub body: Block,
    /// By [`Var`]. Every dtype is plain, and every size fixed.
    pub types: Vec<Type>,
    /// The nodes that the `origin` of a step or an instruction counts in.
    pub origins: Vec<Origin>,
    pub replicas: usize,
    /// How many devices share the work of one replica.
    pub partitions: usize,
}

/// An argument or a result.
#[derive(Clone, Debug)]
pub struct Slot {
    pub key: String,
    pub var: Var,
    pub is_variable: bool,
    /// What a lifted variable holds in the model, if anything.
    pub value: Option<Tensor>,
    /// Without one, every device has all of it.
    pub sharding: Option<Sharding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub name: String,
    pub op: String,
}

#[derive(Default)]
pub struct Block {
    pub steps: Vec<Step>,
    /// Any vars in sight, and perhaps one twice.
    pub results: Vec<Var>,
}

pub enum Step {
    Compute(Computation),
    While(While),
    Case(Case),
    /// Ends the run with this status. It stands in a branch for an op that can only fail.
    Fail {
        code: Code,
        origin: u32,
    },
    /// Only in a program that was lowered for several devices.
    Device(DeviceStep),
}

/// Parameter `i` of the function is `args[i]`, and its results are `results`.
///
/// The function is simplified and holds nothing dead. What depends on weights alone has become a `Const`, but for
/// broadcasts and for what would be far larger than its sources. A `Check` has no operand but its condition.
pub struct Computation {
    pub function: Function,
    pub args: Vec<Var>,
    pub results: Vec<Var>,
}

/// `carried = initial; while condition { carried = body }; results = carried`.
pub struct While {
    pub initial: Vec<Var>,
    /// Seen by both blocks.
    pub carried: Vec<Var>,
    /// Its result is a boolean scalar.
    pub condition: Block,
    pub body: Block,
    pub results: Vec<Var>,
    pub origin: u32,
}

pub struct Case {
    /// An `int32` scalar that is in range. Of an If, false is 0 and true is 1.
    pub index: Var,
    pub branches: Vec<Block>,
    pub results: Vec<Var>,
    pub origin: u32,
}

pub struct DeviceStep {
    pub op: DeviceOp,
    pub operand: Option<Var>,
    pub result: Var,
    pub origin: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceOp {
    /// The sum of the operand over the replicas of each group, or with no groups over all.
    AllReduce(Vec<Vec<usize>>),
    /// An `int32` scalar.
    ReplicaId,
    /// The operand, laid out in this way.
    Shard(Sharding),
}

impl Program {
    pub fn dtype(&self, var: Var) -> DType {
        self.types[var.0].dtype
    }

    pub fn shape(&self, var: Var) -> Shape {
        shape_of(&self.types[var.0])
    }

    /// Names the node that a step or an instruction came from as the place of an error.
    pub fn blame(&self, origin: u32, error: Error) -> Error {
        self.origins[origin as usize].blame(error)
    }
}

impl Origin {
    pub fn blame(&self, error: Error) -> Error {
        if self.op.is_empty() { error } else { error.at_node(&self.name, &self.op) }
    }
}

impl Block {
    /// Every step, those of nested blocks too.
    pub fn all_steps(&self) -> Vec<&Step> {
        let (mut steps, mut blocks) = (Vec::new(), vec![self]);
        while let Some(block) = blocks.pop() {
            for step in &block.steps {
                steps.push(step);
                match step {
                    Step::While(repeat) => blocks.extend([&repeat.condition, &repeat.body]),
                    Step::Case(case) => blocks.extend(&case.branches),
                    _ => {}
                }
            }
        }
        steps
    }
}

/// The sizes of a type of a program, all of which are fixed.
pub fn shape_of(ty: &Type) -> Shape {
    ty.dims.iter().map(|size| size.eval(&[]) as usize).collect()
}
