//! A cell that is set once. Reading it is free, since its line is never written again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::engine::in_order;
use crate::os;

#[derive(Debug)]
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    /// std's would block the host's thread while another simulated one is initialising.
    is_claimed: AtomicBool,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> OnceLock<T> {
    pub const fn new() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            is_claimed: AtomicBool::new(false),
        }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn take(&mut self) -> Option<T> {
        std::mem::take(self).into_inner()
    }

    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        let mut value = Some(value);
        self.get_or_init(|| value.take().expect("it is called at most once"));
        value.map_or(Ok(()), Err)
    }

    pub fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        if !self.is_claimed.swap(true, Relaxed) {
            let value = init();
            in_order(|_| self.value.get_or_init(|| value));
            os::wake_all(self.address());
        }
        self.wait()
    }

    pub fn wait(&self) -> &T {
        loop {
            match self.get() {
                Some(value) => return value,
                None => os::wait(self.address(), None, || self.get().is_none()),
            }
        }
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(&self.is_claimed).addr()
    }
}
