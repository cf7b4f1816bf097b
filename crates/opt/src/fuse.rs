//! Grouping instructions into steps, in one sweep from the results back.
//!
//! A step's depth is how many steps must follow it. An instruction joins its deepest users' loops if it can join them
//! all, merging them, and otherwise starts a step that is one deeper. Every edge between steps then leads to a smaller
//! depth, so merging steps of one depth can make no cycle, and sorting by depth is a schedule.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use thalweg_ir::{Function, Prim, Size, Value};

use crate::access::{Access, Reader};
use crate::epilogue::{Product, products};
use crate::{Loop, Operand, Passes, Schedule, Step};

/// Keeps a loop's registers in cache.
const MAX_MEMBERS: usize = 128;
/// A tile holds at least one row, so longer rows are better reduced by a step of their own.
const MAX_ROW_LEN: i64 = 4096;

/// What a loop runs over. One without folds or spreads has rows of one element.
#[derive(Clone, PartialEq)]
struct Extent {
    rows: Size,
    row_len: Size,
}

impl Extent {
    fn merge(&self, other: &Extent) -> Option<Extent> {
        let fits = |flat: &Extent, rows: &Extent| {
            flat.row_len == Size::ONE && (flat.rows == rows.rows || flat.rows == &rows.rows * &rows.row_len)
        };
        if self == other || fits(other, self) { Some(self.clone()) } else { fits(self, other).then(|| other.clone()) }
    }
}

struct Group {
    /// Itself, unless it has been merged into another.
    leader: usize,
    depth: usize,
    /// `None` if it is not a loop.
    extent: Option<Extent>,
    members: Vec<Value>,
}

/// A read of a value by a group, and what that group would have to run over to compute the value itself.
type Use = (usize, Option<Extent>);

/// Why a value's step does not go on into its readers'.
type Decline = &'static str;

const NOT_IN_ORDER: Decline = "its reader slices, transposes or repeats it, so needs it in memory";

struct Fuser<'a> {
    function: &'a Function,
    prepared: &'a [bool],
    products: FxHashMap<Value, Product>,
    fuses: bool,
    groups: Vec<Group>,
    uses: FxHashMap<Value, Vec<Use>>,
    operands: FxHashMap<Value, Vec<Access>>,
    declined: FxHashMap<Value, Decline>,
}

pub(crate) fn schedule(function: Function, prepared: Vec<bool>, passes: Passes) -> Schedule {
    let results: Vec<_> =
        function.results.iter().map(|&result| Access::new(&function, &prepared, result, Reader::Dense)).collect();
    // Group 0 stands for whoever takes the results.
    let caller = Group { leader: 0, depth: 0, extent: None, members: Vec::new() };
    let mut fuser = Fuser {
        function: &function,
        prepared: &prepared,
        products: products(&function, &prepared, passes.epilogues),
        fuses: passes.fuse,
        groups: vec![caller],
        uses: results.iter().map(|result| (result.owner, vec![(0, None)])).collect(),
        operands: FxHashMap::default(),
        declined: FxHashMap::default(),
    };
    for value in function.values().rev() {
        let is_needed = fuser.uses.contains_key(&value) || function[value].prim.may_fail();
        if is_needed && !prepared[value.index()] && !matches!(function[value].prim, Prim::Param { .. }) {
            fuser.place(value);
        }
    }
    let steps = fuser.steps(passes.epilogues);
    let declined = fuser.declined;
    Schedule { function, prepared, steps, results, declined }
}

