//! How a rayon-style pool differs from an ordinary one. Code elsewhere asks for the rule that it needs,
//! and never which kind of pool it is in.

use crate::forkjoin::base::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// The pool starts its own threads.
    Ordinary,
    /// Likewise, and gives them a start hook or a stack size, which a caller's thread lacks.
    Configured,
    /// The user gives each worker a thread, and the pool can start no others.
    Dedicated,
}

impl Rules {
    pub(super) fn for_own_threads(config: &Config) -> Self {
        match config.thread.on_start.is_some() || config.thread.stack_size.is_some() {
            true => Self::Configured,
            false => Self::Ordinary,
        }
    }

    /// Whether a caller from outside may run the pool's work on its own thread.
    #[inline]
    pub(crate) fn admits_guests(self) -> bool {
        self == Self::Ordinary
    }

    /// Whether there can be threads besides the workers: to use a lent permit, to end a stall, or to run a
    /// call after shutdown. If not, a worker holds its own permit for life, and no other thread holds any.
    #[inline]
    pub(crate) fn has_spares(self) -> bool {
        self != Self::Dedicated
    }

    /// Whether the workers are sure to start and to exit, so that it is safe to wait for either.
    pub(crate) fn owns_threads(self) -> bool {
        self != Self::Dedicated
    }
}
