//! If, Case, While and For, whose branches and bodies are ordinary programs.

use std::sync::{Arc, OnceLock};

use thalweg_graph::{FunctionRef, Library, Operation, flatten_function};
use thalweg_ops::is_true;
use thalweg_tensor::{DType, Result, Tensor, bail, require};

use crate::executor::Context;
use crate::hoist::Hoisted;
use crate::program::{Program, Volatility};
use crate::scan::Scan;
use crate::trips::Trips;

/// Each level takes a few frames of the machine's stack.
const MAX_DEPTH: usize = 200;

#[allow(clippy::large_enum_variant, reason = "a kernel keeps it in a box")]
pub(crate) enum Functional {
    If {
        then: Callee,
        otherwise: Callee,
    },
    Case(Vec<Callee>),
    While(While),
    For(Callee),
    /// The gradient of a function, or a function that a server would call on several requests at once.
    Call(Callee),
}

pub(crate) struct While {
    condition: Callee,
    body: Callee,
    hoisted: OnceLock<Option<Hoisted>>,
    scan: OnceLock<Option<Scan>>,
    trips: OnceLock<Option<Trips>>,
}

/// A function that becomes a program when it is first called, so that an untaken branch is never even looked at.
pub(crate) struct Callee {
    function: FunctionRef,
    library: Arc<Library>,
    args: Vec<Volatility>,
    is_loop_body: bool,
    /// The dtypes that the caller's consumers were checked against, unless the result is only tested.
    results: Option<Vec<DType>>,
    program: OnceLock<Result<Program>>,
}

impl Functional {
    pub(crate) fn new(
        operation: &Operation,
        library: &Arc<Library>,
        inputs: Vec<Volatility>,
    ) -> Result<Option<Functional>> {
        let results = operation.output_dtypes()?.to_vec();
        let callee = |function: &FunctionRef, args: &[Volatility]| Callee {
            function: function.clone(),
            library: library.clone(),
            args: args.into(),
            is_loop_body: false,
            results: Some(results.clone()),
            program: OnceLock::new(),
        };
        let branch = |function: &FunctionRef| callee(function, &inputs[1..]);
        Ok(Some(match operation.op() {
            "If" | "StatelessIf" => Functional::If {
                then: branch(operation.attr("then_branch")?),
                otherwise: branch(operation.attr("else_branch")?),
            },
            "Case" | "StatelessCase" => {
                Functional::Case(operation.attr::<Vec<_>>("branches")?.into_iter().map(branch).collect())
            }
            "While" | "StatelessWhile" => Functional::While(While {
                condition: Callee {
                    results: None,
                    ..callee(operation.attr("cond")?, &vec![Volatility::Varying; inputs.len()])
                },
                body: Callee { is_loop_body: true, ..callee(operation.attr("body")?, &inputs) },
                hoisted: OnceLock::new(),
                scan: OnceLock::new(),
                trips: OnceLock::new(),
            }),
            "For" => Functional::For(callee(operation.attr("body")?, &vec![Volatility::Varying; 1 + results.len()])),
            "BatchFunction" => Functional::Call(callee(operation.attr("f")?, &inputs)),
            "SymbolicGradient" => {
                let (library, function) = thalweg_grad::symbolic_gradient(library, operation)?;
                Functional::Call(Callee { library, ..callee(&function, &inputs) })
            }
            _ => return Ok(None),
        }))
    }

    pub(crate) fn run(&self, context: Context<'_>, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        require!(context.depth < MAX_DEPTH, ResourceExhausted, "functions call each other more than {MAX_DEPTH} deep");
        let context = Context { depth: context.depth + 1, ..context };
        match self {
            Functional::If { then, otherwise } => {
                let branch = if is_true(&inputs.remove(0))? { then } else { otherwise };
                branch.call(context, inputs.into_iter())
            }
            Functional::Case(branches) => {
                let index = inputs.remove(0);
                require!(
                    index.rank() == 0 && !branches.is_empty(),
                    "a Case needs a scalar index and at least one branch"
                );
                // The last branch is the default.
                branches[(index.int()? as usize).min(branches.len() - 1)].call(context, inputs.into_iter())
            }
            Functional::While(repetition) => repetition.run(context, inputs),
            Functional::For(body) => body.count_through(context, inputs),
            Functional::Call(function) => function.call(context, inputs.into_iter()),
        }
    }
}

impl While {
    fn run(&self, context: Context<'_>, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let While { condition, body, trips, .. } = self;
        let mut shortcut = None;
        loop {
            let verdict = condition.call(context, inputs.iter().cloned())?;
            require!(verdict.len() == 1, "the condition must have one result, not {}", verdict.len());
            if !is_true(&verdict[0])? {
                return Ok(inputs);
            }
            let trips = trips.get_or_init(|| Trips::new(&body.library, &condition.function, &body.function));
            let mut certain = trips.as_ref().filter(|_| context.compiles).and_then(|it| it.left(&inputs)).unwrap_or(1);
            if let Some((scan, further)) = shortcut.get_or_insert_with(|| self.shortcut(context, &inputs)) {
                certain -= scan.run(context, &mut inputs, further, certain)?;
                inputs = body.checked(inputs)?;
            }
            for _ in 0..certain {
                inputs = body.call(context, inputs.into_iter())?;
            }
        }
    }

    /// A quicker form of the body for these inputs, with its further arguments.
    fn shortcut(&self, context: Context<'_>, inputs: &[Tensor]) -> Option<(&Scan, Vec<Tensor>)> {
        let Callee { library, function, args, .. } = context.compiles.then_some(&self.body)?;
        let hoisted = self.hoisted.get_or_init(|| Hoisted::new(library, function, args).ok()?).as_ref();
        hoisted.and_then(|hoisted| Some((&hoisted.body, hoisted.prepare(context, inputs)?))).or_else(|| {
            let find = || {
                let body = flatten_function(library, function).ok().filter(|body| body.fetches.len() == args.len())?;
                let args = Volatility::in_loop(&body, args);
                Scan::new(body, library, &args)
            };
            Some((self.scan.get_or_init(find).as_ref()?, Vec::new()))
        })
    }
}

impl Callee {
    /// As the body of a For, whose first three inputs are its start, its limit and its step.
    fn count_through(&self, context: Context<'_>, mut inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let bounds: Vec<_> = inputs.drain(..3).collect();
        let [start, limit, delta] = [0, 1, 2].map(|at| bounds[at].dims::<0>().and_then(|_| bounds[at].int()));
        let (mut index, limit, delta) = (start?, limit?, delta?);
        let ends = index == limit || (limit - index).signum() == delta.signum();
        require!(ends, "steps of {delta} never lead from {index} to {limit}");
        while (limit - index) * delta.signum() > 0 {
            inputs.insert(0, Tensor::scalar(index as i32));
            inputs = self.call(context, inputs.into_iter())?;
            index += delta;
        }
        Ok(inputs)
    }

    fn call(&self, context: Context<'_>, args: impl ExactSizeIterator<Item = Tensor>) -> Result<Vec<Tensor>> {
        let program = self
            .program
            .get_or_init(|| Program::for_function(&self.library, &self.function, &self.args, self.is_loop_body));
        self.checked(program.as_ref().map_err(Clone::clone)?.run(context, args)?)
    }

    fn checked(&self, results: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let dtypes = results.iter().map(Tensor::dtype);
        if let Some(expected) = self.results.as_ref().filter(|expected| !dtypes.clone().eq(expected.iter().copied())) {
            bail!("{:?} returns {:?}, not {expected:?}", self.function.name, dtypes.collect::<Vec<_>>());
        }
        Ok(results)
    }
}
