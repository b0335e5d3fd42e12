//! Blocking a thread on one task.

use std::sync::Arc;
use std::task::Waker;

use super::{StallWatch, TaskRef, spin_then_block};
use crate::sync::{Deadline, Parker};

/// What a wait is for. The two differ for a task that was cancelled while it ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    /// The handle has its answer.
    Settled,
    /// The closure has returned or been dropped.
    Ended,
}

impl TaskRef {
    pub(crate) fn has_reached(&self, until: Until) -> bool {
        match until {
            Until::Settled => self.is_settled(),
            Until::Ended => self.has_ended(),
        }
    }

    /// Blocks, and runs nothing meanwhile.
    pub(crate) fn block(&self, until: Until, deadline: Deadline) {
        let watch = StallWatch::new();
        spin_then_block(
            &|| self.has_reached(until) || deadline.has_passed(),
            &|| {
                let parker = Parker::current();
                // Each time round, because cancelling a running task uses up the waker before the task ends.
                self.set_waker(Waker::from(Arc::clone(&parker)));
                if !self.has_reached(until) {
                    watch.park(&parker, Some(self), deadline);
                }
            },
        );
    }

    pub(crate) fn cancel_and_wait(&self) {
        self.cancel();
        self.owner().wait(self, Until::Ended);
    }
}
