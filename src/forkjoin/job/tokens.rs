//! Counting a scope's unfinished jobs without writing a shared cache line for each. This is
//! credit-based termination detection.
//!
//! Each unfinished job holds a [`JobToken`]. The shared count covers those, and also the cached
//! tokens that each participating thread keeps in its [`TokenCache`]. Spawning a job takes a token from
//! the cache and finishing one puts it back, neither of which touches the count. A thread refills its
//! cache in blocks, and gives back all that it holds when it leaves, with release. So the count falls
//! to what the owner holds only once every job has ended, and the owner reads it with acquire.
//!
//! The count lives on the owner's stack. Tokens can point at it safely, because the process is
//! aborted if the owner tries to leave while one is out.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::panic::abort_on_unwind;
use crate::sync::Parker;
use crate::sync::atomic::{AtomicUsize, Ordering};

/// How many tokens a cache takes at a time.
const BLOCK: usize = 1024;

/// An `S` that its owner cannot drop while any token for it is out.
pub(crate) struct Counted<S> {
    count: AtomicUsize,
    /// What the owner sleeps on. It outlives this value.
    owner: NonNull<Arc<Parker>>,
    state: S,
}

// SAFETY: `owner` stands for a `&Arc<Parker>`.
unsafe impl<S: Sync> Sync for Counted<S> {}

impl<S> Counted<S> {
    /// Calls `f` with the owner's cache. `f` must not unwind, or return until
    /// [`is_last`](TokenCache::is_last) is true.
    #[inline]
    pub(crate) fn with<R>(state: S, owner: &Arc<Parker>, f: impl FnOnce(&TokenCache<S>) -> R) -> R {
        let counted = Self {
            count: AtomicUsize::new(BLOCK),
            owner: owner.into(),
            state,
        };
        let cache = TokenCache {
            counted: NonNull::from(&counted),
            cached: Cell::new(BLOCK),
        };
        abort_on_unwind(|| {
            let result = f(&cache);
            assert!(cache.is_last(), "a scope ended before its jobs");
            result
        })
    }

    pub(crate) fn new_token(&self) -> JobToken<S> {
        self.add(1);
        JobToken(self.into())
    }

    /// Relaxed, as in `Arc::clone`: the caller's reference shows that the owner cannot leave yet.
    fn add(&self, tokens: usize) {
        self.count.fetch_add(tokens, Ordering::Relaxed);
    }

    pub(crate) fn owner(&self) -> &Arc<Parker> {
        // SAFETY: `with` borrows it for longer than `self` exists.
        unsafe { self.owner.as_ref() }
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl<S> Deref for Counted<S> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        &self.state
    }
}

/// Keeps a scope open until it is released. One that is merely dropped keeps it open for ever.
#[must_use]
pub(crate) struct JobToken<S>(NonNull<Counted<S>>);

// SAFETY: it stands for a `&Counted<S>`.
unsafe impl<S: Sync> Send for JobToken<S> {}

impl<S> JobToken<S> {
    #[inline]
    pub(crate) fn scope(&self) -> &Counted<S> {
        // SAFETY: the owner cannot leave while this token is out.
        unsafe { self.0.as_ref() }
    }

    pub(crate) fn release(self) {
        let owner = Arc::clone(self.scope().owner());
        if self.release_quietly() {
            owner.unpark();
        }
    }

    /// Returns true if it was the last, in which case the caller must unpark the owner.
    pub(crate) fn release_quietly(self) -> bool {
        // SAFETY: the scope is alive up to the subtraction, which borrows nothing but the atomic.
        let count = unsafe { &(*self.0.as_ptr()).count };
        count.fetch_sub(1, Ordering::Release) == 1
    }

    /// Calls `f` with a cache for a thread other than the owner, and then releases what that holds.
    pub(crate) fn with_cache(&self, f: impl FnOnce(&TokenCache<S>)) {
        let cache = TokenCache {
            counted: self.0,
            cached: Cell::new(0),
        };
        f(&cache);
        cache.flush();
    }
}

/// One thread's cached tokens.
pub(crate) struct TokenCache<S> {
    counted: NonNull<Counted<S>>,
    cached: Cell<usize>,
}

impl<S> TokenCache<S> {
    #[inline]
    pub(crate) fn scope(&self) -> &Counted<S> {
        // SAFETY: a cache is only ever lent out by the owner, or by the holder of a token.
        unsafe { self.counted.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> JobToken<S> {
        if self.cached.get() == 0 {
            self.scope().add(BLOCK);
            self.cached.set(BLOCK);
        }
        self.cached.set(self.cached.get() - 1);
        JobToken(self.counted)
    }

    #[inline(always)]
    pub(crate) fn is_for(&self, token: &JobToken<S>) -> bool {
        token.0 == self.counted
    }

    /// Keeps the token of a job that has ended, or releases it if it is another scope's.
    #[inline(always)]
    pub(crate) fn put_back(&self, token: JobToken<S>) {
        if self.is_for(&token) {
            self.cached.set(self.cached.get() + 1);
        } else {
            token.release();
        }
    }

    /// For the owner: whether every job has ended, and every other thread has left.
    #[inline]
    pub(crate) fn is_last(&self) -> bool {
        self.scope().count.load(Ordering::Acquire) == self.cached.get()
    }

    /// Empties the cache. The owner does so before it sleeps, so that whoever releases the last token sees
    /// the count reach zero and unparks it. Any other thread still has a token to release afterwards.
    pub(crate) fn flush(&self) {
        (self.scope().count).fetch_sub(self.cached.take(), Ordering::Relaxed);
    }
}
