//! As crossbeam's `Parker`.

use std::sync::Arc;

use super::atomic::{AtomicU32, Ordering::SeqCst};
use crate::os;
use crate::time::Instant;

const EMPTY: u32 = 0;
const NOTIFIED: u32 = 1;
/// One below `EMPTY`, so that a decrement either takes the token or announces the sleep.
const PARKED: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct Parker(Unparker);

#[derive(Clone, Debug, Default)]
pub struct Unparker(Arc<State>);

/// crossbeam's is about a line long, with its lock and condition variable.
#[derive(Debug, Default)]
#[repr(align(64))]
struct State(AtomicU32);

impl Parker {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn unparker(&self) -> &Unparker {
        &self.0
    }

    pub fn park(&self) {
        self.park_until(None);
    }

    pub fn park_deadline(&self, deadline: Instant) {
        self.park_until(Some(deadline));
    }

    fn park_until(&self, deadline: Option<Instant>) {
        let state = self.0.state();
        if state.fetch_sub(1, SeqCst) == EMPTY {
            state.wait(PARKED, deadline);
            state.swap(EMPTY, SeqCst);
        }
    }
}

impl Unparker {
    #[track_caller]
    pub fn unpark(&self) {
        if self.state().swap(NOTIFIED, SeqCst) == PARKED {
            os::wake(self.state().address());
        }
    }

    fn state(&self) -> &AtomicU32 {
        &self.0.0
    }
}
