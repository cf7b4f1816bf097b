//! Replicas and shardings. The program is that of one replica, and XLA partitions it.

use rustc_hash::FxHashMap;
use thalweg_formats::message::decode;
use thalweg_formats::proto::OpSharding;
use thalweg_graph::{Graph, Operation};
use thalweg_ir::{Type, Val, Value};
use thalweg_tensor::{Bytes, DType, Result, Tensor, Text, error, require};

use super::dag::Kind;
use super::sym::Sym;
use super::tracer::{Tracer, tensors};
use super::{Rules, Terminal, refusal};
use crate::program::{DeviceOp, Step};
use crate::sharding::{MAX_DEVICES, Sharding, is_permutation};
use crate::{Devices, Program};

pub(super) const RULES: Rules = &[
    (&["TPUReplicateMetadata"], |tracer, operation, _| tracer.read_metadata(operation).map(|()| Vec::new())),
    (&["TPUCompilationResult"], |tracer, _, _| Ok(vec![Sym::Tensor(tracer.dag.constant(Tensor::scalar(Text::new())))])),
    (&["TPUReplicatedInput"], replicated_input),
    (&["TPUReplicatedOutput"], replicated_output),
    (&["XlaReplicaId"], |tracer, _, _| Ok(vec![Sym::Tensor(tracer.replica_id())])),
    (&["CrossReplicaSum"], |tracer, _, inputs| {
        let groups = tracer.elements(&inputs[1], "group_assignment")?;
        let ([count, size], members) =
            (groups.dims()?, Vec::from_iter(groups.ints()?.into_iter().map(|it| it as usize)));
        require!(
            is_permutation(&members, count * size),
            "the groups {} must hold each replica once",
            groups.summary(32)
        );
        if !members.is_empty() {
            tracer.count_replicas(members.len())?;
        }
        let groups = members.chunks(size.max(1)).map(Vec::from).collect();
        Ok(vec![Sym::Tensor(tracer.all_reduce(inputs[0].tensor()?, groups))])
    }),
    (&["XlaSharding"], |tracer, operation, inputs| match operation.optional_attr::<Bytes>("_XlaSharding")? {
        Some(_) => Ok(inputs.into()),
        None => tracer.sharded(operation.optional_attr("sharding")?.unwrap_or_default(), inputs.into()),
    }),
];

/// What the graph and the flags have said of the devices so far.
#[derive(Default)]
pub(super) struct Replication {
    /// `None` for a format that runs on one device, and has no use for annotations.
    pub(super) devices: Option<Devices>,
    /// Each argument that stands for one input of each replica, with those inputs.
    arguments: Vec<(Value, Vec<Value>)>,
    /// For each output of a TPUReplicatedOutput, its operand and its replica.
    results: FxHashMap<Value, (Value, usize)>,
}

impl Replication {
    pub(super) fn new(devices: Option<Devices>) -> Replication {
        Replication { devices, ..Replication::default() }
    }
}

/// Inputs that are fed become one argument, which is each replica's own. Others are picked by the replica's number.
fn replicated_input(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    if inputs.len() > 1 {
        tracer.count_replicas(inputs.len())?;
    }
    if inputs.iter().all(|input| *input == inputs[0]) || operation.attr("is_mirrored_variable")? {
        return Ok(inputs[..1].into());
    }
    let values = tensors(inputs)?;
    let types: Vec<_> = values.iter().map(|&value| tracer.dag[value].inst.ty.clone()).collect();
    require!(types.iter().all(|ty| *ty == types[0]), "the inputs of the replicas differ in shape");
    let key = |&value: &Value| if let Kind::Input(key) = &tracer.dag[value].kind { Some(key.clone()) } else { None };
    if let Some(mut keys) = values.iter().map(key).collect::<Option<Vec<_>>>() {
        let known = tracer.replication.arguments.iter().find(|(_, sources)| *sources == values).map(|(own, _)| *own);
        let own = known.unwrap_or_else(|| tracer.dag.opaque(Kind::Input(keys.swap_remove(0)), &[], types[0].clone()));
        tracer.replication.arguments.extend(known.is_none().then_some((own, values)));
        return Ok(vec![Sym::Tensor(own)]);
    }
    let operands = [vec![tracer.replica_id()], values].concat();
    let picked = tracer.dag.formula_of_all(&operands, |operands| {
        Val::concat(&Vec::from_iter(operands[1..].iter().map(|it| it.expand_dims(0))), 0).gather(0, operands[0])
    });
    Ok(vec![Sym::Tensor(picked?)])
}

