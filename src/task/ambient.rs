//! The cancellation that the running code is subject to, and how forked work inherits it.
//!
//! Each reason to stop is an [`Ambient`] on the stack of the thread that introduced it, linked to
//! the one outside. Borrowed work points at that chain, at no cost to the fork. Work that may
//! outlive the stack takes an [`Inherited`], a heap copy made at most once for each link.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::inherited::{Inherited, Source};
use super::{CancelReason, CancelToken, Cancelled, TaskRef};
use crate::frames::{self, Context};
use crate::panic::catch;
use crate::sync::{Deadline, const_thread_local};

const_thread_local! {
    /// Null, or a link that outlives the innermost `enter` on this thread.
    static CURRENT: Cell<*const Ambient<'static>> = Cell::new(ptr::null());
}

/// Changes around every cancellation in the process, so that a chain found clean need not be
/// walked again until it does. The low bits count the cancellations under way.
static EPOCH: AtomicU64 = AtomicU64::new(EPOCH_STEP);
const EPOCH_STEP: u64 = 1 << 20;

/// Runs `set_flag`, which cancels something with a release store, and invalidates cached checks.
///
/// Whoever sees the flag also sees the first increment, so `checkpoint` never lags behind
/// `is_cancelled`. Whoever sees the second increment also sees the flag.
pub(super) fn publish_cancellation<R>(set_flag: impl FnOnce() -> R) -> R {
    EPOCH.fetch_add(1, Ordering::Relaxed);
    let result = set_flag();
    EPOCH.fetch_add(EPOCH_STEP - 1, Ordering::Release);
    result
}

pub(super) fn reason(requested: bool, deadline: Deadline) -> Option<CancelReason> {
    if requested {
        Some(CancelReason::Requested)
    } else {
        deadline
            .has_passed()
            .then_some(CancelReason::DeadlineExceeded)
    }
}

/// Returns `Err` once the current task, or any work that it was forked from, is cancelled or
/// overdue. It costs a few loads, and a clock read if there is a deadline.
///
/// ```
/// use forkweave::{Cancelled, checkpoint, spawn};
///
/// let search = spawn(|| -> Result<(), Cancelled> {
///     loop {
///         checkpoint()?;
///     }
/// });
/// assert!(search.cancel());
/// ```
///
/// # Errors
///
/// Once the running work is cancelled or overdue. [`cancel_reason`] says which.
#[inline]
pub fn checkpoint() -> Result<(), Cancelled> {
    cancel_reason().map_or(Ok(()), |_| Err(Cancelled))
}

/// Why [`checkpoint`] fails here, if it does.
///
/// ```
/// use forkweave::{CancelReason, CancelToken, cancel_reason};
///
/// let overdue = CancelToken::with_timeout(std::time::Duration::ZERO);
/// assert_eq!(overdue.run(cancel_reason), Some(CancelReason::DeadlineExceeded));
/// ```
#[inline]
pub fn cancel_reason() -> Option<CancelReason> {
    Ambient::with_current(|current| {
        let current = current?;
        reason(current.is_requested(), current.deadline)
    })
}

/// What is known of a chain: the epoch at which it was last found clean, or that it is cancelled.
#[derive(Debug, Default)]
pub(super) struct Verdict(AtomicU64);

impl Verdict {
    /// Whether nothing in the process has been cancelled since this link was found not to be.
    #[inline]
    fn is_still_clear(&self) -> bool {
        EPOCH.load(Ordering::Acquire) == self.0.load(Ordering::Acquire)
    }
}

const CANCELLED: u64 = u64::MAX;

/// Whether any link of a chain, innermost first, has been asked to stop. Every link that is passed
/// remembers the answer, so the cost over a whole chain is linear.
#[inline]
pub(super) fn any_requested<'a, L: 'a>(
    links: impl Iterator<Item = &'a L> + Clone,
    verdict: impl Fn(&L) -> &Verdict,
    is_requested: impl Fn(&L) -> bool,
) -> bool {
    let epoch = EPOCH.load(Ordering::Acquire);
    let (mut passed, mut answer) = (0, epoch);
    for link in links.clone() {
        // Acquire and release, so that whoever sees a cached cancellation sees what preceded it.
        let known = verdict(link).0.load(Ordering::Acquire);
        if known == epoch || known == CANCELLED {
            answer = known;
            break;
        }
        passed += 1;
        if is_requested(link) {
            answer = CANCELLED;
            break;
        }
    }
    if answer == CANCELLED || epoch.is_multiple_of(EPOCH_STEP) {
        links
            .take(passed)
            .for_each(|link| verdict(link).0.store(answer, Ordering::Release));
    }
    answer == CANCELLED
}

/// Lets one part of a `try_join` or `try_scope` cancel the others. It allocates only when used.
#[derive(Debug, Default)]
pub(crate) struct Sibling(OnceLock<CancelToken>);

impl Sibling {
    pub(crate) fn cancel(&self) {
        self.token().cancel();
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.get().is_some_and(CancelToken::is_requested)
    }

    /// Runs `f` so that it, and all that it forks, sees [`cancel`](Self::cancel).
    #[inline]
    pub(crate) fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        Ambient::nest(Cause::Sibling(self), Deadline::Never, f)
    }

    #[inline]
    pub(crate) fn cancel_on_panic<R>(&self, f: impl FnOnce() -> R) -> R {
        catch(f).unwrap_or_else(|payload| {
            self.cancel();
            std::panic::resume_unwind(payload)
        })
    }

    fn token(&self) -> &CancelToken {
        self.0.get_or_init(CancelToken::new)
    }
}

