//! loom models of one frame list, its owner and its thieves.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::{CancelPtr, Claims, Frame, FrameList, FrameOwner, IfLocked, Level, SplitPoint};
use super::{attach, force_publish, with_cancellation};
use crate::sync::const_thread_local;
use crate::sync::model::{Latch, Witness, check_with, spawn};
use crate::sync::thread::{JoinHandle, yield_now};
use crate::sys::model::Barrier::{self, Absent, Granted, Refused};

const EVERY_SYSTEM: &[Barrier] = &[Granted, Absent, Refused];

const_thread_local! {
    /// The cancellation of the stolen frame that this thread is running.
    static STOLEN_UNDER: Cell<Option<CancelPtr>> = Cell::new(None);
    /// Whether this thread has run the frame that it came for.
    static DONE: Cell<bool> = Cell::new(false);
}

/// A list, with the least of a scheduler that will drive it.
struct Rig {
    list: FrameList<()>,
    notified: Latch,
    finished: Latch,
}

impl Rig {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            list: FrameList::new(()),
            notified: Latch::new(),
            finished: Latch::new(),
        })
    }

    fn thief(self: &Arc<Self>, plan: impl FnOnce(&Self) + Send + 'static) -> JoinHandle<()> {
        let rig = Arc::clone(self);
        spawn(move || plan(&rig))
    }

    /// Only the model's first thread calls this, or any method that uses it.
    fn owner(&self) -> FrameOwner<'_, ()> {
        // SAFETY: as just said.
        unsafe { self.list.owner() }
    }

    /// Checks that `b` runs once, and before the return.
    fn join(&self, a: impl FnOnce(), b: impl FnOnce() + Send) {
        let (owner, words, ran) = (self.owner(), self.owner().poll_words(), Witness::new());
        // Leaked, so that a thief that comes too late is reported instead of reading freed memory.
        let second = std::mem::MaybeUninit::new(|| {
            b();
            ran.touch();
        });
        let frame = Box::leak(Box::new(Frame::new(words.head(), &second)));
        let node = frame.node();
        // SAFETY: this thread is the owner, and follows the protocol as `join` does.
        unsafe {
            if !words.push(node) && owner.handle_steal_request(0) {
                self.notified.open();
            }
            a();
            if words.pop(node) || owner.finish_pop(node) {
                frame.take_closure()();
            } else {
                while !node.as_ref().is_done() {
                    self.finished.wait();
                }
                frame.take_result().unwrap();
            }
            (*node.as_ptr()).assert_unshared();
        }
        assert_eq!(ran.count(), 1);
    }

    fn attached(&self, f: impl FnOnce()) {
        // SAFETY: the models use no `join` but the rig's own.
        unsafe { attach(self.owner(), f) };
    }

    fn short_join(&self) {
        self.join(|| (), || ());
    }

    fn steal(&self) -> bool {
        let Some(frame) = self.list.find_in_levels(IfLocked::Wait, Level::steal_frame) else {
            return false;
        };
        STOLEN_UNDER.with(|cancellation| cancellation.set(Some(frame.cancellation())));
        frame.run().release();
        self.finished.open();
        true
    }

    fn force_and_steal(&self) {
        force_publish([&self.list].into_iter());
        while self.steal() {}
    }

    fn assert_empty(&self) {
        assert!(!self.list.signals().has_private());
        assert_eq!(self.list.signals().oldest_public(), None);
    }
}

#[test]
fn a_requested_frame_runs_once() {
    check_with(&[Granted, Absent], 3, || {
        let rig = Rig::new();
        rig.list.signals().request();
        let thief = rig.thief(|rig| {
            rig.list.signals().request();
            while rig.steal() {}
        });
        rig.join(|| rig.short_join(), || ());
        thief.join().unwrap();
        rig.assert_empty();
    });
}

#[test]
fn a_request_that_races_with_an_answer_is_not_lost() {
    check_with(&[Granted, Absent], 4, || {
        let rig = Rig::new();
        rig.list.signals().request();
        let thief = rig.thief(|rig| rig.list.signals().request());
        rig.short_join();
        thief.join().unwrap();
        let unanswered = rig.list.signals().is_requested();
        rig.join(
            || assert_eq!(rig.list.signals().oldest_public().is_some(), unanswered),
            || (),
        );
    });
}

#[test]
fn forcing_never_reaches_a_frame_that_was_popped() {
    check_with(EVERY_SYSTEM, 2, || {
        let rig = Rig::new();
        let thief = rig.thief(Rig::force_and_steal);
        rig.join(|| rig.short_join(), || ());
        thief.join().unwrap();
        rig.assert_empty();
    });
}

