//! `thalweg ops`: what this build can run and differentiate.

use std::collections::HashSet;
use std::io::Write;

use clap::Args;
use serde_json::json;
use thalweg_ops::Body;

use crate::{Failure, invalid, json};

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg ops conv  The ops with that in their names")]
pub(crate) struct Ops {
    /// List only the ops whose names contain this, in any letter case
    text: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Row {
    name: &'static str,
    family: &'static str,
    is_compiled: bool,
}

impl Ops {
    pub(crate) fn execute(self, out: &mut impl Write) -> Result<(), Failure> {
        let structural =
            thalweg_runtime::STRUCTURAL_OPS.iter().map(|name| Row { name, family: "structure", is_compiled: false });
        let listed = thalweg_ops::by_family().map(|(family, op)| Row {
            name: op.name,
            family,
            is_compiled: matches!(op.body, Body::Lowered(_)),
        });
        let text = self.text.unwrap_or_default();
        let mut rows: Vec<_> =
            structural.chain(listed).filter(|row| row.name.to_lowercase().contains(&text.to_lowercase())).collect();
        rows.sort_by_key(|row| row.name);
        let Some(width) = rows.iter().map(|row| row.name.len()).max() else {
            return Err(invalid(format!("Thalweg has no op whose name contains {text:?}")).into());
        };
        let differentiable: HashSet<_> = thalweg_grad::differentiable_ops().collect();
        if self.json {
            let object = |Row { name, family, is_compiled }| {
                let gradient = differentiable.contains(name);
                json!({ "name": name, "family": family, "compiled": is_compiled, "gradient": gradient })
            };
            return Ok(writeln!(out, "{}", json::text(&rows.into_iter().map(object).collect()))?);
        }
        for Row { name, family, is_compiled } in rows {
            let (compiled, gradient) = (
                if is_compiled { "compiled" } else { "" },
                if differentiable.contains(name) { "gradient" } else { "" },
            );
            writeln!(out, "{}", format!("{name:width$}  {family:9}  {compiled:8}  {gradient}").trim_end())?;
        }
        Ok(())
    }
}
