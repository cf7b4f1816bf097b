//! The time and memory that a run may take.
//!
//! A run stays on its caller's thread, and so does its allowance: whatever allocates or loops on the run's behalf finds
//! it there. While no run in the process has one, every function here is a single load.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::{Result, error, require};

/// Asked between steps, on the run's own thread. Once it says yes, the run ends as CANCELLED.
pub type Interrupt = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Allowance {
    pub time: Option<Duration>,
    /// The bytes that the run may hold at once, beyond those that were held when it began.
    pub memory: Option<usize>,
    pub interrupt: Option<Interrupt>,
}

/// What one run has used of its allowance.
struct Account {
    allowance: Allowance,
    began: Instant,
    /// Negative if it has freed more than it has allocated.
    held: Cell<isize>,
    is_interrupted: Cell<bool>,
}

static OPEN_ACCOUNTS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ACCOUNT: RefCell<Option<Rc<Account>>> = const { RefCell::new(None) };
}

/// Holds this thread to an allowance until it is dropped.
#[must_use]
pub struct Enforcement {
    outer: Option<Rc<Account>>,
}

impl Allowance {
    #[inline]
    pub fn enforce(&self) -> Option<Enforcement> {
        (self.time.is_some() || self.memory.is_some() || self.interrupt.is_some()).then(|| self.open_account())
    }

    fn open_account(&self) -> Enforcement {
        let account =
            Account { allowance: self.clone(), began: Instant::now(), held: 0.into(), is_interrupted: false.into() };
        OPEN_ACCOUNTS.fetch_add(1, Ordering::Relaxed);
        Enforcement { outer: ACCOUNT.replace(Some(Rc::new(account))) }
    }
}

impl Drop for Enforcement {
    fn drop(&mut self) {
        drop(ACCOUNT.replace(self.outer.take()));
        OPEN_ACCOUNTS.fetch_sub(1, Ordering::Relaxed);
    }
}

impl fmt::Debug for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allowance").field("time", &self.time).field("memory", &self.memory).finish_non_exhaustive()
    }
}

impl Account {
    #[inline]
    fn current() -> Option<Rc<Account>> {
        if OPEN_ACCOUNTS.load(Ordering::Relaxed) == 0 { None } else { Account::of_this_thread() }
    }

    #[cold]
    fn of_this_thread() -> Option<Rc<Account>> {
        // Buffers are also freed while a thread ends, when its locals may be gone.
        ACCOUNT.try_with(|account| account.borrow().clone()).ok().flatten()
    }

    fn check(&self) -> Result<()> {
        if let Some(time) = self.allowance.time {
            require!(self.began.elapsed() < time, DeadlineExceeded, "the run has passed its deadline of {time:?}");
        }
        if !self.is_interrupted.get() {
            self.is_interrupted.set(self.allowance.interrupt.as_ref().is_some_and(|interrupt| interrupt()));
        }
        require!(!self.is_interrupted.get(), Cancelled, "the run was cancelled");
        self.admit(0)
    }

    fn admit(&self, bytes: usize) -> Result<()> {
        let (needed, cap) = (bytes.saturating_add_signed(self.held.get()), self.allowance.memory.unwrap_or(usize::MAX));
        require!(needed <= cap, ResourceExhausted, "the run needs {needed} bytes, and its memory cap is {cap}");
        Ok(())
    }
}

/// Fails if this thread's run is past its deadline, has been cancelled, or holds more than its cap.
#[inline]
pub fn check() -> Result<()> {
    Account::current().map_or(Ok(()), |account| account.check())
}

/// Fails if this many more bytes would take the run past its cap.
#[inline]
pub fn admit(bytes: usize) -> Result<()> {
    Account::current().map_or(Ok(()), |account| account.admit(bytes))
}

/// Makes room for `more` items, where a model chooses how many.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if more > items.capacity() - items.len() {
        let count = items.len().saturating_add(more);
        admit(count.saturating_mul(size_of::<T>()))?;
        items.try_reserve(more).map_err(|_| error!(ResourceExhausted, "cannot allocate {count} elements"))?;
    }
    Ok(())
}

/// Counts bytes that have been allocated, or freed if negative. They are only worked out for a run with an allowance.
#[inline]
pub fn record(bytes: impl FnOnce() -> isize) {
    if let Some(account) = Account::current() {
        account.held.update(|held| held.saturating_add(bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Code, DType, Tensor, Text};

    #[test]
    fn the_cap_counts_what_is_held_at_once_on_this_thread() {
        let bytes = |count| Tensor::zeros(DType::U8, &[count]).map_err(|error| error.code());
        let enforcement = Allowance { memory: Some(1000), ..Allowance::default() }.enforce();
        let first = bytes(600).unwrap();
        assert_eq!(bytes(600), Err(Code::ResourceExhausted));
        assert!(std::thread::spawn(move || bytes(6000).is_ok()).join().unwrap());
        drop(first);
        assert!(bytes(600).is_ok());
        assert!(reserve(&mut vec![0u64], 200).is_err());

        let text = Tensor::scalar(Text::from(vec![b'a'; 2000]));
        assert_eq!(check().unwrap_err().code(), Code::ResourceExhausted);
        drop(text);
        assert_eq!(check(), Ok(()));
        drop(enforcement);
        assert!(bytes(6000).is_ok());
    }

    #[test]
    fn one_yes_cancels_the_rest_of_the_run() {
        let asked = AtomicUsize::new(0);
        let interrupt: Interrupt = Arc::new(move || asked.fetch_add(1, Ordering::Relaxed) == 1);
        let _enforcement = Allowance { interrupt: Some(interrupt), ..Allowance::default() }.enforce();
        let codes = [(); 3].map(|()| check().err().map(|error| error.code()));
        assert_eq!(codes, [None, Some(Code::Cancelled), Some(Code::Cancelled)]);
    }
}
