use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use thalweg::{Description, Model, Options};
use thalweg_explain::{Cluster, Kernel, Member, PASS_NAMES, Partition, Plan, Trial};

use crate::subject::{Subject, request_for};
use crate::terminal::{counted, plain, write_list};
use crate::{Failure, json, remark};

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg explain model                            The clusters of the whole graph, and what is left outside
  thalweg explain model --shape image=1,224,224,3  Also the kernels, guards and arena of a run
  thalweg explain model --ir simplify              The IR after a pass")]
pub(crate) struct Explain {
    #[command(flatten)]
    subject: Subject,
    /// Print each plan's IR after this pass
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(PASS_NAMES))]
    ir: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub(crate) fn execute(&self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let (selection, options) = (&self.subject.selection, self.subject.selection.options(options));
        let (partition, trial) = if self.subject.has_inputs() || self.ir.is_some() {
            let model = Model::load_with(&selection.model, &options)?;
            let (request, trial) = self.subject.try_out(&model, self.ir.as_deref(), false)?;
            (Partition::of(&model.session().internals().graph().read(), Some(&request))?, Some(trial))
        } else {
            let model = Description::read(&selection.model, &options)?;
            let is_whole = selection.signature.is_none() && self.subject.wiring.outputs.is_empty();
            let request = (!is_whole).then(|| request_for(&model, &self.subject)).transpose()?;
            (Partition::of(model.internals(), request.as_ref())?, None)
        };
        if let Some(error) = trial.as_ref().and_then(|trial| trial.failure.as_ref()) {
            remark(&format!("plans are missing, as a trial run failed: {}", error.message()));
        }
        match &trial {
            _ if self.json => writeln!(out, "{}", json::text(&as_json(&partition, trial.as_ref())))?,
            Some(trial) if self.ir.is_some() => {
                for (plan, number) in trial.plans.iter().zip(1..) {
                    writeln!(out, "// plan {number}")?;
                    plan.ir.iter().flat_map(|ir| ir.lines()).try_for_each(|line| writeln!(out, "{}", plain(line)))?;
                }
            }
            _ => {
                write_partition(out, &partition)?;
                trial.iter().try_for_each(|trial| write_plans(out, trial))?;
            }
        }
        Ok(())
    }
}

/// The commonest first.
fn tally<'a>(ops: impl Iterator<Item = &'a str>) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<_, usize>::new();
    ops.for_each(|op| *counts.entry(op).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().map(|(op, count)| if count == 1 { plain(op) } else { format!("{} {count}", plain(op)) })
}

fn full_name(member: &Member) -> String {
    member.function.as_ref().map_or_else(|| plain(&member.name), |it| plain(&format!("{} in {it}", member.name)))
}

fn write_partition(out: &mut impl Write, partition: &Partition) -> io::Result<()> {
    let (proper, inside) = (partition.proper_clusters().count(), partition.proper_clusters().map(Cluster::size).sum());
    let alone = counted(partition.clusters.len() - proper, "cluster");
    let (inside, outside) = (counted(inside, "node"), counted(partition.outside.len(), "node"));
    writeln!(out, "{inside} in {}, {alone} of one node, and {outside} outside", counted(proper, "cluster"))?;
    for (cluster, number) in partition.clusters.iter().zip(1..) {
        let (size, last) = (counted(cluster.size(), "node"), full_name(&cluster.nodes[cluster.nodes.len() - 1]));
        let ops = tally(cluster.nodes.iter().chain(&cluster.constants).map(|member| &*member.op));
        write_list(out, &format!("\ncluster {number}: {size}, up to {last}"), ops)?;
    }
    let mut by_reason = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (member, reason) in &partition.outside {
        by_reason.entry(reason).or_default().entry(&member.op).or_default().push(member);
    }
    for (reason, by_op) in by_reason {
        writeln!(out, "\noutside: {}", reason.text()[1])?;
        for (op, members) in by_op {
            write_list(out, &format!("  {} {}:", plain(op), members.len()), members.into_iter().map(full_name))?;
        }
    }
    Ok(())
}

fn write_plans(out: &mut impl Write, trial: &Trial) -> io::Result<()> {
    for (plan, number) in trial.plans.iter().zip(1..) {
        let (nodes, kernels) = (counted(plan.nodes, "node"), counted(plan.kernels.len(), "kernel"));
        writeln!(
            out,
            "\nplan {number}: {nodes} in {kernels}, with an arena of {}",
            HumanBytes(plan.arena_bytes as u64)
        )?;
        write_list(out, "  guards:", plan.guards.iter().map(|guard| plain(guard)))?;
        for kernel in plan.kernels.iter().map(|&number| &trial.kernels[number]) {
            writeln!(out, "  {}", kernel.text.replace("; ", "\n  then, in bands: "))?;
            if let Some((last, ..)) = kernel.nodes.last() {
                let ops = Vec::from_iter(tally(kernel.nodes.iter().map(|(_, op, _)| &**op))).join(", ");
                writeln!(out, "    from {ops}, up to {}", plain(last))?;
            }
            kernel.declined.iter().try_for_each(|reason| writeln!(out, "    fused no further: {reason}"))?;
        }
    }
    Ok(())
}

fn as_json(partition: &Partition, trial: Option<&Trial>) -> Value {
    let cluster = |cluster: &Cluster| {
        let names = |members: &[Member]| Value::from_iter(members.iter().map(|member| &*member.name));
        json!({
            "size": cluster.size(),
            "ops": cluster.op_counts(),
            "function": cluster.nodes[0].function,
            "nodes": names(&cluster.nodes),
            "constants": names(&cluster.constants),
        })
    };
    let outside = partition.outside.iter().map(|(Member { name, op, function, .. }, reason)| {
        json!({ "name": name, "op": op, "function": function, "reason": reason.text()[0] })
    });
    let mut report = json!({
        "clusters": partition.proper_clusters().count(),
        "clustered_nodes": partition.proper_clusters().map(Cluster::size).sum::<usize>(),
        "cluster_list": Value::from_iter(partition.clusters.iter().map(cluster)),
        "outside": Value::from_iter(outside),
    });
    if let Some(Trial { plans, kernels, failure, .. }) = trial {
        let kernel = |kernel: &Kernel| {
            let nodes = Value::from_iter(kernel.node_names());
            json!({ "kernel": kernel.text, "nodes": nodes, "declined": kernel.declined })
        };
        let plan = |Plan { kernels: own, guards, arena_bytes, ir, .. }: &Plan| {
            let kernels = Value::from_iter(own.iter().map(|&number| kernel(&kernels[number])));
            json!({ "kernels": kernels, "guards": guards, "arena_bytes": arena_bytes, "ir": ir })
        };
        report["plans"] = plans.iter().map(plan).collect();
        report["failure"] = failure.as_ref().map(|error| error.message()).into();
    }
    report
}
