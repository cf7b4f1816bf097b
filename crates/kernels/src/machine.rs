use std::marker::PhantomData;
use std::ops::Range;

use crate::Isa;
use crate::threads::Pool;

/// Roughly how many simple element operations repay the hand-over of a task to another thread.
const TASK_COST: usize = 16 << 10;

/// The instruction set and the threads that kernels run on.
pub struct Machine {
    isa: Isa,
    pool: Pool,
}

impl Machine {
    /// With the best instruction set of this CPU. The caller is one of the `threads`.
    pub fn new(threads: usize) -> Machine {
        Machine::with_isa(Isa::best(), threads)
    }

    pub fn with_isa(isa: Isa, threads: usize) -> Machine {
        Machine { isa, pool: Pool::new(threads.max(1)) }
    }

    #[inline]
    pub fn isa(&self) -> Isa {
        self.isa
    }

    #[inline]
    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Runs `task(0..count)`, in parallel if their total `cost` is worth it.
    pub(crate) fn for_each(&self, count: usize, cost: usize, task: impl Fn(usize) + Sync) {
        if self.is_worth_sharing(cost) {
            self.in_runs(count, move |tasks| tasks.for_each(&task))
        } else {
            (0..count).for_each(task)
        }
    }

    /// Runs the tasks `0..count` in parallel. Each call of `work` gets consecutive ones, in ascending order.
    pub(crate) fn in_runs(&self, count: usize, work: impl Fn(&mut dyn Iterator<Item = usize>) + Sync) {
        if self.threads() > 1 { self.pool.run(count, &work) } else { work(&mut (0..count)) }
    }

    pub(crate) fn is_worth_sharing(&self, cost: usize) -> bool {
        self.threads() > 1 && cost >= 2 * TASK_COST
    }

    /// Covers `0..count` with ranges, in parallel if that many items of this `cost` are worth it.
    pub(crate) fn split(&self, count: usize, cost: usize, work: impl Fn(Range<usize>) + Sync) {
        let tasks = (count.saturating_mul(cost) / TASK_COST).min(count).min(8 * self.threads());
        match (tasks, count) {
            (_, 0) => {}
            _ if tasks < 2 || self.threads() == 1 => work(0..count),
            _ => self.for_each(tasks, usize::MAX, move |task| work(task * count / tasks..(task + 1) * count / tasks)),
        }
    }

    /// As [`Machine::split`], for items that each fill the next `size` elements of `out`.
    pub(crate) fn fill<T: Send>(
        &self,
        out: &mut [T],
        size: usize,
        cost: usize,
        work: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) {
        let count = out.len().checked_div(size).unwrap_or(0);
        let out = Disjoint::new(out);
        self.split(count, cost, |items| {
            // SAFETY: `split` hands out each item once.
            work(items.clone(), unsafe { out.slice(items.start * size..items.end * size) })
        });
    }
}

/// A slice that several tasks write at once, each in places of its own.
pub struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a ()>,
}

// SAFETY: every access is unsafe, and obliges its caller to keep the tasks apart.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Disjoint { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// For a result that an [`Epilogue`](crate::Epilogue)'s loop also points at.
    ///
    /// # Safety
    /// The elements stay valid for `'a`, and nothing but the kernel and its epilogue touches them.
    pub unsafe fn from_raw(start: *mut T, len: usize) -> Self {
        Disjoint { start, len, borrow: PhantomData }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn at(&self, index: usize) -> *mut T {
        debug_assert!(index <= self.len);
        self.start.wrapping_add(index)
    }

    /// # Safety
    /// Nothing else may touch `range` while the result lives.
    pub(crate) unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's word.
        unsafe { std::slice::from_raw_parts_mut(self.at(range.start), range.len()) }
    }
}
