//! A work-stealing deque that can be looked into, with the THE protocol of Cilk-5.
//!
//! A Chase-Lev deque moves one item at a time, unseen, and only at its ends. Here a thief takes a
//! run of items that it has inspected for the price of one, and the owner takes back an item from
//! any position, which is how forks are joined. In return thieves queue for a lock.
//!
//! # Protocol
//!
//! Items lie at the positions `head..tail`, with holes where some were taken back. The newest is
//! never a hole. Only the owner writes `tail` and the slots. `head`, `reserved` and the buffer's
//! address are written under the lock, and `reserved` equals `head` whenever that is free.
//!
//! A thief raises `reserved` over the positions that it wants, and the owner lowers `tail` under those
//! that it wants. Each then fences and reads the other's word, so at least one sees any overlap. The
//! thief yields by taking less. The owner yields by passing through the lock, after which `head`
//! tells what is left, and later thieves see the lowered `tail`.
//!
//! Every store to `tail` releases the slots below it to a thief. A thief's last stores to `head` and
//! `reserved` release its reads to the owner, which acquires one of them before it writes such a slot.
#![expect(unsafe_code)]

#[cfg(all(test, not(forkweave_loom)))]
mod tests;

use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::{AtomicU64, Ordering, fence};
use crate::sync::{Mutex, UnsafeCell};
use crate::sys;

const FIRST_CAPACITY: usize = if cfg!(forkweave_loom) { 2 } else { 64 };
/// A larger buffer is freed once the owner leaves or finds it empty.
const KEPT_CAPACITY: usize = 16 * FIRST_CAPACITY;

/// Where an item was pushed. It is only a hint: the item may have left, or have been moved.
pub(crate) type Position = u64;

/// Stands for the position of an item that is in no deque.
pub(crate) const NOWHERE: Position = Position::MAX;

/// What a deque asks of its items.
///
/// # Safety
///
/// Every method but `discard` is called in the middle of the protocol, so it must neither unwind nor
/// use the deque.
pub(crate) unsafe trait Item {
    /// What the owner names the item by, to take it back.
    fn id(&self) -> usize;

    /// Whether a thief may take the two together.
    fn batches_with(&self, other: &Self) -> bool;

    /// Whether the item is of no more use, so that a full deque should rather discard it than grow.
    fn is_stale(&self) -> bool;

    fn discard(self);
}

/// Initialised from the push of its position on. Stealing leaves a dead copy behind.
type ItemSlot<T> = UnsafeCell<MaybeUninit<Option<T>>>;

struct DequeState<T> {
    head: AtomicU64,
    reserved: AtomicU64,
    tail: AtomicU64,
    lock: Mutex<()>,
    /// Empty, or a power of two long.
    slots: UnsafeCell<Vec<ItemSlot<T>>>,
}

// SAFETY: the protocol gives each item to one thread, and shows it to one at a time.
unsafe impl<T: Send> Sync for DequeState<T> {}

impl<T> DequeState<T> {
    #[inline]
    fn positions(&self) -> Range<Position> {
        self.head.load(Ordering::Acquire)..self.tail.load(Ordering::Acquire)
    }

    /// # Safety
    ///
    /// The caller is the owner or holds the lock, for as long as it uses the result, and something
    /// has been or is being pushed at `position`.
    #[inline]
    unsafe fn slot(&self, position: Position) -> &ItemSlot<T> {
        // SAFETY: only the owner replaces the buffer, under the lock. It is not empty, so the mask
        // keeps the index within it.
        self.slots.with(|slots| unsafe {
            let slots = &*slots;
            slots.get_unchecked(position as usize & (slots.len() - 1))
        })
    }

    /// Makes a copy, so the caller must see to it that the slot's is not used again.
    ///
    /// # Safety
    ///
    /// As for [`slot`](Self::slot), and the item is the caller's to take.
    #[inline]
    unsafe fn read(&self, position: Position) -> Option<T> {
        // SAFETY: as the caller promises.
        unsafe { self.slot(position).with(|slot| (*slot).assume_init_read()) }
    }

    /// # Safety
    ///
    /// As for [`slot`](Self::slot). The caller is the owner, and no thief can reach the slot.
    #[inline]
    unsafe fn write(&self, position: Position, item: Option<T>) {
        // SAFETY: as the caller promises.
        unsafe { self.slot(position).with_mut(|slot| _ = (*slot).write(item)) }
    }

