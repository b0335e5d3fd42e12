//! Running simulated threads as coroutines, in the order of their clocks.
#![expect(unsafe_code)]

use std::backtrace::Backtrace;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::Duration;

use corosensei::stack::DefaultStack;

use crate::model::{
    Access, Activity, Config, Machine, Picos, Profile, Site, State, ThreadId, Topology, duration,
    picos,
};

/// Only the pages that are used take memory.
const STACK_SIZE: usize = 32 << 20;

/// Why a thread is resumed.
enum Resume {
    Run,
    /// The run has failed, and the thread is to say where it is.
    Trace,
}

type Thread = corosensei::Coroutine<Resume, Option<Backtrace>, ()>;
type Yielder = corosensei::Yielder<Resume, Option<Backtrace>>;

thread_local! {
    static MACHINE: Cell<Option<&'static RefCell<Machine>>> = const { Cell::new(None) };
    /// The running coroutine's way out.
    static YIELDER: Cell<Option<NonNull<Yielder>>> = const { Cell::new(None) };
    /// Threads that [`run`] has yet to collect.
    static STARTED: RefCell<Vec<(String, Thread)>> = const { RefCell::new(Vec::new()) };
}

/// A run that could not finish. It prints each distinct call stack once.
pub struct Failure {
    /// Otherwise it reached the time limit.
    pub is_deadlock: bool,
    at: Duration,
    threads_by_stack: BTreeMap<String, Vec<String>>,
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_deadlock {
            "deadlock"
        } else {
            "still running"
        };
        writeln!(f, "{what} at {:?} of simulated time", self.at)?;
        (self.threads_by_stack.iter())
            .try_for_each(|(stack, threads)| writeln!(f, "\n{}\n{stack}", threads.join(", ")))
    }
}

/// Runs `main` as a thread of a new machine, until it returns. Other threads are then abandoned.
///
/// The program's statics outlive the machine, so a run is repeatable only as the first in its process.
pub fn run<R: 'static>(config: Config, main: impl FnOnce() -> R + 'static) -> Result<R, Failure> {
    assert!((1..=Topology::MAX_CORES).contains(&config.topology.cores));
    MACHINE.set(Some(Box::leak(Box::new(RefCell::new(Machine::new(
        config,
    ))))));
    let result = Rc::new(Cell::new(None));
    let slot = Rc::clone(&result);
    with(|machine| machine.kernel.add_thread(0, 0));
    start("main".to_owned(), move || slot.set(Some(main())));

    // Dropping a coroutine would unwind it, through code that expects other threads to run.
    let threads = Box::leak(Box::new(Vec::new()));
    let limit = picos(config.time_limit);
    let outcome = loop {
        let next = with(|machine| {
            if machine.kernel.threads.len() > threads.len() {
                STARTED.with_borrow_mut(|started| threads.append(started));
            }
            machine.advance().then(|| (machine.current, machine.now()))
        });
        let Some((id, _)) = next.filter(|&(_, now)| now <= limit) else {
            break Err(describe(threads, next.is_none()));
        };
        if threads[id].1.resume(Resume::Run).as_return().is_some() {
            with(|machine| machine.kernel.leave_core(id, State::Exited));
            if let Some(result) = result.take() {
                break Ok(result);
            }
        }
    };
    MACHINE.set(None);
    outcome
}

fn describe(threads: &mut [(String, Thread)], is_deadlock: bool) -> Failure {
    let machine = MACHINE.take().expect("a machine is running").borrow();
    let mut threads_by_stack = BTreeMap::<_, Vec<_>>::new();
    for (name, thread) in threads {
        if thread.started() && !thread.done() {
            let trace = thread.resume(Resume::Trace).as_yield().flatten();
            let trace = trace.map_or_else(String::new, |trace| trace.to_string());
            let is_programs = |line: &&str| {
                ![
                    "std::",
                    "core::",
                    "corosensei",
                    "machine::engine",
                    "/rustc/",
                ]
                .iter()
                .any(|noise| line.contains(noise))
            };
            let stack: Vec<_> = trace.lines().filter(is_programs).take(12).collect();
            (threads_by_stack.entry(stack.join("\n")).or_default()).push(name.clone());
        }
    }
    Failure {
        is_deadlock,
        at: duration(machine.now()),
        threads_by_stack,
    }
}

