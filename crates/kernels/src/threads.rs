//! A fork-join pool that costs a fraction of a microsecond.
//!
//! Workers spin for a while after a job, because the next kernel is usually about to start, and then park. Each thread
//! owns a contiguous share of the tasks, so that from one kernel to the next it meets the data in its own cache. It
//! then takes what the others have not claimed: a job never waits for a worker that is asleep or descheduled.

use std::cell::UnsafeCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{hint, mem};

const SPIN: Duration = Duration::from_micros(200);
/// A worker that has been idle so long offers its core, in case the caller is the one who waits for it.
const PATIENCE: Duration = Duration::from_micros(20);

// The state word: how many workers are inside the job, whether more may enter, and which job it is.
const VISITORS: u64 = OPEN - 1;
const OPEN: u64 = 1 << 20;
const NEXT_JOB: u64 = OPEN << 1;

type Task<'a> = dyn Fn(usize) + Sync + 'a;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    /// Started by the first job that is worth sharing.
    workers: OnceLock<Vec<JoinHandle<()>>>,
    in_use: AtomicBool,
}

struct Shared {
    state: AtomicU64,
    job: UnsafeCell<(&'static Task<'static>, usize)>,
    /// For each thread, how many tasks of its share are claimed.
    claimed: Box<[Counter]>,
    has_panicked: AtomicBool,
    is_stopping: AtomicBool,
}

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

// SAFETY: `job` is written only while the job is closed and has no visitors, and read only by visitors.
unsafe impl Sync for Shared {}

impl Pool {
    pub(crate) fn new(threads: usize) -> Pool {
        let shared = Shared {
            state: AtomicU64::new(0),
            job: UnsafeCell::new((&|_| {}, 0)),
            claimed: (0..threads.min(1024)).map(|_| Counter::default()).collect(),
            has_panicked: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        };
        Pool { shared: Arc::new(shared), workers: OnceLock::new(), in_use: AtomicBool::new(false) }
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.claimed.len()
    }

    /// Runs `task(0..count)`. While another run has the workers, the caller does it all.
    pub(crate) fn run(&self, count: usize, task: &Task<'_>) {
        if self.in_use.swap(true, Acquire) {
            return (0..count).for_each(task);
        }
        let shared = &*self.shared;
        // SAFETY: `in_use` makes us the only writer, and the wait below ends every use of `task` before we return.
        unsafe { *shared.job.get() = (mem::transmute::<&Task<'_>, &'static Task<'static>>(task), count) };
        shared.claimed.iter().for_each(|claimed| claimed.0.store(0, Relaxed));
        shared.state.fetch_add(NEXT_JOB | OPEN, Release);
        self.workers.get_or_init(|| self.start()).iter().for_each(|worker| worker.thread().unpark());

        shared.work(0, task, count);
        shared.state.fetch_and(!OPEN, AcqRel);
        while !spin_until(SPIN, || shared.state.load(Acquire) & VISITORS == 0) {
            thread::yield_now();
        }
        let has_panicked = shared.has_panicked.swap(false, Relaxed);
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
        let mut last_job = 0;
        while !self.is_stopping.load(Acquire) {
            let is_new = |state: u64| state & OPEN != 0 && state / NEXT_JOB != last_job;
            let has_come = |round| {
                if round > 0 {
                    thread::yield_now();
                }
                spin_until(PATIENCE, || is_new(self.state.load(Relaxed)))
            };
            if !(0..SPIN.as_micros() / PATIENCE.as_micros()).any(has_come) {
                thread::park();
            } else if let Ok(state) =
                self.state.fetch_update(Acquire, Relaxed, |state| is_new(state).then_some(state + 1))
            {
                last_job = state / NEXT_JOB;
                // SAFETY: we are a visitor, so the job is neither replaced nor over.
                let (task, count) = unsafe { *self.job.get() };
                self.work(me, task, count);
                self.state.fetch_sub(1, Release);
            }
        }
    }

    fn work(&self, me: usize, task: &Task<'_>, count: usize) {
        let threads = self.claimed.len();
        let drain = || {
            // The caller claims its first task at once, so a worker need not fetch that counter if there is no second.
            for owner in (me..threads).chain(usize::from(count < 2 * threads).min(me)..me) {
                let (start, end) = (owner * count / threads, (owner + 1) * count / threads);
                let claim = || start + self.claimed[owner].0.fetch_add(1, Relaxed);
                std::iter::repeat_with(claim).take_while(|&next| next < end).for_each(task);
            }
        };
        if panic::catch_unwind(AssertUnwindSafe(drain)).is_err() {
            self.has_panicked.store(true, Relaxed);
        }
    }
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
                        pool.run(count, &|task| _ = runs[task].fetch_add(1, Relaxed));
                        assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn outlives_a_panicking_task() {
        let pool = Pool::new(2);
        assert!(panic::catch_unwind(AssertUnwindSafe(|| pool.run(8, &|task| assert_ne!(task, 6)))).is_err());
        let sum = AtomicUsize::new(0);
        pool.run(5, &|task| _ = sum.fetch_add(task, Relaxed));
        assert_eq!(sum.into_inner(), 10);
    }
}
