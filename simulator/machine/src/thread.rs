//! As `std::thread`. A panic that leaves a thread ends the run.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use std::thread::{Result, panicking};

use crate::engine::{self, in_order, locally, suspend, with};
use crate::model::Activity;
use crate::sync::OnceLock;
use crate::time::Instant;
use crate::{local, os};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(usize);

#[derive(Clone, Debug)]
pub struct Thread(ThreadId);

impl Thread {
    pub fn id(&self) -> ThreadId {
        self.0
    }
}

pub fn current() -> Thread {
    Thread(ThreadId(engine::current()))
}

#[derive(Debug)]
pub struct JoinHandle<T> {
    thread: Thread,
    result: Arc<OnceLock<Mutex<Option<T>>>>,
}

impl<T> JoinHandle<T> {
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    pub fn is_finished(&self) -> bool {
        self.result.get().is_some()
    }

    pub fn join(self) -> Result<T> {
        let result = self
            .result
            .wait()
            .lock()
            .ok()
            .and_then(|mut slot| slot.take());
        Ok(result.expect("only this handle takes the result"))
    }
}

#[derive(Debug, Default)]
pub struct Builder {
    name: Option<String>,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn name(self, name: String) -> Self {
        Self { name: Some(name) }
    }

    /// Does nothing: every simulated stack is large.
    pub fn stack_size(self, _bytes: usize) -> Self {
        self
    }

    pub fn spawn<T: Send + 'static>(
        self,
        f: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let result = Arc::new(OnceLock::new());
        let slot = Arc::clone(&result);
        let id = in_order(|machine| {
            machine.charge(Activity::SystemCalls, machine.config.costs.spawn);
            machine.profile.threads_started += 1;
            let (core, at) = (machine.thread().core, machine.wake_time(None));
            let id = machine.kernel.add_thread(core, at);
            machine.kernel.threads[id].pinned_to = machine.thread().pinned_to;
            id
        });
        engine::start(
            self.name.unwrap_or_else(|| format!("thread {id}")),
            move || {
                let result = f();
                local::destroy_all();
                slot.get_or_init(|| Mutex::new(Some(result)));
            },
        );
        let thread = Thread(ThreadId(id));
        Ok(JoinHandle { thread, result })
    }
}

pub fn spawn<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    Builder::new().spawn(f).expect("it is never refused")
}

pub fn sleep(time: Duration) {
    const NOBODY_WAKES: usize = 0;
    os::wait(NOBODY_WAKES, Instant::now().checked_add(time), || true);
}

pub fn yield_now() {
    let is_core_wanted = locally(|machine| {
        machine.charge(Activity::Polling, machine.config.costs.system_call);
        let core = machine.thread().core;
        machine.kernel.queued_for(core).is_some()
    });
    if is_core_wanted {
        in_order(|machine| {
            machine.charge(Activity::SystemCalls, machine.config.costs.context_switch)
        });
        if with(|machine| machine.kernel.give_way(machine.current)) {
            suspend();
        }
    }
}