impl Fuser<'_> {
    fn leader(&self, mut group: usize) -> usize {
        while self.groups[group].leader != group {
            group = self.groups[group].leader;
        }
        group
    }

    fn place(&mut self, value: Value) {
        let (inst, extent) = (&self.function[value], self.own_extent(value));
        let uses = self.uses.get(&value).map_or(&[][..], Vec::as_slice);
        let depth = uses.iter().map(|(group, _)| self.groups[*group].depth).max().unwrap_or(0);
        let deepest: Vec<_> = uses.iter().filter(|(group, _)| self.groups[*group].depth == depth).cloned().collect();
        // Nothing declines what only the caller reads, or what no loop can compute.
        let joined = extent.as_ref().filter(|_| depth > 0).map(|extent| self.join(extent, &deepest));
        self.declined.extend(joined.and_then(Result::err).map(|reason| (value, reason)));
        let group = joined.and_then(Result::ok).unwrap_or_else(|| {
            self.groups.push(Group {
                leader: self.groups.len(),
                depth: depth + 1,
                extent: extent.clone(),
                members: Vec::new(),
            });
            self.groups.len() - 1
        });
        self.groups[group].members.push(value);

        let read = |value: Value, reader: Reader| Access::new(self.function, self.prepared, value, reader);
        let operands: Vec<_> = match (self.products.get(&value), &inst.prim) {
            (Some(product), _) => product.inputs().cloned().collect(),
            (_, Prim::Transpose(_) | Prim::Slice { .. } | Prim::Broadcast) => vec![read(value, Reader::Any)],
            _ => inst
                .args
                .iter()
                .map(|&arg| read(arg, if extent.is_some() { Reader::Loop } else { Reader::Dense }))
                .collect(),
        };
        for access in &operands {
            let joint = extent.as_ref().filter(|_| self.fuses).and_then(|_| self.joint_extent(access, value));
            self.uses.entry(access.owner).or_default().push((group, joint));
        }
        self.operands.insert(value, operands);
    }

    /// Merges the users' loops into one that also runs over `extent`.
    fn join(&mut self, extent: &Extent, uses: &[Use]) -> Result<usize, Decline> {
        let mut leaders: Vec<_> = uses.iter().map(|(group, _)| self.leader(*group)).collect();
        leaders.sort_unstable();
        leaders.dedup();
        let loops: Option<Vec<_>> = leaders.iter().map(|&leader| self.groups[leader].extent.as_ref()).collect();
        let joints: Option<Vec<_>> = uses.iter().map(|(_, joint)| joint.as_ref()).collect();
        let (loops, joints) = (loops.ok_or("its reader is not a loop")?, joints.ok_or(NOT_IN_ORDER)?);
        let merged = joints.into_iter().chain(loops).try_fold(extent.clone(), |merged, extent| merged.merge(extent));
        let merged = merged.ok_or("its readers run over other rows or elements")?;
        let size: usize = leaders.iter().map(|&leader| self.groups[leader].members.len()).sum();
        let (&first, rest) = leaders.split_first().filter(|_| size < MAX_MEMBERS).ok_or("its reader's loop is full")?;
        for &other in rest {
            self.groups[other].leader = first;
            let members = std::mem::take(&mut self.groups[other].members);
            self.groups[first].members.extend(members);
        }
        self.groups[first].extent = Some(merged);
        Ok(first)
    }

    /// What a loop runs over to compute this value, if a loop can.
    fn own_extent(&self, value: Value) -> Option<Extent> {
        let inst = &self.function[value];
        match inst.prim {
            _ if self.products.contains_key(&value) => None,
            Prim::Reduce { axis, .. } if inst.ty.dims[axis..].iter().all(|size| *size == Size::ONE) => self
                .rows_of(inst.ty.count(), self.function[inst.args[0]].ty.dims[axis].clone())
                .filter(|extent| extent.row_len != Size::ONE),
            _ => inst.prim.is_elementwise().then(|| Extent { rows: inst.ty.count(), row_len: Size::ONE }),
        }
    }

    fn rows_of(&self, rows: Size, row_len: Size) -> Option<Extent> {
        let is_modest = (1..=MAX_ROW_LEN).contains(&row_len.eval(&self.function.hints)) && rows != Size::ZERO;
        (row_len == Size::ONE || is_modest).then_some(Extent { rows, row_len })
    }

    /// What one loop would run over to compute both `user` and the value behind one of its operands. That takes an
    /// operand that keeps the value's elements in order, and at most repeats each of them.
    fn joint_extent(&self, access: &Access, user: Value) -> Option<Extent> {
        let dims = |value: Value| &self.function[value].ty.dims[..];
        let mut repeats = if self.function[user].prim.is_elementwise() {
            repeats_of(dims(access.value()), dims(user))?
        } else {
            Size::ONE
        };
        for &view in &access.views {
            match self.function[view].prim {
                Prim::Reshape => {}
                Prim::Broadcast => repeats = &repeats * &repeats_of(dims(self.function[view].args[0]), dims(view))?,
                _ => return None,
            }
        }
        self.rows_of(self.function[access.owner].ty.count(), repeats)
    }

    fn steps(&mut self, absorbs_loops: bool) -> Vec<Step> {
        let mut order: Vec<_> = (1..self.groups.len()).filter(|&group| self.groups[group].leader == group).collect();
        order.sort_by_key(|&group| (Reverse(self.groups[group].depth), Reverse(group)));
        // Products that wait for the loop that will follow them.
        let mut waiting = FxHashMap::<usize, Product>::default();
        let mut steps = Vec::new();
        for group in order {
            let value = self.groups[group].members[0];
            if let Some(extent) = self.groups[group].extent.clone() {
                let body = self.body(group, extent);
                steps.push(match waiting.remove(&group) {
                    Some(product) => Step::Product(Box::new(product), Some(body)),
                    None => Step::Loop(body),
                });
            } else if let Some(product) = self.products.remove(&value) {
                match self.sole_loop_after(value).filter(|_| absorbs_loops) {
                    Some(Ok(follower)) if !waiting.contains_key(&follower) => drop(waiting.insert(follower, product)),
                    other => {
                        let reason = other.map(|it| it.err().unwrap_or("its reader's loop follows another product"));
                        self.declined.extend(reason.map(|reason| (value, reason)));
                        steps.push(Step::Product(Box::new(product), None));
                    }
                }
            } else {
                let mut operands = self.operands.remove(&value).unwrap_or_default();
                let copy = operands.pop_if(|access| access.value() == value);
                steps.push(copy.map_or(Step::Single(value, operands), Step::Copy));
            }
        }
        steps
    }

    /// The loop that alone reads a value, each element in its own place. `None` if no loop reads it at all.
    fn sole_loop_after(&self, value: Value) -> Option<Result<usize, Decline>> {
        let (uses, flat) =
            (&self.uses[&value], Some(Extent { rows: self.function[value].ty.count(), row_len: Size::ONE }));
        let follower =
            uses.iter().map(|(group, _)| self.leader(*group)).find(|&it| self.groups[it].extent.is_some())?;
        Some(if uses.iter().any(|(group, _)| self.leader(*group) != follower) {
            Err("several kernels read it")
        } else if uses.iter().any(|(_, joint)| joint.is_none()) {
            Err(NOT_IN_ORDER)
        } else if uses.iter().any(|(_, joint)| *joint != flat) || self.groups[follower].extent != flat {
            Err("its reader needs whole rows, and a product is finished in blocks")
        } else {
            Ok(follower)
        })
    }

    fn body(&mut self, group: usize, Extent { rows, row_len }: Extent) -> Loop {
        let mut values = self.groups[group].members.clone();
        values.sort_unstable();
        let is_stored = |value: &Value| self.uses[value].iter().any(|(user, _)| self.leader(*user) != group);
        let outputs = values.iter().copied().filter(is_stored).collect();
        let operand = |access: Access| {
            if values.binary_search(&access.owner).is_ok() {
                Operand::Member(access.owner)
            } else {
                Operand::Memory(access)
            }
        };
        let members = values
            .iter()
            .map(|value| (*value, self.operands.remove(value).into_iter().flatten().map(operand).collect()));
        Loop { rows, row_len, members: members.collect(), outputs }
    }
}

