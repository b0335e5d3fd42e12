//! The settings of a fork-join pool that its jobs can check, or must allow for.

use std::cell::Cell;
use std::thread;

use fastrand::Rng;
use forkweave::ForkJoinPoolBuilder;

thread_local! {
    /// The pool whose start hook has run on this thread.
    static STARTED_BY: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The default is that of a pool which any thread may work in.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    id: u32,
    has_start_hook: bool,
    stack_size: Option<usize>,
    queue_capacity: Option<usize>,
}

impl Setup {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            id: random.u32(..),
            has_start_hook: random.u8(..5) == 0,
            stack_size: (random.u8(..5) == 0).then(|| random.usize(1..5) << 20),
            queue_capacity: random.choice([Some(1), Some(4), None]).unwrap(),
        }
    }

    pub fn unbounded(self) -> Self {
        Self {
            queue_capacity: None,
            ..self
        }
    }

    pub fn apply(self, mut builder: ForkJoinPoolBuilder) -> ForkJoinPoolBuilder {
        if self.has_start_hook {
            builder = builder.on_thread_start(move |_| STARTED_BY.set(Some(self.id)));
        }
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes).name(self.id.to_string());
        }
        builder.queue_capacity(self.queue_capacity.unwrap_or(usize::MAX))
    }

    /// Whether `spawn` may have to wait for other jobs to start.
    pub fn is_bounded(self) -> bool {
        self.queue_capacity.is_some()
    }

    /// Checks that this thread may run the pool's work. Its name shows where its stack came from.
    pub fn assert_covers_this_thread(self, origin: &str) {
        assert!(
            !self.has_start_hook || STARTED_BY.get() == Some(self.id),
            "a job of {origin} ran without its pool's start hook"
        );
        let is_ours = |name: &str| name.starts_with(&self.id.to_string());
        assert!(
            self.stack_size.is_none() || thread::current().name().is_some_and(is_ours),
            "a job of {origin} ran without its pool's stack size"
        );
    }
}
