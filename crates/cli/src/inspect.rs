use std::cmp::Reverse;
use std::io::{self, Write};

use clap::Args;
use serde_json::{Map, Value, json};
use thalweg::{Description, Node, Options, Signature, TensorSpec};

use crate::terminal::{column_width, counted, plain, write_list};
use crate::{Failure, Selection, json, suggestion};

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg inspect model                                     Its signatures and ops, and a command that runs it
  thalweg inspect model --find op=Conv2D,attr.padding=SAME  The nodes that meet both conditions")]
pub(crate) struct Inspect {
    #[command(flatten)]
    selection: Selection,
    /// List the nodes that meet all of these conditions, such as op=Conv2D, name~REGEX or attr.T!=float32, joined by commas
    #[arg(long, value_name = "CONDITION")]
    find: Vec<String>,
    /// Print one JSON object, or with --find a list of them
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(crate) fn execute(&self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let model = Description::read(&self.selection.model, &self.selection.options(options))?;
        if !self.find.is_empty() {
            return Ok(write_nodes(out, &model.find(&self.find.join(","))?, self.json)?);
        }
        let (shown, suggested) = match self.selection.signature.as_deref() {
            Some(key) => model.signature(Some(key)).map(|chosen| (std::slice::from_ref(chosen), chosen))?,
            None => (model.signatures(), model.signature(None).unwrap_or(&model.signatures()[0])),
        };
        let command = suggestion::run_command(&self.selection, suggested);
        if self.json {
            return Ok(writeln!(out, "{}", json::text(&as_json(&model, shown, &command)))?);
        }
        write_overview(out, &model)?;
        shown.iter().try_for_each(|signature| write_signature(out, &model, signature))?;
        write_ops(out, &model)?;
        Ok(writeln!(out, "\nrun it with:\n  {command}")?)
    }
}

fn write_nodes(out: &mut impl Write, nodes: &[Node], as_json: bool) -> io::Result<()> {
    if as_json {
        let object = |node: &Node| {
            let Node { name, op, function, inputs, attrs, .. } = node;
            json!({ "name": name, "op": op, "function": function, "inputs": inputs, "attrs": attrs })
        };
        return writeln!(out, "{}", json::text(&nodes.iter().map(object).collect()));
    }
    let width = column_width(nodes.iter().map(|node| &*node.op));
    for Node { name, op, function, .. } in nodes {
        let within = function.as_ref().map(|function| format!("  in {}", plain(function))).unwrap_or_default();
        writeln!(out, "{:width$}  {}{within}", plain(op), plain(name))?;
    }
    writeln!(out, "{}", counted(nodes.len(), "node"))
}

fn write_overview(out: &mut impl Write, model: &Description) -> io::Result<()> {
    let kind = model.format();
    writeln!(out, "{kind}: {}, {}", counted(model.node_count(), "node"), counted(model.function_count(), "function"))?;
    for tags in model.tag_sets() {
        let text = if tags.is_empty() { "(none)".into() } else { plain(&tags.join(",")) };
        writeln!(out, "tags: {text}{}", if tags == model.tags() { "" } else { "  (another graph: see --tags)" })?;
    }
    Ok(())
}

fn write_signature(out: &mut impl Write, model: &Description, signature: &Signature) -> io::Result<()> {
    if signature.is_guessed() {
        writeln!(out, "\nno signatures; likely inputs and outputs:")?;
    } else {
        writeln!(out, "\nsignature {}:", plain(signature.key()))?;
    }
    let inputs = signature.inputs().iter().map(|spec| ("input ", spec, spec.is_optional()));
    let rows: Vec<_> = inputs.chain(signature.outputs().iter().map(|spec| ("output", spec, false))).collect();
    let types: Vec<_> = rows.iter().map(|(_, spec, _)| spec.to_string()).collect();
    let key_width = column_width(rows.iter().map(|(_, spec, _)| spec.key()));
    let type_width = column_width(types.iter().map(String::as_str));
    for ((side, spec, is_optional), typed) in rows.iter().zip(&types) {
        let tensor = if signature.is_guessed() { String::new() } else { plain(spec.tensor_name()) };
        let remark = if *is_optional { " (optional)" } else { "" };
        let line = format!("  {side}  {:key_width$}  {typed:type_width$}  {tensor}{remark}", plain(spec.key()));
        writeln!(out, "{}", line.trim_end())?;
    }
    write_list(out, "  needs ops that Thalweg lacks:", model.missing_ops_for(signature).map(plain))
}

fn write_ops(out: &mut impl Write, model: &Description) -> io::Result<()> {
    let mut counts: Vec<_> = model.op_counts().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    write_list(out, "\nops:", counts.iter().map(|(op, count)| format!("{} {count}", plain(op))))?;
    write_list(out, "\nops that Thalweg lacks (each fails only a run that needs it):", model.missing_ops().map(plain))
}

fn as_json(model: &Description, shown: &[Signature], command: &str) -> Value {
    let spec = |spec: &TensorSpec| json!({ "tensor": spec.tensor_name(), "dtype": spec.dtype().name(), "shape": spec.shape() });
    let signature = |signature: &Signature| {
        let inputs = signature.inputs().iter().map(|input| {
            let mut fields = spec(input);
            fields["optional"] = input.is_optional().into();
            (input.key().to_owned(), fields)
        });
        let outputs = signature.outputs().iter().map(|output| (output.key().to_owned(), spec(output)));
        json!({
            "guessed": signature.is_guessed(),
            "inputs": Map::from_iter(inputs),
            "outputs": Map::from_iter(outputs),
            "missing_ops": Vec::from_iter(model.missing_ops_for(signature)),
        })
    };
    json!({
        "format": model.format(),
        "tags": model.tags(),
        "tag_sets": model.tag_sets(),
        "nodes": model.node_count(),
        "functions": model.function_count(),
        "signatures": Map::from_iter(shown.iter().map(|shown| (shown.key().to_owned(), signature(shown)))),
        "ops": Map::from_iter(model.op_counts().map(|(op, count)| (op.to_owned(), count.into()))),
        "missing_ops": Vec::from_iter(model.missing_ops()),
        "command": command,
    })
}
