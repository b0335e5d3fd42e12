//! Where in the queue a task goes, and how it is found there again.

/// The hash of a user's key. `Hash` and `Eq` are user code, which must not run under the lock.
pub(crate) type Key = u64;

/// A task's priority and key.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Route {
    pub priority: i32,
    /// As an `Option`, these two would add a word to every task that has a handle.
    has_key: bool,
    key: Key,
}

impl Route {
    #[inline]
    pub fn key(self) -> Option<Key> {
        self.has_key.then_some(self.key)
    }

    #[inline]
    pub fn set_key(&mut self, key: Key) {
        (self.has_key, self.key) = (true, key);
    }
}

/// Where a task waits, for as long as it does.
#[derive(Clone, Copy)]
pub(crate) struct QueueAddress {
    pub(super) route: Route,
    /// Later tasks have greater ids.
    pub id: u64,
}

impl QueueAddress {
    pub fn key(self) -> Option<Key> {
        self.route.key()
    }
}