    /// # Safety
    ///
    /// As for [`read`](Self::read), but a hole may be told from an item that is not the caller's,
    /// if the slot has not been reused: thieves do not write.
    #[inline]
    unsafe fn holds(&self, position: Position, test: impl FnOnce(&T) -> bool) -> bool {
        // SAFETY: as the caller promises.
        unsafe {
            (self.slot(position)).with(|slot| (*slot).assume_init_ref().as_ref().is_some_and(test))
        }
    }

    /// The caller holds the lock.
    fn set_head(&self, head: Position) {
        self.head.store(head, Ordering::Release);
        self.reserved.store(head, Ordering::Release);
    }
}

/// The owner's end. Items that it is dropped with are leaked.
pub(crate) struct TheDeque<T> {
    shared: Arc<CachePadded<DequeState<T>>>,
    /// Positions below this are known to have a slot.
    limit: Cell<Position>,
}

impl<T: Item> TheDeque<T> {
    pub(crate) fn new() -> Self {
        let shared = DequeState {
            head: AtomicU64::new(0),
            reserved: AtomicU64::new(0),
            tail: AtomicU64::new(0),
            lock: Mutex::new(()),
            slots: UnsafeCell::new(Vec::new()),
        };
        Self {
            shared: Arc::new(CachePadded::new(shared)),
            limit: Cell::new(0),
        }
    }

    pub(crate) fn stealer(&self) -> TheStealer<T> {
        TheStealer(Arc::clone(&self.shared))
    }

    #[inline]
    fn positions(&self) -> Range<Position> {
        self.shared.positions()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.positions().is_empty()
    }

    #[inline]
    fn capacity(&self) -> usize {
        // SAFETY: only we replace the buffer.
        self.shared.slots.with(|slots| unsafe { (*slots).len() })
    }

    #[inline(always)]
    pub(crate) fn push(&self, item: T) -> Position {
        // Nothing below unwinds. Not having to drop the item lets the compiler build it in its slot.
        let item = ManuallyDrop::new(item);
        let mut tail = self.shared.tail.load(Ordering::Relaxed);
        while tail >= self.limit.get() {
            self.make_room();
            tail = self.shared.tail.load(Ordering::Relaxed);
        }
        // SAFETY: thieves stay below `tail`, and the slot's last item was below a `head` that we
        // have acquired.
        unsafe {
            self.shared
                .write(tail, Some(ManuallyDrop::into_inner(item)))
        };
        self.shared.tail.store(tail + 1, Ordering::Release);
        tail
    }

    /// Takes the newest item.
    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<T> {
        let positions = self.positions();
        if positions.is_empty() {
            self.trim();
            return None;
        }
        self.take_within(positions.end - 1, positions, |_| true)
    }

    /// Takes the item at `position`, if there is one and it has this `id`.
    ///
    /// Newer items are out of thieves' sight meanwhile, so the caller treats this as a push.
    #[inline(always)]
    pub(crate) fn take(&self, position: Position, id: usize) -> Option<T> {
        let positions = self.positions();
        if !positions.contains(&position) {
            self.trim();
            return None;
        }
        self.take_within(position, positions, |item| item.id() == id)
    }

    /// `positions` are fresh, and include `position`.
    #[inline(always)]
    fn take_within(
        &self,
        position: Position,
        positions: Range<Position>,
        wanted: impl FnOnce(&T) -> bool,
    ) -> Option<T> {
        let shared = &**self.shared;
        let is_newest = position + 1 == positions.end;
        let mut floor = position;
        // SAFETY: we have reused no slot from a `head` that is as late as any that we have read.
        while is_newest && floor > positions.start && unsafe { !shared.holds(floor - 1, |_| true) }
        {
            floor -= 1;
        }
        shared.tail.store(floor, Ordering::Release);
        // Pairs with the fence in `steal`.
        fence(Ordering::SeqCst);
        if shared.reserved.load(Ordering::Acquire) > floor {
            floor = floor.max(self.settled_head());
        }
        // SAFETY: positions from `floor` on are ours until `tail` rises. The item's copy is then
        // above `tail`, or has been overwritten.
        unsafe {
            if floor > position || !shared.holds(position, wanted) {
                shared.tail.store(positions.end, Ordering::Release);
                self.trim();
                return None;
            }
            let item = shared.read(position);
            if !is_newest {
                shared.write(position, None);
            }
            let tail = if is_newest { floor } else { positions.end };
            shared.tail.store(tail, Ordering::Release);
            self.trim();
            item
        }
    }