/// Each output is one replica's value, sent to all.
fn replicated_output(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let count = operation.output_count()?;
    tracer.count_replicas(count)?;
    if count == 1 {
        return Ok(inputs.into());
    }
    let (own, id) = (inputs[0].tensor()?, tracer.replica_id());
    let of_replica = |replica: usize| {
        let part = tracer.dag.formula([own, id], |[own, id]| id.equal(replica as i32).select(own, 0))?;
        let output = tracer.all_reduce(part, Vec::new());
        tracer.replication.results.insert(output, (own, replica));
        Ok(Sym::Tensor(output))
    };
    (0..count).map(of_replica).collect()
}

fn agree(known: &mut Option<usize>, count: usize, what: &str) -> Result<()> {
    require!((1..=MAX_DEVICES).contains(&count), "there must be from 1 to {MAX_DEVICES} {what}, not {count}");
    let known = *known.get_or_insert(count);
    require!(known == count, "it is made for {count} {what}, and there are {known}");
    Ok(())
}

impl Tracer<'_> {
    /// Nothing need depend on the metadata, so the only one in a graph counts wherever it is.
    pub(super) fn find_metadata(&mut self, graph: &Graph) -> Result<()> {
        let all: Vec<_> = graph.ids().filter(|&id| graph.node(id).op == "TPUReplicateMetadata").collect();
        let (&[only], Some(_)) = (&all[..], &self.replication.devices) else { return Ok(()) };
        let operation = graph.operation(only)?;
        self.read_metadata(&operation).map_err(|error| operation.blame(error))
    }

    fn read_metadata(&mut self, operation: &Operation) -> Result<()> {
        self.count_replicas(operation.attr("num_replicas")?)?;
        match (&mut self.replication.devices, operation.attr("num_cores_per_replica")?) {
            (Some(devices), cores @ 2..) => agree(&mut devices.partitions, cores, "partitions"),
            _ => Ok(()),
        }
    }

    fn count_replicas(&mut self, count: usize) -> Result<()> {
        match &mut self.replication.devices {
            Some(devices) => agree(&mut devices.replicas, count, "replicas"),
            None if count == 1 => Ok(()),
            None => Err(refusal(format_args!("it is made for {count} replicas")).note("try", "convert, to .mlir")),
        }
    }

    fn replica_id(&mut self) -> Value {
        match self.replication.devices {
            Some(_) => self.dag.opaque(Kind::Device(DeviceOp::ReplicaId), &[], Type::fixed(DType::I32, &[])),
            None => self.dag.count(0),
        }
    }

    fn all_reduce(&mut self, value: Value, groups: Vec<Vec<usize>>) -> Value {
        match self.replication.devices {
            Some(_) => {
                self.dag.opaque(Kind::Device(DeviceOp::AllReduce(groups)), &[value], self.dag[value].inst.ty.clone())
            }
            None => value,
        }
    }

    /// A node's outputs, with what its `_XlaSharding` says of them.
    pub(super) fn annotated(&mut self, operation: &Operation, outputs: Vec<Sym>) -> Result<Vec<Sym>> {
        match operation.optional_attr("_XlaSharding")? {
            Some(encoded) => self.sharded(encoded, outputs),
            None => Ok(outputs),
        }
    }

    pub(super) fn sharded(&mut self, encoded: Bytes, mut outputs: Vec<Sym>) -> Result<Vec<Sym>> {
        if self.replication.devices.is_none() {
            return Ok(outputs);
        }
        let whole: OpSharding = decode(encoded).map_err(|error| error.about("the sharding"))?;
        let (parts, count) = (&whole.tuple_shardings, outputs.len());
        require!(parts.is_empty() || parts.len() == count, "there are {} shardings for {count} outputs", parts.len());
        for (at, output) in outputs.iter_mut().enumerate() {
            if let Sym::Tensor(value) = output
                && let ty = self.dag[*value].inst.ty.clone()
                && let Some(sharding) = Sharding::decode(parts.get(at).unwrap_or(&whole), ty.rank())?
                && ty.dtype.is_plain()
            {
                *value = self.dag.opaque(Kind::Device(DeviceOp::Shard(sharding)), &[*value], ty);
            }
        }
        Ok(outputs)
    }

    /// Leaves one argument and one result of those that each replica has its own of, under the first replica's key.
    pub(super) fn merge_replicas(&mut self, inputs: &mut Vec<Terminal>, outputs: &mut Vec<Terminal>) -> Result<()> {
        let Replication { devices: Some(devices), arguments, results } = &self.replication else { return Ok(()) };
        let sources: Vec<_> = outputs.iter().map(|output| results.get(&output.value).copied()).collect();
        let is_whole = |own: Value| (0..devices.replicas.unwrap_or(1)).all(|at| sources.contains(&Some((own, at))));
        for (at, &source) in sources.iter().enumerate().rev() {
            match source.filter(|&(own, _)| is_whole(own)) {
                Some((own, 0)) => outputs[at].value = own,
                Some(_) => drop(outputs.remove(at)),
                None => {}
            }
        }
        let roots = outputs.iter().map(|output| output.value).chain(self.state.values().flat_map(Sym::leaves));
        let needed = self.dag.cone(&Vec::from_iter(roots), |_| true);
        for (own, sources) in arguments {
            let is_alone =
                arguments.iter().filter(|(_, others)| others.iter().any(|it| sources.contains(it))).count() == 1;
            let first = inputs.iter_mut().find(|input| input.value == sources[0]);
            let Some(first) = first.filter(|_| is_alone && sources.iter().all(|it| needed.binary_search(it).is_err()))
            else {
                return Err(self.depends_on_data("an input of one replica is also used apart from the others", sources));
            };
            first.value = *own;
            inputs.retain(|input| !sources.contains(&input.value));
        }
        Ok(())
    }
}

