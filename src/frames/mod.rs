//! How a `join` makes its second half stealable with a few plain stores.
//!
//! This is a split deque. A `join` links a [`Frame`], which lives on its own call stack, into its
//! thread's list, and unlinks it when the first half returns. A frame is *private* until it is
//! *published*: marked in its link, and queued under the [`FrameList`]'s lock. Thieves take only
//! public frames. Frames are published oldest first, so the private ones are always the newest.
//!
//! # Polling
//!
//! The owner learns that a thief wants something by polling, as code does at a safepoint. It stores
//! the list's head and then reads one of two [`PollWords`], with only [`barrier::light`] between:
//!
//! - **push** compares the frame's address with the *push word*. That is normally the address at which the
//!   call stack runs low. A thief *diverts* the next push to its slow path by storing `usize::MAX`.
//! - **pop** tests the frame's link against the *pop word*, a mask. That is normally the published mark, and is all
//!   ones while pops are diverted.
//!
//! A poll word only diverts the owner. The reason is in a word of flags, which is set before the poll
//! word and cleared after it is reset. So a request can divert the owner twice, but is never lost.
//!
//! # A steal request
//!
//! A thief sets `REQUESTED` and diverts pushes. At its next push the owner publishes the older half
//! of its private frames, which keeps the walk down the list at constant cost for each frame.
//!
//! # Forced publication
//!
//! An owner that is in a long leaf does not push, so the thief publishes for it. Under the lock it
//! sets `FORCING` and diverts both pushes and pops. It runs [`barrier::heavy`]. Then, under the lock
//! again, it walks the list, unless the owner has responded meanwhile. Only the owner clears
//! `FORCING`, and only under the lock.
//!
//! The walk is safe because of the barrier. For each pop, either its store to the head is visible to
//! the thief, which then never sees that frame, or the pop sees the mask and waits for the lock with
//! its frame intact. Likewise each push is either seen by the walk, or is diverted. The head is stored
//! with release and loaded with acquire, so the thief sees whole frames.
//!
//! Afterwards the list has the flag `NOTIFY_ON_PUSH`: no frame is private, and the owner will tell
//! the pool of its next one. The last searcher may sleep only when every active list has that flag.
//!
//! # If the system refuses the barrier
//!
//! Every push and pop stays diverted. Each then runs a real fence and reads the flags, and the same
//! argument holds with that fence in place of `light`.
//!
//! # Cancellation
//!
//! A stolen frame must see the cancellation that it was forked under. Storing that in every frame
//! would slow every `join`, so a change of [`CancelPtr`] links a marker into the list, and publishing
//! gives each frame the cancellation of the nearest marker below it.
//!
//! [`barrier::light`]: crate::sys::barrier::light
//! [`barrier::heavy`]: crate::sys::barrier::heavy

mod current;
mod frame;
mod list;
#[cfg(all(test, forkweave_loom))]
mod models;
mod poll;
mod public;
mod signals;
mod split_point;

pub(crate) use current::{attach, attach_for_good, divert_joins, set_floor};
pub(crate) use current::{with_cancellation, with_poll_words};
pub(crate) use frame::{CancelPtr, FinishedFrame, Frame, Node, PublicFrame};
pub(crate) use list::{FrameList, FrameOwner, IfLocked, force_publish};
pub(crate) use poll::PollWords;
pub(crate) use public::Level;
pub(crate) use split_point::{Claims, SplitPoint};