    #[cold]
    fn settled_head(&self) -> Position {
        let _no_thief = self.shared.lock.lock();
        self.shared.head.load(Ordering::Relaxed)
    }

    #[cold]
    fn make_room(&self) {
        let count = |positions: Range<Position>| (positions.end - positions.start) as usize;
        let mut stale = Vec::new();
        if count(self.positions()) == self.capacity() {
            let _no_thief = self.shared.lock.lock();
            // SAFETY: we hold the lock.
            unsafe {
                self.close_holes(&mut stale);
                if 2 * count(self.positions()) >= self.capacity() {
                    self.grow();
                }
            }
        }
        self.limit
            .set(self.positions().start + self.capacity() as u64);
        stale.into_iter().for_each(T::discard);
    }

    /// Takes out the stale items, and moves older ones up, so that the newest keep their positions.
    ///
    /// # Safety
    ///
    /// The caller holds the lock.
    unsafe fn close_holes(&self, stale: &mut Vec<T>) {
        let (shared, positions) = (&self.shared, self.positions());
        let mut head = positions.end;
        for position in positions.rev() {
            // SAFETY: no thief is in. An item's old slot is overwritten, or ends up below `head`.
            unsafe {
                if !shared.holds(position, |item| !item.is_stale()) {
                    stale.extend(shared.read(position));
                    continue;
                }
                head -= 1;
                if head != position {
                    shared.write(head, shared.read(position));
                }
            }
        }
        shared.set_head(head);
    }

    /// Doubles the buffer in place, which for a large one touches no new page but those it fills.
    ///
    /// # Safety
    ///
    /// The caller holds the lock.
    unsafe fn grow(&self) {
        let (old, positions) = (self.capacity(), self.positions());
        // SAFETY: no thief is in, and we hold no other reference.
        self.shared.slots.with_mut(|slots| unsafe {
            let slots = &mut *slots;
            slots.resize_with((2 * old).max(FIRST_CAPACITY), || {
                ItemSlot::new(MaybeUninit::uninit())
            });
            sys::expect_to_fill(slots);
            for index in positions.map(|position| position as usize & (2 * old - 1)) {
                if index >= old {
                    slots.swap(index - old, index);
                }
            }
        });
    }

    #[inline(always)]
    fn trim(&self) {
        if self.capacity() > KEPT_CAPACITY && self.is_empty() {
            self.free_buffer();
        }
    }

    /// The deque is empty.
    #[cold]
    fn free_buffer(&self) {
        let _no_thief = self.shared.lock.lock();
        // SAFETY: as in `grow`.
        (self.shared.slots).with_mut(|slots| unsafe { *slots = Vec::new() });
        self.limit.set(0);
    }
}

/// The thieves' end.
pub(crate) struct TheStealer<T>(Arc<CachePadded<DequeState<T>>>);

impl<T: Item> TheStealer<T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.positions().is_empty()
    }

    /// Takes the oldest item, and then those after it for as long as they batch with it, up to the
    /// `batch_size` for the deque's length.
    ///
    /// Gives `None` only if there was a moment with no item in sight.
    pub(crate) fn steal(&self, batch_size: impl Fn(usize) -> usize) -> Option<(T, Vec<T>)> {
        let shared = &**self.0;
        while !self.is_empty() {
            let _alone = shared.lock.lock();
            let Range { start, end } = shared.positions();
            let more = batch_size(end.saturating_sub(start) as usize);
            let reserved = start + 1 + more as u64;
            shared.reserved.store(reserved, Ordering::Release);
            // Pairs with the fence in `take_within`.
            fence(Ordering::SeqCst);
            let end = reserved.min(shared.tail.load(Ordering::Acquire));

            let (mut head, mut first, mut more) = (start, None, Vec::new());
            // SAFETY: we hold the lock, and the positions up to `end` are ours until `reserved` falls.
            // What we have copied is below `head` by then.
            unsafe {
                let differs =
                    |first: &T, head| shared.holds(head, |item| !first.batches_with(item));
                while head < end && !first.as_ref().is_some_and(|first| differs(first, head)) {
                    match shared.read(head) {
                        Some(item) if first.is_some() => {
                            more.reserve_exact((end - head) as usize);
                            more.push(item);
                        }
                        item => first = first.or(item),
                    }
                    head += 1;
                }
            }
            shared.set_head(head);
            if let Some(first) = first {
                return Some((first, more));
            }
        }
        None
    }
}
