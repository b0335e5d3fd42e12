//! Latent frames: how a `join` makes its second half stealable with a few plain stores.
//!
//! A `join` links a [`Frame`], which lives on its own call stack, into its thread's list, and
//! unlinks it when the first half returns. Every frame is recorded, so any can be reached. A frame
//! is *latent* until it is *published*: marked in its link and put on the [`FrameStack`]'s shelf,
//! under the shelf's lock. Thieves take only from the shelf. Frames are published oldest first, so
//! the latent ones are always the newest.
//!
//! # The two tripwires
//!
//! The owner stores the head and then reads a wire, with only [`barrier::light`] between:
//!
//! - **push** compares the frame's address with `limit`. That is normally the point where the
//!   stack runs low, and is `usize::MAX` when the owner has something to attend to.
//! - **pop** tests the frame's link against `mask`. That is normally the published mark, and is all
//!   ones during a rescue.
//!
//! A wire only diverts the owner. The reason is in `signal`, which is set before the wire and cleared
//! after the wire is reset, so a request can trip twice but is never lost.
//!
//! # Request
//!
//! A thief sets `WANTED` and trips `limit`. At its next push the owner publishes the older half of
//! its latent frames, which keeps the walk down the list at constant cost a frame.
//!
//! # Rescue
//!
//! If the owner is in a long leaf, the thief publishes for it. Under the lock it sets `RESCUE` and
//! trips both wires. It runs [`barrier::heavy`]. Afterwards, under the lock again, it walks the list,
//! unless the owner has answered meanwhile. Only the owner clears `RESCUE`, and only under the lock.
//!
//! The walk is safe because of the barrier. For each pop, either its store to the head is visible to
//! the thief, which then never sees that frame, or the pop sees the mask and waits for the lock with
//! its frame intact. Likewise each push is either seen by the walk, or trips and is announced. The
//! head is stored with release and loaded with acquire, so the thief sees whole frames.
//!
//! After a rescue the stack is `WATCHED`: it hides no work, and cannot gain any unannounced. A
//! worker may sleep only when every busy stack is watched.
//!
//! # If the system refuses the barrier
//!
//! The wires stay tripped. Each push and pop then runs a real fence and reads `signal`, and the
//! same argument holds with that fence in place of `light`.
//!
//! # Context
//!
//! A stolen frame must see the cancellation that it was forked under. Storing that in every frame
//! would slow every `join`, so a change of [`Context`] links a marker into the list, and publishing
//! gives each frame the context of the nearest marker below it.
//!
//! [`barrier::light`]: crate::sys::barrier::light
//! [`barrier::heavy`]: crate::sys::barrier::heavy

mod current;
mod frame;
#[cfg(all(test, forkweave_loom))]
mod models;
mod shelf;
mod split_point;
mod stack;
mod wires;

pub(crate) use current::{Attachment, divert_joins, set_floor, with_context, with_wires};
pub(crate) use frame::{Context, Frame, Node, PublicFrame};
pub(crate) use split_point::{Claims, SplitPoint};
pub(crate) use stack::{FrameStack, rescue};
pub(crate) use wires::PollWords;
