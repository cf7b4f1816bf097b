//! What an edge carries while a graph is traced.

use thalweg_ir::Value;
use thalweg_tensor::{Error, Result};

use super::dag::Dag;
use super::list::{Items, List};
use super::refusal;

pub(super) type CellId = usize;

#[derive(Clone, PartialEq)]
pub(super) enum Sym {
    Tensor(Value),
    /// Of a variable, a TensorArray or a stack.
    Handle(CellId),
    /// A variable, which the first op that computes will read.
    Ref(CellId),
    List(List),
    /// Whether it has its values, and those.
    Optional(Value, Vec<Sym>),
    /// No run reads it, as it follows a failure or only fills a place.
    Unneeded,
    /// It cannot be exported, which is no matter unless something needs it.
    Refused(Error),
}

impl Sym {
    pub(super) fn tensor(&self) -> Result<Value> {
        match self {
            Sym::Tensor(value) => Ok(*value),
            other => Err(other.unfit("a tensor")),
        }
    }

    pub(super) fn cell(&self) -> Result<CellId> {
        match self {
            Sym::Handle(cell) | Sym::Ref(cell) => Ok(*cell),
            other => Err(other.unfit("a variable or an array that the graph declares")),
        }
    }

    pub(super) fn list(&self) -> Result<&List> {
        match self {
            Sym::List(list) => Ok(list),
            other => Err(other.unfit("one TensorList")),
        }
    }

    fn unfit(&self, wanted: &str) -> Error {
        match self {
            Sym::Refused(error) => error.clone(),
            _ => refusal(format_args!("it has {} where only {wanted} will do", self.kind())),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Sym::Tensor(_) => "a tensor",
            Sym::Handle(_) | Sym::Ref(_) => "a handle",
            Sym::List(_) => "a list",
            Sym::Optional(..) => "an optional",
            Sym::Unneeded | Sym::Refused(_) => "no value",
        }
    }

    /// The tensors that it is made of.
    pub(super) fn leaves_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Sym::Tensor(value) => vec![value],
            Sym::List(List { items: Items::Dense { buffer, len }, .. }) => vec![buffer, len],
            Sym::List(List { items: Items::Apart(items), .. }) => items.iter_mut().flatten().collect(),
            Sym::Optional(is_set, values) => values.iter_mut().flat_map(Sym::leaves_mut).chain([is_set]).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn leaves(&self) -> Vec<Value> {
        self.clone().leaves_mut().into_iter().map(|leaf| *leaf).collect()
    }
}

impl Dag {
    /// Makes alternatives differ in nothing but their leaves, whose types then agree. Each lies in the scope beside it.
    pub(super) fn align(&mut self, syms: &mut [Sym], scopes: &[usize]) -> Result<()> {
        if let Some(refused) = syms.iter().find(|sym| matches!(sym, Sym::Refused(_))).cloned() {
            syms.fill(refused);
        }
        let present: Vec<_> = (0..syms.len()).filter(|&at| syms[at] != Sym::Unneeded).collect();
        let Some(&first) = present.first() else { return Ok(()) };
        let (mut parts, scopes): (Vec<_>, Vec<_>) = present.iter().map(|&at| (syms[at].clone(), scopes[at])).unzip();
        if parts.iter().any(|part| *part != parts[0]) {
            self.align_present(&mut parts, &scopes)?;
        }
        present.iter().zip(parts).for_each(|(&at, part)| syms[at] = part);
        if present.len() < syms.len() {
            let mut blank = syms[first].clone();
            for leaf in blank.leaves_mut() {
                if !self[*leaf].is_constant {
                    *leaf = self.zeros(self.dtype(*leaf), &self.shape(*leaf))?;
                }
            }
            syms.iter_mut().filter(|sym| **sym == Sym::Unneeded).for_each(|sym| *sym = blank.clone());
        }
        Ok(())
    }

    fn align_present(&mut self, syms: &mut [Sym], scopes: &[usize]) -> Result<()> {
        if let Some(odd) = syms.iter().find(|sym| sym.kind() != syms[0].kind()) {
            return Err(refusal(format_args!("the data decides between {} and {}", syms[0].kind(), odd.kind())));
        }
        match syms[0] {
            Sym::Tensor(first) => syms.iter().try_for_each(|sym| {
                let [a, b] = [first, sym.tensor()?].map(|value| &self[value].inst.ty);
                match a.dtype.is_plain() {
                    _ if a != b => {
                        Err(refusal(format_args!("a value is {a} or {b} as the run goes, but needs one shape")))
                    }
                    true => Ok(()),
                    false => Err(refusal(format_args!("the data decides between tensors of {}", a.dtype))),
                }
            }),
            Sym::List(_) => {
                let mut lists = syms.iter().map(|sym| sym.list().cloned()).collect::<Result<Vec<_>>>()?;
                self.align_lists(&mut lists, scopes)?;
                syms.iter_mut().zip(lists).for_each(|(sym, list)| *sym = Sym::List(list));
                Ok(())
            }
            Sym::Optional(..) => {
                let mut contents: Vec<_> = syms
                    .iter_mut()
                    .filter_map(|sym| if let Sym::Optional(_, all) = sym { Some(all) } else { None })
                    .collect();
                let count = contents.iter().map(|values| values.len()).max().unwrap_or(0);
                contents.iter_mut().for_each(|values| values.resize(count, Sym::Unneeded));
                (0..count).try_for_each(|at| {
                    let mut column: Vec<_> = contents.iter().map(|values| values[at].clone()).collect();
                    self.align(&mut column, scopes)?;
                    contents.iter_mut().zip(column).for_each(|(values, sym)| values[at] = sym);
                    Ok(())
                })
            }
            _ => Err(refusal("the data decides which variable or array is meant")),
        }
    }
}