#[derive(Clone, Copy)]
enum Cause<'a> {
    Token(&'a CancelToken),
    Sibling(&'a Sibling),
    Inherited(&'a Inherited),
    /// The outermost link of a task: what it inherited, and its own handle and pool if it has them.
    Root(&'a Inherited, Option<(&'a TaskRef, &'a CancelToken)>),
}

/// One link in the chain of reasons for which the running code may be asked to stop.
pub(crate) struct Ambient<'a> {
    cause: Cause<'a>,
    outer: Option<&'a Ambient<'a>>,
    /// The earliest in the chain.
    deadline: Deadline,
    verdict: Verdict,
    copy: OnceLock<Inherited>,
}

impl<'a> Ambient<'a> {
    #[inline]
    fn new(cause: Cause<'a>, outer: Option<&'a Self>, deadline: Deadline) -> Self {
        let deadline = outer.map_or(deadline, |outer| outer.deadline.min(deadline));
        Self {
            cause,
            outer,
            deadline,
            verdict: Verdict::default(),
            copy: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn with_current<R>(f: impl FnOnce(Option<&Ambient<'_>>) -> R) -> R {
        // SAFETY: `CURRENT` is null or outlives the innermost `enter`, which outlives this call.
        f(unsafe { CURRENT.with(Cell::get).as_ref() })
    }

    /// The current chain as the frame stack records it.
    #[inline]
    pub(crate) fn current_context() -> Context {
        Context(CURRENT.with(Cell::get).cast())
    }

    /// Runs `f` under `chain` alone.
    #[inline]
    pub(crate) fn enter<R>(chain: Option<&Ambient<'_>>, f: impl FnOnce() -> R) -> R {
        let context = Context(chain.map_or(ptr::null(), ptr::from_ref).cast());
        // SAFETY: `chain` is borrowed for the whole call.
        unsafe { Self::enter_context(context, f) }
    }

    /// Runs `f` under a chain that was recorded earlier, perhaps by another thread.
    ///
    /// # Safety
    ///
    /// `context` came from this module, and the call that entered it outlives this one.
    #[inline]
    pub(crate) unsafe fn enter_context<R>(context: Context, f: impl FnOnce() -> R) -> R {
        struct Restore(*const Ambient<'static>);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let _restore = Restore(CURRENT.with(|current| current.replace(context.0.cast())));
        frames::with_context(context, f)
    }

    #[inline]
    fn nest<R>(cause: Cause<'_>, deadline: Deadline, f: impl FnOnce() -> R) -> R {
        Ambient::with_current(|outer| {
            Ambient::enter(Some(&Ambient::new(cause, outer, deadline)), f)
        })
    }

    #[inline]
    pub(super) fn with_token<R>(token: &CancelToken, f: impl FnOnce() -> R) -> R {
        Self::nest(Cause::Token(token), token.deadline(), f)
    }

    /// Runs `f` under `also` as well as the current chain.
    pub(crate) fn with_inherited<R>(also: &Inherited, f: impl FnOnce() -> R) -> R {
        Self::nest(Cause::Inherited(also), also.deadline(), f)
    }

    /// Runs a task's body under its own chain, whatever the thread was doing before.
    #[inline]
    pub(crate) fn with_root<R>(
        parent: &Inherited,
        own: Option<(&TaskRef, &CancelToken)>,
        f: impl FnOnce() -> R,
    ) -> R {
        if own.is_none() && parent.is_empty() {
            return Self::enter(None, f);
        }
        Self::enter(
            Some(&Ambient::new(
                Cause::Root(parent, own),
                None,
                parent.deadline(),
            )),
            f,
        )
    }

    #[inline]
    fn is_requested(&self) -> bool {
        !self.verdict.is_still_clear() && self.ask_each_link()
    }

    #[inline(never)]
    fn ask_each_link(&self) -> bool {
        let links = std::iter::successors(Some(self), |link| link.outer);
        any_requested(
            links,
            |link| &link.verdict,
            |link| match link.cause {
                Cause::Token(token) => token.is_requested(),
                Cause::Sibling(sibling) => sibling.is_cancelled(),
                Cause::Inherited(chain) => chain.is_requested(),
                Cause::Root(parent, own) => {
                    own.is_some_and(|(task, stop)| task.is_told_to_stop(stop))
                        || parent.is_requested()
                }
            },
        )
    }

    /// The heap copy of this chain, if one has been made.
    #[inline]
    pub(super) fn existing_copy(&self) -> Option<&Inherited> {
        self.copy.get()
    }

    /// Copies the links that have no copy yet, outermost first: the chain may be too deep to recurse.
    #[cold]
    pub(super) fn make_copy(&self) -> Inherited {
        let mut inner = Vec::new();
        let mut outermost = self;
        while let Some(outer) = outermost.outer.filter(|outer| outer.copy.get().is_none()) {
            inner.push(outermost);
            outermost = outer;
        }
        let first = outermost.copy_link();
        inner
            .into_iter()
            .rev()
            .fold(first, |_, link| link.copy_link())
            .clone()
    }

    fn copy_link(&self) -> &Inherited {
        self.copy.get_or_init(|| {
            let outer = || {
                self.outer
                    .and_then(Self::existing_copy)
                    .cloned()
                    .unwrap_or_default()
            };
            let (source, outer) = match self.cause {
                Cause::Token(token) => (Source::Token(token.clone()), outer()),
                Cause::Sibling(sibling) => (Source::Token(sibling.token().clone()), outer()),
                Cause::Root(parent, Some((task, stop))) => {
                    (Source::Task(task.clone(), stop.clone()), parent.clone())
                }
                Cause::Inherited(chain) => (Source::Nothing, chain.merged_into(outer())),
                Cause::Root(parent, None) => (Source::Nothing, parent.clone()),
            };
            Inherited::new(source, outer, self.deadline)
        })
    }
}
