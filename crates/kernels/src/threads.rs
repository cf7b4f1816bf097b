//! A fork-join pool that costs a fraction of a microsecond.
//!
//! Workers spin for a while after a job, because the next kernel is usually about to start, and then park. Each thread
//! owns a contiguous share of the tasks, so that from one kernel to the next it meets the data in its own cache. It
//! then takes from the ends of the others' shares: a job never waits for a worker that is asleep or descheduled.
//!
//! A cache line can take 200 ns to reach another core, so all that the caller and a worker tell each other lies in one.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{hint, iter, mem};

const SPIN: Duration = Duration::from_micros(200);
/// A worker that has been idle so long offers its core, in case the caller is the one who waits for it.
const PATIENCE: Duration = Duration::from_micros(20);

/// Does some consecutive tasks, in ascending order.
pub(crate) type Work<'a> = dyn Fn(&mut dyn Iterator<Item = usize>) + Sync + 'a;

#[repr(align(128))]
pub(crate) struct Pool {
    shared: Arc<Shared>,
    /// Started by the first job that is worth sharing.
    workers: OnceLock<Vec<JoinHandle<()>>>,
    in_use: AtomicBool,
    /// What the workers' counts of finished tasks add up to between jobs.
    delegated: AtomicUsize,
}

struct Shared {
    /// The caller's is the first.
    shares: Box<[Share]>,
    has_panicked: AtomicBool,
    is_stopping: AtomicBool,
}

#[repr(align(128))]
struct Share {
    /// The first task that no one has claimed, and in the upper half the one after the last.
    unclaimed: AtomicU64,
    work: UnsafeCell<&'static Work<'static>>,
    /// How many tasks this share's thread has ever finished.
    finished: AtomicUsize,
}

// SAFETY: `work` is written only between jobs, and read only by a thread whose claim keeps a job from ending.
unsafe impl Sync for Share {}

impl Pool {
    pub(crate) fn new(threads: usize) -> Pool {
        let share =
            |_| Share { unclaimed: AtomicU64::new(0), work: UnsafeCell::new(&|_| {}), finished: AtomicUsize::new(0) };
        let shares = (0..threads.min(1024)).map(share).collect();
        let shared = Arc::new(Shared { shares, has_panicked: false.into(), is_stopping: false.into() });
        Pool { shared, workers: OnceLock::new(), in_use: false.into(), delegated: 0.into() }
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.shares.len()
    }

