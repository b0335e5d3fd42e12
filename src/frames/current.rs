//! Which frame list the calling thread pushes on.
#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;

use super::frame::{CancelPtr, Marker};
use super::list::{FinishPop, FrameOwner};
use super::poll::{OUTSIDE, PollWords};
use super::signals::Signals;
use crate::sync::const_thread_local;

/// Two views of one list, so that only the slow path needs a dynamic call.
#[derive(Clone, Copy)]
struct Attached {
    signals: NonNull<Signals>,
    list: NonNull<dyn FinishPop>,
}

const_thread_local! {
    /// Where `join` pushes. A thread in no pool has a sentinel, which saves `join` a test for null.
    static POLL_WORDS: Cell<*const PollWords> = Cell::new(OUTSIDE);
    /// The list that the innermost `attach` on this thread borrows.
    static ATTACHED: Cell<Option<Attached>> = Cell::new(None);
}

/// Makes the calling thread's joins use the list that it owns, until `f` returns.
///
/// # Safety
///
/// Meanwhile the slow paths of `join` find this same list, as they do through the current context.
#[inline]
pub(crate) unsafe fn attach<L: 'static, R>(owner: FrameOwner<'_, L>, f: impl FnOnce() -> R) -> R {
    let outer = (POLL_WORDS.with(Cell::get), ATTACHED.with(Cell::get));
    scopeguard::defer! {
        POLL_WORDS.with(|words| words.set(outer.0));
        ATTACHED.with(|attached| attached.set(outer.1));
    }
    point_at(owner);
    f()
}

/// Like [`attach`], for the rest of the thread's life.
///
/// # Safety
///
/// As for `attach`.
pub(crate) unsafe fn attach_for_good<L>(owner: FrameOwner<'static, L>) {
    point_at(owner);
}

#[inline]
fn point_at<L: 'static>(owner: FrameOwner<'_, L>) {
    let (list, signals) = (owner.list(), owner.list().signals());
    POLL_WORDS.with(|words| words.set(signals.poll_words()));
    ATTACHED.with(|attached| {
        attached.set(Some(Attached {
            signals: signals.into(),
            list: NonNull::from(list as &dyn FinishPop),
        }));
    });
}

/// Calls `f` with the poll words that a `join` on this thread must use.
#[inline(always)]
pub(crate) fn with_poll_words<R>(f: impl FnOnce(&PollWords) -> R) -> R {
    let words = POLL_WORDS.with(Cell::get);
    #[cfg(forkweave_loom)]
    if words.is_null() {
        return f(&PollWords::diverting());
    }
    // SAFETY: the pointer is to a static, or into a list whose attachment outlasts this call.
    f(unsafe { &*words })
}

/// Calls `f` with the signals of the list that is attached to this thread, if one is.
#[inline(always)]
pub(super) fn with_signals<R>(f: impl FnOnce(Option<&Signals>) -> R) -> R {
    // SAFETY: the attachment outlasts this call.
    f((ATTACHED.with(Cell::get)).map(|attached| unsafe { attached.signals.as_ref() }))
}

/// Sends this thread's every `join` down its slow path before anybody can see its frame, or stops
/// doing so. It lasts until the attachment ends.
#[inline]
pub(crate) fn divert_joins(divert: bool) {
    with_signals(|signals| {
        if let Some(signals) = signals {
            let target = match divert {
                true => signals.sentinel(),
                false => signals.poll_words(),
            };
            POLL_WORDS.with(|words| words.set(target));
        }
    });
}

/// Diverts this thread's pushes below a stack address.
#[inline]
pub(crate) fn set_floor(floor: usize) {
    with_signals(|signals| _ = signals.map(|signals| signals.poll_words().set_floor(floor)));
}

/// Runs `f` so that the frames which it pushes are published with `cancellation`.
///
/// # Safety
///
/// `cancellation` stays valid for the whole call, in the sense of whoever reads
/// [`PublicFrame::cancellation`](super::PublicFrame::cancellation).
#[inline]
pub(crate) unsafe fn with_cancellation<R>(cancellation: CancelPtr, f: impl FnOnce() -> R) -> R {
    let marker;
    let _unlink = match ATTACHED.with(Cell::get) {
        None => None,
        Some(Attached { signals, list }) => {
            // SAFETY: the attachment outlasts this call.
            let words = unsafe { signals.as_ref() }.poll_words();
            marker = Marker::new(words.head(), cancellation);
            // SAFETY: the guard pops the marker before it goes, even in a panic. A marker is no work,
            // so a steal request that diverts this push can wait for the next frame.
            unsafe { words.push(marker.node()) };
            // SAFETY: this thread owns the list, and has popped whatever it pushed above the marker.
            Some(scopeguard::guard(marker.node(), move |node| unsafe {
                if !words.pop(node) {
                    list.as_ref().finish_pop(node);
                }
            }))
        }
    };
    f()
}