/// How many times in a row broadcasting repeats each element, if that is all it does.
fn repeats_of(from: &[Size], to: &[Size]) -> Option<Size> {
    let trailing_ones = from.iter().rev().take_while(|size| **size == Size::ONE).count();
    let stretched = if trailing_ones == from.len() { to.len() } else { trailing_ones };
    let (kept, repeated) = to.split_at(to.len() - stretched);
    (Size::product(from) == Size::product(kept)).then(|| Size::product(repeated))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::check_steps;

    #[test]
    fn attention_is_two_products_and_one_loop() {
        check_steps(
            "fn(%q: f32[n, m, 4, 8], %k: f32[n, m, 4, 8], %v: f32[n, m, 4, 8]) {
               %qs: f32[n, 4, m, 8] = transpose %q [0, 2, 1, 3]
               %ks: f32[n, 4, 8, m] = transpose %k [0, 2, 3, 1]
               %vs: f32[n, 4, m, 8] = transpose %v [0, 2, 1, 3]
               %scores: f32[n, 4, m, m] = dot %qs, %ks
               %top: f32[n, 4, m, 1] = reduce.max %scores [3]
               %shifted = sub %scores, %top
               %weights = exp %shifted
               %total: f32[n, 4, m, 1] = reduce.sum %weights [3]
               %shares = div %weights, %total
               %y: f32[n, 4, m, 8] = dot %shares, %vs
               return %y
             }",
            expect![[r#"
                dot f32[n, 4, m, 8] by f32[n, 4, 8, m] -> f32[n, 4, m, m]
                loop over rows of m { reduce.max, sub, exp, reduce.sum, div } -> f32[n, 4, m, m]
                dot f32[n, 4, m, m] by f32[n, 4, m, 8] -> f32[n, 4, m, 8]
            "#]],
        );
    }

    #[test]
    fn a_product_takes_its_bias_residual_and_activation() {
        check_steps(
            "fn(%x: f32[n, 8], stable %w: f32[8, 8], stable %b: f32[8]) {
               %tied: f32[8, 8] = transpose %w [1, 0]
               %product: f32[n, 8] = dot %x, %tied
               %biased = add %product, %b
               %sum = add %x, %biased
               %relu = max %sum, 0
               %gate = sigmoid %relu
               %y = mul %relu, %gate
               return %y
             }",
            expect![[r#"
                dot f32[n, 8] by f32[8, 8], bias, residual, clamp [0.0, inf], loop { sigmoid, mul } -> f32[n, 8]
            "#]],
        );
    }

    #[test]
    fn loops_on_both_sides_of_a_step_stay_apart() {
        check_steps(
            "fn(%x: f32[n, 8], %at: i32[3]) {
               %before = exp %x
               %running: f32[n, 8] = scan.sum %before [0]
               %after = add %before, %running
               %unused: f32[3, 8] = gather %x, %at [0, 0]
               return %after
             }",
            expect![[r#"
                loop { exp } -> f32[n, 8]
                scan.sum -> f32[n, 8]
                loop { add } -> f32[n, 8]
                gather -> f32[3, 8]
            "#]],
        );
    }
}
