//! The only place that starts a thread.

use std::sync::Arc;
use std::{fmt, io};

use crate::error::BuildError;
use crate::panic::PanicHandler;
use crate::sync::thread::Builder;
pub(crate) use crate::sync::thread::JoinHandle;
use crate::sys;

/// The most threads that a pool may be asked for. Linux's default limits run out soon after.
pub(crate) const MAX_THREADS: usize = 8192;

const MAX_STACK_SIZE: u64 = 1 << 36;

/// User code that runs on a thread as it starts or exits, and is told the thread's index.
pub(crate) type Hook = Arc<dyn Fn(usize) + Send + Sync>;

/// The settings for threads that every kind of pool has.
#[derive(Clone)]
pub(crate) struct ThreadConfig {
    /// Threads are called `name-0`, `name-1` and so on.
    pub(crate) name: String,
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_start: Option<Hook>,
    pub(crate) on_exit: Option<Hook>,
    pub(crate) panic_handler: PanicHandler,
    /// Tests make thread creation fail by returning true.
    #[cfg(test)]
    pub(crate) refuse_spawn: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl ThreadConfig {
    pub(crate) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            stack_size: None,
            on_start: None,
            on_exit: None,
            panic_handler: PanicHandler::default(),
            #[cfg(test)]
            refuse_spawn: None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), BuildError> {
        if self.name.contains('\0') {
            return Err(BuildError::invalid(
                "name",
                &self.name,
                "a thread's name cannot contain NUL",
            ));
        }
        match self.stack_size {
            Some(size) if !(1..=MAX_STACK_SIZE).contains(&(size as u64)) => {
                let reason = format!("must be from 1 to {MAX_STACK_SIZE} bytes");
                Err(BuildError::invalid("stack_size", size, reason))
            }
            _ => Ok(()),
        }
    }

    /// Starts an unpinned thread, whichever thread calls this. `body` should use
    /// [`between_hooks`](Self::between_hooks), and is dropped if the system refuses.
    pub(crate) fn spawn(
        &self,
        index: usize,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        #[cfg(test)]
        if self.refuse_spawn.as_ref().is_some_and(|refuse| refuse()) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let mut builder = Builder::new().name(format!("{}-{index}", self.name));
        #[cfg(all(test, forkweave_loom))]
        {
            builder = builder.stack_size(crate::sync::model::STACK_SIZE);
        }
        if let Some(size) = self.stack_size {
            builder = builder.stack_size(size);
        }
        // The new thread inherits the mask. Widening it first lets the thread start on a free CPU,
        // where otherwise it would queue behind a pinned parent.
        sys::unpinned(|| builder.spawn(body))
    }

    /// Runs the start hook, `work` and the exit hook. A hook's panic goes to the panic handler.
    pub(crate) fn between_hooks(&self, index: usize, work: impl FnOnce()) {
        let run = |hook: &Option<Hook>| {
            if let Some(hook) = hook {
                self.panic_handler.contain(|| hook(index));
            }
        };
        run(&self.on_start);
        work();
        run(&self.on_exit);
    }
}

impl Drop for ThreadConfig {
    fn drop(&mut self) {
        self.panic_handler.discard(self.on_start.take());
        self.panic_handler.discard(self.on_exit.take());
    }
}

impl fmt::Debug for ThreadConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadConfig")
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .field("panic_handler", &self.panic_handler)
            .finish_non_exhaustive()
    }
}