/// Gives a body to the thread that the kernel has added last.
pub(crate) fn start(name: String, body: impl FnOnce() + 'static) {
    let stack = DefaultStack::new(STACK_SIZE).expect("a stack can be mapped");
    let thread = Thread::with_stack(stack, |yielder, _| {
        YIELDER.set(Some(yielder.into()));
        body();
        YIELDER.set(None);
    });
    STARTED.with_borrow_mut(|started| started.push((name, thread)));
}

#[inline]
pub(crate) fn with<R>(f: impl FnOnce(&mut Machine) -> R) -> R {
    let machine = MACHINE
        .get()
        .expect("this is called from a simulated thread");
    f(&mut machine.borrow_mut())
}

/// Like [`with`], but `None` unless it is the simulated program that calls.
pub(crate) fn with_if_simulated<R>(f: impl FnOnce(&mut Machine) -> R) -> Option<R> {
    YIELDER.get()?;
    Some(f(&mut *MACHINE.get()?.try_borrow_mut().ok()?))
}

pub(crate) fn current() -> ThreadId {
    with(|machine| machine.current)
}

/// Leaves the current thread until the kernel makes it due.
pub(crate) fn suspend() {
    let yielder = YIELDER
        .take()
        .expect("this is called from a simulated thread");
    // SAFETY: only the running coroutine's yielder is ever stored, and it lives as long as its body.
    let suspend = |trace| unsafe { yielder.as_ref() }.suspend(trace);
    if let Resume::Trace = suspend(None) {
        suspend(Some(Backtrace::force_capture()));
    }
    YIELDER.set(Some(yielder));
}

/// Lets all threads with earlier clocks run.
#[inline(never)]
fn let_others_run() {
    with(|machine| machine.kernel.schedule(machine.current, machine.now()));
    suspend();
}

/// Returns once the current thread is at most `lead` ahead of all others.
#[inline]
fn keep_within(lead: Picos) {
    if !with(|machine| machine.may_continue(lead)) {
        let_others_run();
    }
}

/// Takes a step that other threads can observe, at its place in time.
pub(crate) fn in_order<R>(step: impl FnOnce(&mut Machine) -> R) -> R {
    keep_within(0);
    with(step)
}

/// Takes a step that concerns no other thread.
#[inline]
pub(crate) fn locally<R>(step: impl FnOnce(&mut Machine) -> R) -> R {
    let (result, lead) = with(|machine| (step(machine), machine.tolerance));
    keep_within(lead);
    result
}

/// Charges an access, which the caller makes before any other thread runs.
pub(crate) fn access(address: usize, access: Access, site: Site) {
    while !with(|machine| machine.try_access(address, access, site)) {
        let_others_run();
    }
}

/// Computes for this long, without touching shared memory.
pub fn work(time: Duration) {
    let mut left = picos(time);
    while left > 0 {
        left -= locally(|machine| {
            let now = machine.now();
            machine
                .profile
                .first_work
                .entry(machine.current)
                .or_insert(now);
            machine.thread().polled = 0;
            let step = left.min(machine.thread().slice_ends.saturating_sub(now));
            machine.charge(Activity::Work, step);
            step
        });
    }
}

/// Runs `f`, and accounts for what all threads did meanwhile.
pub fn measure<R>(f: impl FnOnce() -> R) -> (R, Profile) {
    in_order(|machine| {
        machine.profile = Profile::default();
        machine.profile.began = machine.now();
    });
    let result = f();
    in_order(|machine| {
        let mut profile = std::mem::take(&mut machine.profile);
        profile.elapsed = duration(machine.now() - profile.began);
        (result, profile)
    })
}
