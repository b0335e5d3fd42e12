//! The part of a scope that all its threads share. It lives on the owner's stack.
//!
//! # Counting without sharing
//!
//! `credits` counts the scope's unfinished jobs, plus the credits that threads hold in hand.
//! Spawning turns one of the thread's credits into a job, and finishing a job turns it back, both
//! without touching the shared count. A thread takes credits in blocks and gives back all that it
//! holds when it leaves, with release. The count can only fall to what the owner holds once every
//! job has ended, and the owner reads it with acquire.
#![expect(unsafe_code)]

use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::inbox::Inbox;
use crate::exhaustion::StackExhausted;
use crate::forkjoin::enter::external_wait;
use crate::forkjoin::registry::shared::Registry;
use crate::forkjoin::worker::context::WorkerContext;
use crate::frames::Context;
use crate::panic::Payload;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::sync::{Mutex, Parker};
use crate::task::Ambient;

/// How many credits a thread takes at a time.
pub(super) const BLOCK: usize = 1024;

pub(in crate::forkjoin) struct Shared {
    credits: AtomicUsize,
    scheduler: NonNull<Registry>,
    /// What the owner sleeps on.
    owner: NonNull<Arc<Parker>>,
    /// The cancellation that the scope was opened under.
    pub(super) context: Context,
    /// As in [`Ancestry`](crate::forkjoin::job::ancestry::Ancestry).
    pub(super) depth: usize,
    pub(super) inbox: Inbox,
    panicked: AtomicBool,
    /// A job has run out of stack, so the others would too. Only a hint, so it is relaxed.
    exhausted: AtomicBool,
    panic: Mutex<Option<Payload>>,
}

impl Shared {
    /// The owner starts with [`BLOCK`] credits.
    ///
    /// # Safety
    ///
    /// Both references outlive the value, and it stays in place until it [is done](Self::is_done).
    #[inline]
    pub(super) unsafe fn new(scheduler: &Registry, owner: &Arc<Parker>, depth: usize) -> Self {
        Self {
            credits: AtomicUsize::new(BLOCK),
            scheduler: scheduler.into(),
            owner: owner.into(),
            context: Ambient::current_context(),
            depth,
            inbox: Inbox::default(),
            panicked: AtomicBool::new(false),
            exhausted: AtomicBool::new(false),
            panic: Mutex::new(None),
        }
    }

    #[inline]
    pub(in crate::forkjoin) fn scheduler(&self) -> &Registry {
        // SAFETY: promised to `new`.
        unsafe { self.scheduler.as_ref() }
    }

    pub(super) fn owner(&self) -> &Arc<Parker> {
        // SAFETY: promised to `new`.
        unsafe { self.owner.as_ref() }
    }

    /// The caller can reach the scope, so the count cannot reach zero meanwhile.
    pub(super) fn take_credits(&self, count: usize) {
        self.credits.fetch_add(count, Ordering::Relaxed);
    }

    pub(super) fn new_credit(&self) -> ScopeToken {
        self.take_credits(1);
        ScopeToken(self.into())
    }

    /// Whether every job has ended, given the credits that the owner holds.
    #[inline]
    pub(super) fn is_done(&self, held: usize) -> bool {
        self.credits.load(Ordering::Acquire) == held
    }

    /// Gives back the owner's credits and waits for the others, through `cx` if it is in the pool.
    #[cold]
    pub(super) fn wait(&self, cx: Option<&WorkerContext<'_>>, held: usize) {
        self.credits.fetch_sub(held, Ordering::Release);
        let Some(cx) = cx else {
            return external_wait::wait(self.owner(), &|| self.is_done(0), &|| {
                self.inbox.courier()
            });
        };
        let interrupted = || self.is_done(0) || self.inbox.has_courier();
        while !self.is_done(0) {
            let address = (!self.is_exhausted()).then_some(ptr::from_ref(self).addr());
            cx.wait_for(address, &interrupted, &|parker| parker.park());
            self.inbox.run_courier(cx);
        }
    }

    #[inline]
    pub(super) fn is_exhausted(&self) -> bool {
        self.exhausted.load(Ordering::Relaxed)
    }

    #[cold]
    pub(in crate::forkjoin) fn record_panic(&self, payload: Payload) {
        if payload.is::<StackExhausted>() {
            self.exhausted.store(true, Ordering::Relaxed);
        }
        if self.panicked.swap(true, Ordering::Relaxed) {
            self.scheduler().config.thread.panic_handler.report(payload);
        } else {
            *self.panic.lock() = Some(payload);
        }
    }

    /// The first panic, once the scope is done.
    #[inline]
    pub(super) fn take_panic(&self) -> Option<Payload> {
        self.panicked
            .load(Ordering::Relaxed)
            .then(|| self.panic.lock().take())?
    }
}

/// One credit in a scope, which keeps the scope open until it is given back.
pub(in crate::forkjoin) struct ScopeToken(pub(super) NonNull<Shared>);

// SAFETY: `Shared` is used only through atomics and a mutex, and what it points at is `Sync`.
unsafe impl Send for ScopeToken {}

impl ScopeToken {
    pub(super) fn shared(&self) -> &Shared {
        // SAFETY: the owner cannot leave the scope while this credit is out.
        unsafe { self.0.as_ref() }
    }

    pub(in crate::forkjoin) fn another(&self) -> Self {
        self.shared().new_credit()
    }

    pub(in crate::forkjoin) fn scope_address(&self) -> usize {
        self.0.addr().get()
    }

    pub(in crate::forkjoin) fn give_back(self) {
        self.give_back_with(0);
    }

    /// Gives back `more` credits as well, which the caller holds.
    pub(super) fn give_back_with(self, more: usize) {
        let owner = Arc::clone(self.shared().owner());
        // SAFETY: the scope is alive up to the subtraction, which borrows nothing but the atomic.
        let credits = unsafe { &(*self.0.as_ptr()).credits };
        if credits.fetch_sub(1 + more, Ordering::Release) == 1 + more {
            owner.unpark();
        }
    }
}