    /// Does the tasks `0..count`. While another run has the workers, the caller does them all.
    pub(crate) fn run(&self, count: usize, work: &Work<'_>) {
        if count < 2 || count > u32::MAX as usize || self.in_use.swap(true, Acquire) {
            return work(&mut (0..count));
        }
        let (shared, threads) = (&*self.shared, self.threads());
        for (owner, share) in shared.shares.iter().enumerate().rev() {
            // The caller keeps the first task back for itself.
            let [start, end] = [owner, owner + 1].map(|owner| (owner * count).div_ceil(threads).max(1));
            if start < end {
                // SAFETY: `in_use` makes us the only writer, and the wait below ends every use before we return.
                unsafe { *share.work.get() = mem::transmute::<&Work<'_>, &'static Work<'static>>(work) };
                share.unclaimed.store(packed(start..end), Release);
            }
        }
        self.workers.get_or_init(|| self.start()).iter().for_each(|worker| worker.thread().unpark());

        let mut own = shared.attempt(work, iter::once(0).chain(iter::from_fn(|| shared.shares[0].claim_first())));
        shared.steal(0, |done| own += done);
        let delegated = self.delegated.load(Relaxed).wrapping_add(count - own);
        let finished =
            || shared.shares[1..].iter().map(|share| share.finished.load(Acquire)).fold(0, usize::wrapping_add);
        while !spin_until(SPIN, || finished() == delegated) {
            thread::yield_now();
        }
        self.delegated.store(delegated, Relaxed);
        let has_panicked = shared.has_panicked.load(Relaxed) && shared.has_panicked.swap(false, Relaxed);
        self.in_use.store(false, Release);
        assert!(!has_panicked, "a kernel's task panicked");
    }

    /// A thread that cannot be started is merely one that never claims its share.
    fn start(&self) -> Vec<JoinHandle<()>> {
        let spawn = |me| {
            let shared = self.shared.clone();
            thread::Builder::new().name(format!("thalweg-{me}")).spawn(move || shared.serve(me)).ok()
        };
        (1..self.threads()).filter_map(spawn).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Release);
        for worker in self.workers.take().unwrap_or_default() {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn serve(&self, me: usize) {
        let (share, mut finished) = (&self.shares[me], 0usize);
        let mut report = |done| {
            finished = finished.wrapping_add(done);
            share.finished.store(finished, Release);
        };
        while !self.is_stopping.load(Acquire) {
            let has_come = |round| {
                if round > 0 {
                    thread::yield_now();
                }
                spin_until(PATIENCE, || !unpacked(share.unclaimed.load(Relaxed)).is_empty())
            };
            if !(0..SPIN.as_micros() / PATIENCE.as_micros()).any(has_come) {
                thread::park();
                continue;
            }
            if let Some(first) = share.claim_first() {
                // SAFETY: the claim stands until it is reported.
                let work = unsafe { *share.work.get() };
                report(self.attempt(work, iter::once(first).chain(iter::from_fn(|| share.claim_first()))));
                self.steal(me, &mut report);
            }
        }
    }

    fn steal(&self, me: usize, mut report: impl FnMut(usize)) {
        for share in self.shares[me + 1..].iter().chain(&self.shares[..me]) {
            while let Some(tasks) = share.claim_last(self.shares.len()) {
                // SAFETY: the claim stands until it is reported.
                report(self.attempt(unsafe { *share.work.get() }, tasks));
            }
        }
    }

    /// Gives how many tasks there were. Those that follow a panic are counted, and not done.
    fn attempt(&self, work: &Work<'_>, tasks: impl Iterator<Item = usize>) -> usize {
        let mut count = 0;
        let mut tasks = tasks.inspect(|_| count += 1);
        if panic::catch_unwind(AssertUnwindSafe(|| work(&mut tasks))).is_err() {
            self.has_panicked.store(true, Relaxed);
        }
        tasks.for_each(drop);
        count
    }
}

impl Share {
    fn claim_first(&self) -> Option<usize> {
        let rest = |word| (!unpacked(word).is_empty()).then(|| word + 1);
        self.unclaimed.fetch_update(Acquire, Relaxed, rest).ok().map(|word| unpacked(word).start)
    }

    /// One thread's part of what is left.
    fn claim_last(&self, threads: usize) -> Option<Range<usize>> {
        let last = |word| Some(unpacked(word)).map(|left| left.end - left.len().div_ceil(threads)..left.end);
        let rest =
            |word| last(word).filter(|last| !last.is_empty()).map(|last| packed(unpacked(word).start..last.start));
        self.unclaimed.fetch_update(Acquire, Relaxed, rest).ok().and_then(last)
    }
}

fn packed(tasks: Range<usize>) -> u64 {
    (tasks.end as u64) << 32 | tasks.start as u64
}

fn unpacked(word: u64) -> Range<usize> {
    word as u32 as usize..(word >> 32) as usize
}

/// Whether the condition came true in time.
fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let mut deadline = None;
    loop {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            hint::spin_loop();
        }
        let now = Instant::now();
        if now > *deadline.get_or_insert(now + limit) {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_each_task_once_for_concurrent_callers() {
        let pool = Pool::new(3);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for count in 0..300 {
                        let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                        pool.run(count, &|tasks| {
                            let tasks: Vec<_> = tasks.inspect(|&task| _ = runs[task].fetch_add(1, Relaxed)).collect();
                            assert!(tasks.windows(2).all(|pair| pair[1] == pair[0] + 1));
                        });
                        assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn others_finish_the_share_of_a_thread_that_is_held_up() {
        let (pool, done) = (Pool::new(2), AtomicUsize::new(0));
        let task = |task| {
            while task == 0 && done.load(Relaxed) < 19 {
                thread::yield_now();
            }
            done.fetch_add(1, Relaxed);
        };
        pool.run(20, &|tasks| tasks.for_each(task));
        assert_eq!(done.into_inner(), 20);
    }

    #[test]
    fn outlives_a_panicking_task() {
        let pool = Pool::new(2);
        for bad in 0..8 {
            let run = || pool.run(8, &|tasks| tasks.for_each(|task| assert_ne!(task, bad)));
            assert!(panic::catch_unwind(AssertUnwindSafe(run)).is_err());
        }
        let sum = AtomicUsize::new(0);
        pool.run(5, &|tasks| _ = sum.fetch_add(tasks.sum(), Relaxed));
        assert_eq!(sum.into_inner(), 10);
    }
}
