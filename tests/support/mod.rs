//! Tools shared by every test binary, which includes them with
//! `#[path = "../support/mod.rs"] mod support;`.
//!
//! Every wait here gives up after [`PATIENCE`], so a lost wake-up fails its test instead of
//! hanging the run.

#![allow(dead_code, reason = "each test binary uses a part")]

#[cfg(target_os = "linux")]
pub mod fork;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

/// How long to wait for something that is bound to happen. It allows for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Runs a test's body on a thread of its own, and fails the test if it does not end.
pub fn watchdog<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> T {
    // Longer than the waits inside the body, whose failures say more.
    let limit = PATIENCE * 3;
    let (running, ended) = mpsc::channel::<()>();
    let runner = thread::Builder::new()
        .name(test_name())
        .spawn(move || {
            let _running = running;
            body()
        })
        .expect("the test's thread starts");
    assert!(
        ended.recv_timeout(limit) != Err(RecvTimeoutError::Timeout),
        "the test is still running after {limit:?}"
    );
    runner
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs a test's body, under the watchdog, in a process where no other test runs, and returns
/// what that process wrote to its standard error.
///
/// This is for tests that use process-wide state: the global pool, the panic hook, the number of
/// threads. The child runs the calling test again from its start, and exits after `body`.
pub fn in_own_process(body: impl FnOnce() + Send + 'static) -> String {
    in_own_process_with_env(&[], body)
}

/// Like [`in_own_process`], with `variables` added to the child's environment.
///
/// A child always runs the test's first such call, so a test that makes several must pass the same
/// body to each, and let it read the variables.
pub fn in_own_process_with_env(
    variables: &[(&str, &str)],
    body: impl FnOnce() + Send + 'static,
) -> String {
    const IS_CHILD: &str = "FORKWEAVE_TEST_CHILD";
    // Not zero, which a child that found no test to run would give too.
    const BODY_PASSED: i32 = 77;

    if env::var_os(IS_CHILD).is_some() {
        watchdog(body);
        process::exit(BODY_PASSED);
    }
    let child = Command::new(env::current_exe().expect("the test binary has a path"))
        .args([&test_name(), "--exact", "--include-ignored", "--nocapture"])
        .env(IS_CHILD, "1")
        .envs(variables.iter().copied())
        .output()
        .expect("the test binary starts");
    let stderr = String::from_utf8_lossy(&child.stderr).into_owned();
    assert!(
        child.status.code() == Some(BODY_PASSED),
        "the child process failed ({}):\n{stderr}",
        child.status
    );
    stderr
}

/// The test harness names each test's thread after the test.
fn test_name() -> String {
    let thread = thread::current();
    thread.name().expect("called on a test's thread").to_owned()
}

/// Polls until `condition` holds, for states that nothing signals, such as statistics.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Runs `body`, which must panic with a string, and returns that string.
#[track_caller]
pub fn panic_message<T>(body: impl FnOnce() -> T) -> String {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(_) => panic!("expected a panic"),
        Err(payload) => payload_text(&*payload),
    }
}

/// The message in a panic's payload.
#[track_caller]
pub fn payload_text(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
    let formatted = || payload.downcast_ref::<String>().cloned();
    let exhausted = || {
        payload
            .downcast_ref()
            .map(forkweave::StackExhausted::to_string)
    };
    (literal.or_else(formatted).or_else(exhausted)).expect("the payload has a message")
}

/// Blocks its waiters until it has been counted down to zero. Clones share the count.
#[derive(Clone, Debug)]
pub struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    /// A latch that opens after `count` calls of [`count_down`](Self::count_down).
    pub fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    /// Takes one from the count, unless it is zero already.
    pub fn count_down(&self) {
        let (count, opened) = &*self.0;
        let mut count = count.lock().unwrap();
        *count = count.saturating_sub(1);
        if *count == 0 {
            opened.notify_all();
        }
    }

    /// Blocks until the count is zero.
    #[track_caller]
    pub fn wait(&self) {
        let (count, opened) = &*self.0;
        let missing = *opened
            .wait_timeout_while(count.lock().unwrap(), PATIENCE, |count| *count > 0)
            .unwrap()
            .0;
        assert!(missing == 0, "timed out on a latch, {missing} short");
    }

    /// Counts down and waits: a barrier that proves its parties run at the same time.
    #[track_caller]
    pub fn meet(&self) {
        self.count_down();
        self.wait();
    }

    /// Whether the count is zero.
    pub fn is_open(&self) -> bool {
        *self.0.0.lock().unwrap() == 0
    }
}

/// Holds threads until the test opens it, and counts them. Clones are the same gate.
#[derive(Clone, Debug)]
pub struct Gate {
    opened: Latch,
    arrivals: Counter,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self {
            opened: Latch::new(1),
            arrivals: Counter::new(),
        }
    }

    /// Blocks until the gate is open.
    #[track_caller]
    pub fn wait(&self) {
        self.arrivals.increment();
        self.opened.wait();
    }

    /// A job that waits at this gate.
    pub fn job(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    /// Blocks until [`wait`](Self::wait) has been called `count` times.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        wait_until("threads reach the gate", || self.arrivals.get() >= count);
    }

    /// Lets every waiter through, now and later.
    pub fn open(&self) {
        self.opened.count_down();
    }

    /// Whether the gate has been opened.
    pub fn is_open(&self) -> bool {
        self.opened.is_open()
    }
}

/// Counts runs or drops. Clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// A counter at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, and returns the count before that.
    pub fn increment(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst)
    }

    /// The count so far.
    pub fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    /// A job that adds one.
    pub fn job(&self) -> impl FnOnce() + Send + use<> {
        let counter = self.clone();
        move || {
            counter.increment();
        }
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> CountOnDrop {
        CountOnDrop(self.clone())
    }
}

/// Adds one to its [`Counter`] when dropped.
#[derive(Debug)]
pub struct CountOnDrop(Counter);

impl Drop for CountOnDrop {
    fn drop(&mut self) {
        self.0.increment();
    }
}