#[test]
fn forcing_ends_when_the_owner_responds() {
    check_with(&[Granted], 3, || {
        let rig = Rig::new();
        let thief = rig.thief(Rig::force_and_steal);
        rig.short_join();
        rig.short_join();
        thief.join().unwrap();
        rig.assert_empty();
    });
}

#[test]
fn two_thieves_may_force_at_once() {
    check_with(&[Granted, Absent, Refused], 1, || {
        let rig = Rig::new();
        let thieves = [(); 2].map(|()| rig.thief(Rig::force_and_steal));
        rig.short_join();
        rig.short_join();
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
        rig.assert_empty();
    });
}

#[test]
fn a_stack_that_notifies_on_push_hides_no_work() {
    check_with(&[Granted, Absent], 2, || {
        let (rig, stolen) = (Rig::new(), Latch::new());
        let thief = rig.thief(move |rig| {
            loop {
                force_publish([&rig.list].into_iter());
                let will_notify = rig.list.signals().notifies_on_push();
                while rig.steal() {}
                if DONE.with(Cell::get) {
                    break;
                } else if will_notify {
                    rig.notified.wait();
                } else {
                    yield_now();
                }
            }
        });
        rig.short_join();
        rig.join(
            || stolen.wait(),
            || {
                DONE.with(|done| done.set(true));
                stolen.open();
            },
        );
        thief.join().unwrap();
    });
}

#[test]
fn a_pop_that_ends_forcing_publishes_the_older_frames() {
    check_with(&[Granted, Absent], 2, || {
        let rig = Rig::new();
        let race = || {
            let thief = rig.thief(|rig| _ = force_publish([&rig.list].into_iter()));
            rig.short_join();
            thief.join().unwrap();
            assert!(rig.list.signals().oldest_public().is_some());
        };
        rig.join(race, || ());
    });
}

#[test]
fn a_stolen_frame_has_the_context_that_it_was_forked_under() {
    let [outer, inner] =
        [8, 16].map(|address| CancelPtr::of(ptr::without_provenance::<()>(address)));
    let expect = |cancellation| {
        move || {
            assert!(
                STOLEN_UNDER
                    .with(Cell::get)
                    .is_none_or(|c| c == cancellation)
            )
        }
    };
    check_with(&[Granted, Absent], 2, move || {
        let rig = Rig::new();
        let thief = rig.thief(Rig::force_and_steal);
        // SAFETY: nobody reads through these cancellations.
        rig.attached(|| unsafe {
            with_cancellation(outer, || {
                rig.list.signals().request();
                with_cancellation(inner, || rig.join(|| (), expect(inner)));
                rig.join(|| (), expect(outer));
            });
        });
        thief.join().unwrap();
        rig.assert_empty();
    });
}

/// Claims `0..len` one by one, and checks that the second half gets exactly what is left.
fn divide_indices(rig: &Rig, len: usize, item: impl Fn()) {
    let split = SplitPoint::new(&(0..len));
    let (mut kept, mut rest) = (0, 0..0);
    let first = || {
        let take = |claims: Claims<'_>| {
            let mut next = 0;
            for claims in [claims, claims.despite_requests()] {
                while next < len && claims.claim(next + 1) {
                    item();
                    next += 1;
                }
            }
            let kept = if next < len {
                claims.settle(next.midpoint(len))
            } else {
                len
            };
            assert!(next <= kept, "both halves have an index");
            kept
        };
        // SAFETY: this is the first half of the `join` below.
        kept = unsafe { split.with_claims(take) };
    };
    rig.attached(|| rig.join(first, || rest = split.rest()));
    assert_eq!(rest, kept..len);
}

#[test]
fn a_forcing_thief_takes_only_the_indices_that_were_not_claimed() {
    check_with(EVERY_SYSTEM, 2, || {
        let rig = Rig::new();
        let thief = rig.thief(Rig::force_and_steal);
        divide_indices(&rig, 4, || ());
        thief.join().unwrap();
    });
}

#[test]
fn no_index_is_claimed_once_an_item_has_published_the_rest() {
    check_with(&[Granted, Absent], 2, || {
        let rig = Rig::new();
        let thief = rig.thief(|rig| _ = rig.steal());
        divide_indices(&rig, 3, || {
            rig.list.signals().request();
            rig.short_join();
        });
        thief.join().unwrap();
    });
}