/// Sets the counts, checks each sharding against them, and finds those of the arguments and results.
pub(super) fn settle(program: &mut Program, devices: &Devices) -> Result<()> {
    let annotation = |step: &Step| match step {
        Step::Device(step) => match &step.op {
            DeviceOp::Shard(sharding) => Some((sharding.clone(), step.operand, step.result, step.origin)),
            _ => None,
        },
        _ => None,
    };
    let all: Vec<_> = program.body.all_steps().into_iter().filter_map(annotation).collect();
    let partitions =
        devices.partitions.or(all.iter().map(|(sharding, ..)| sharding.devices_needed()).max()).unwrap_or(1);
    (program.replicas, program.partitions) = (devices.replicas.unwrap_or(1), partitions);
    agree(&mut None, program.replicas, "replicas").and(agree(&mut None, partitions, "partitions"))?;
    for (sharding, .., origin) in &all {
        sharding.check_fit(partitions).map_err(|error| program.blame(*origin, error))?;
    }
    for (sharding, operand, result, _) in program.body.steps.iter().filter_map(annotation) {
        if sharding.is_even(&program.shape(result)) {
            let arguments = program.inputs.iter_mut().filter(|slot| Some(slot.var) == operand);
            let slots = arguments.chain(program.outputs.iter_mut().filter(|slot| slot.var == result));
            slots.for_each(|slot| _ = slot.sharding.get_or_insert(sharding.clone()));
        }
    }
    for (key, axis) in &devices.shards {
        let keys =
            || program.inputs.iter().map(|slot| slot.key.escape_debug().to_string()).collect::<Vec<_>>().join("\n");
        let at = program.inputs.iter().position(|slot| slot.key == *key);
        let at = at.ok_or_else(|| error!(NotFound, "there is no input {key:?} to shard").note("inputs", keys()))?;
        let shape = program.shape(program.inputs[at].var);
        let size =
            shape.get(*axis).ok_or_else(|| error!("the input {key:?} has rank {}, and no axis {axis}", shape.len()))?;
        if devices.partitions.is_none() && partitions == 1 {
            return Err(error!("nothing says how many devices share the input {key:?}").note("try", "--partitions N"));
        }
        require!(
            size % partitions == 0,
            "axis {axis} of {key:?} has the size {size}, which {partitions} partitions do not divide"
        );
        program.inputs[at].sharding = Some(Sharding::along(*axis, shape.len(), partitions));
    }
    Ok(())
}
