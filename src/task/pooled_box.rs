//! A box whose memory comes from per-thread free lists, for tasks.
//!
//! Tasks are made in their hundreds on one thread, and often freed on another. With glibc that
//! takes the maker's arena lock on both sides for each one. Here each thread caches a few free
//! blocks of each size class, and threads trade them through a global *depot*, a batch at a time.
//! Measured on two cores, a plain `Box` takes 1.2 times as long for each fork of a `RecursiveTask`,
//! 1.5 times for each `spawn`, and 1.7 to 9 times for tasks that capture 256 bytes.
//!
//! # Why it is sound
//!
//! - **One holder.** A block is in one [`PooledBox`], one thread's cache or one [`FreeBatch`]. It
//!   leaves each by a move or a `pop`, so its address is never in two of them.
//! - **One layout.** A block is allocated and freed with its class's layout. A box's class is a
//!   constant of its type, so the block returns to a list of the class that it came from.
//! - **Ordering.** A block changes threads inside a box, whose sender must synchronise as for any
//!   value, or under the depot's lock. So its last use happens before its next. There is no other
//!   shared state, and so nothing for a loom model to explore.
//! - **Re-entry.** A value is built and dropped while the cache is not borrowed. If the global
//!   allocator calls back in, or the thread is exiting, the cache is bypassed.
//!
//! Nobody waits for the depot's lock: a thread that finds it taken uses the allocator. So `fork()`
//! cannot leave a child stuck on it.
//!
//! # How much it keeps
//!
//! Of each class, a thread keeps two batches at most, and frees them when it exits. The depot keeps
//! [`DEPOT_BYTES`] at most, until a pool is dropped and calls [`empty_depot`].
#![expect(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::sync::{StaticMutex, const_thread_local};

/// What allocators give without extra work. It is also the smallest block.
const ALIGN: usize = 16;
/// Beyond this, filling a block costs more than allocating it.
const LARGEST: usize = 8 << 10;
/// Each doubling of the size is split into `2^PRECISION` classes.
const PRECISION: u32 = 2;
const CLASSES: usize = SizeClass::fitting(LARGEST).0 + 1;
/// A batch holds this many blocks, or else this many bytes. A thread keeps two of each class at
/// most.
const BATCH_LEN: usize = 64;
const BATCH_BYTES: usize = 32 << 10;
/// The most that the depot keeps of each class.
const DEPOT_BYTES: usize = 2 << 20;

/// Tools that check memory see a use after free only if every block goes back to the allocator.
/// Miri and loom never recycle. `.ci/sanitizers` turns it off for AddressSanitizer, except in the
/// unit tests, so that the same run checks this module too.
const RECYCLES: bool = !cfg!(any(
    miri,
    forkweave_loom,
    all(forkweave_no_recycling, not(test))
));

/// A size of block.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct SizeClass(usize);

impl SizeClass {
    /// `None` if a `T` goes straight to the allocator.
    const fn of<T>() -> Option<Self> {
        let fits = size_of::<T>() <= LARGEST && align_of::<T>() <= ALIGN;
        if fits && RECYCLES {
            Some(Self::fitting(size_of::<T>()))
        } else {
            None
        }
    }

    const fn fitting(size: usize) -> Self {
        let units = size.saturating_sub(1) / ALIGN;
        let shift = (units | 1).ilog2().saturating_sub(PRECISION);
        Self(((shift as usize) << PRECISION) + (units >> shift))
    }

    const fn size(self) -> usize {
        let shift = (self.0 >> PRECISION).saturating_sub(1);
        ((self.0 - (shift << PRECISION) + 1) << shift) * ALIGN
    }

    fn layout(self) -> Layout {
        Layout::from_size_align(self.size(), ALIGN).expect("a class is small")
    }

    #[inline]
    fn batch_len(self) -> usize {
        BATCH_LEN.min(BATCH_BYTES / self.size())
    }
}

/// Unused blocks of one class, which are freed when this is dropped.
struct FreeBatch {
    class: SizeClass,
    blocks: Vec<NonNull<u8>>,
}

// SAFETY: the blocks are ours alone, and hold no value.
unsafe impl Send for FreeBatch {}

impl Drop for FreeBatch {
    fn drop(&mut self) {
        for block in &self.blocks {
            // SAFETY: the block is ours, and was allocated with its class's layout.
            unsafe { alloc::dealloc(block.as_ptr(), self.class.layout()) };
        }
    }
}

static DEPOT: [StaticMutex<Vec<FreeBatch>>; CLASSES] =
    [const { StaticMutex::new(Vec::new()) }; CLASSES];

/// Gives the depot's blocks back to the allocator.
pub(crate) fn empty_depot() {
    for batches in &DEPOT {
        drop(
            batches
                .try_lock()
                .map(|mut batches| mem::take(&mut *batches)),
        );
    }
}

/// One thread's free blocks, by class.
struct ThreadCache([Vec<NonNull<u8>>; CLASSES]);

const_thread_local! {
    static CACHE: RefCell<ThreadCache> = RefCell::new(ThreadCache([const { Vec::new() }; CLASSES]));
}

impl ThreadCache {
    /// `None` once the thread's cache is gone, or if the allocator has called back into the crate.
    #[inline]
    fn with<R>(f: impl FnOnce(&mut Self) -> Option<R>) -> Option<R> {
        (CACHE.try_with(|cache| f(&mut *cache.try_borrow_mut().ok()?))).ok()?
    }

    #[inline]
    fn take(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        self.0[class.0]
            .pop()
            .or_else(|| self.take_from_depot(class))
    }

    #[cold]
    fn take_from_depot(&mut self, class: SizeClass) -> Option<NonNull<u8>> {
        let mut batch = DEPOT[class.0].try_lock()?.pop()?;
        self.0[class.0].append(&mut batch.blocks);
        self.0[class.0].pop()
    }

    #[inline]
    fn put(&mut self, class: SizeClass, block: NonNull<u8>) {
        if self.0[class.0].len() == 2 * class.batch_len() {
            self.put_in_depot(class);
        }
        self.0[class.0].push(block);
    }

    #[cold]
    fn put_in_depot(&mut self, class: SizeClass) {
        let blocks = self.0[class.0].split_off(class.batch_len());
        let batch = FreeBatch { class, blocks };
        if let Some(mut batches) = DEPOT[class.0].try_lock()
            && (batches.len() + 1) * class.batch_len() * class.size() <= DEPOT_BYTES
        {
            batches.push(batch);
        }
    }
}

impl Drop for ThreadCache {
    fn drop(&mut self) {
        for (class, blocks) in (0..).map(SizeClass).zip(&mut self.0) {
            let blocks = mem::take(blocks);
            drop(FreeBatch { class, blocks });
        }
    }
}

/// Owns a `T` on the heap, as a `Box` does.
pub(crate) struct PooledBox<T>(NonNull<T>);

// SAFETY: it owns its value, and a block may be freed on any thread.
unsafe impl<T: Send> Send for PooledBox<T> {}

impl<T> PooledBox<T> {
    /// Finds the memory first, so that the value is built where it will lie.
    #[inline(always)]
    pub(crate) fn new_with(make: impl FnOnce() -> T) -> Self {
        let block: NonNull<T> = match const { SizeClass::of::<T>() } {
            Some(class) => acquire(class).cast(),
            None => NonNull::from(Box::leak(Box::<T>::new_uninit())).cast(),
        };
        // SAFETY: the block is ours, and fits a `T`. If `make` panics it is only leaked.
        unsafe { block.write(make()) };
        Self(block)
    }

    #[inline]
    pub(crate) fn into_inner(self) -> T {
        let block = ReleaseOnDrop(self.into_raw());
        // SAFETY: the value is ours, and is not used again.
        unsafe { block.0.read() }
    }

    #[inline]
    pub(super) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// `value` came from [`into_raw`](Self::into_raw), and nothing else uses it.
    #[inline]
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self(value)
    }
}

/// Takes a block from the cache or the allocator.
///
/// It is `extern "C"` to tell the compiler that it cannot unwind. Otherwise callers would first
/// build their value on the stack, to be able to drop it, and then copy it to the block.
extern "C" fn acquire(class: SizeClass) -> NonNull<u8> {
    // SAFETY: no class has size zero.
    let allocate = || NonNull::new(unsafe { alloc::alloc(class.layout()) });
    let block = ThreadCache::with(|cache| cache.take(class)).or_else(allocate);
    block.unwrap_or_else(|| alloc::handle_alloc_error(class.layout()))
}

impl<T> Deref for PooledBox<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we own the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for PooledBox<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own the value.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for PooledBox<T> {
    #[inline]
    fn drop(&mut self) {
        let block = ReleaseOnDrop(self.0);
        // SAFETY: the value is ours, and is not used again. The block is released even on a panic.
        unsafe { block.0.drop_in_place() };
    }
}

/// The block of a [`PooledBox`] whose value is leaving. Dropping this releases it.
struct ReleaseOnDrop<T>(NonNull<T>);

impl<T> Drop for ReleaseOnDrop<T> {
    #[inline]
    fn drop(&mut self) {
        let Some(class) = (const { SizeClass::of::<T>() }) else {
            // SAFETY: such a block came from a box of this type.
            return drop(unsafe { Box::<mem::MaybeUninit<T>>::from_raw(self.0.as_ptr().cast()) });
        };
        let block = self.0.cast();
        let kept = ThreadCache::with(|cache| {
            cache.put(class, block);
            Some(())
        });
        if kept.is_none() {
            // SAFETY: the block is ours, and was allocated with its class's layout.
            unsafe { alloc::dealloc(block.as_ptr(), class.layout()) };
        }
    }
}

/// Evaluates `$body` with `$value` as it is if a `$Stored` fits in a `$Space`, and otherwise with
/// `$value` in a [`PooledBox`]. It is a macro because `$body` is compiled for both types.
macro_rules! inline_or_pooled {
    ($value:ident: $Stored:ty, $Space:ty, $body:expr) => {
        if const {
            size_of::<$Stored>() <= size_of::<$Space>()
                && align_of::<$Stored>() <= align_of::<$Space>()
        } {
            $body
        } else {
            let $value = $crate::task::PooledBox::new_with(|| $value);
            $body
        }
    };
}
pub(crate) use inline_or_pooled;

/// Gets a value back in either branch of [`inline_or_pooled`].
pub(crate) trait Unbox<T> {
    fn unbox(self) -> T;
}

impl<T> Unbox<T> for T {
    #[inline(always)]
    fn unbox(self) -> T {
        self
    }
}

impl<T> Unbox<T> for PooledBox<T> {
    #[inline(always)]
    fn unbox(self) -> T {
        self.into_inner()
    }
}

#[cfg(all(test, not(forkweave_loom)))]
mod tests {
    use std::sync::{Arc, mpsc};
    use std::thread;

    use super::*;

    #[test]
    fn every_size_gets_the_least_class_that_holds_it() {
        for size in 0..=LARGEST {
            let class = SizeClass::fitting(size);
            assert!(class.0 < CLASSES && class.size() >= size && class.batch_len() > 0);
            assert!(class.0 == 0 || SizeClass(class.0 - 1).size() < size);
        }
    }

    #[test]
    fn values_of_any_layout_cross_threads_intact_and_are_dropped_once() {
        #[repr(align(256))]
        struct Aligned(usize);

        fn send_many<T: Send>(make: fn(usize) -> T, read: fn(&T) -> usize) {
            let (alive, (sender, boxes)) = (Arc::new(()), mpsc::sync_channel(5 * BATCH_LEN));
            thread::scope(|scope| {
                let values = (0..40 * BATCH_LEN).map(|number| (make(number), Arc::clone(&alive)));
                let made = values.map(|value| PooledBox::new_with(|| value));
                scope.spawn(move || made.for_each(|value| sender.send(value).unwrap()));
                for (number, value) in boxes.iter().enumerate() {
                    assert!(value.0.is_aligned());
                    assert_eq!(read(&(*value).0), number);
                    if number % 2 == 0 {
                        assert_eq!(read(&value.into_inner().0), number);
                    }
                }
            });
            assert_eq!(Arc::strong_count(&alive), 1);
        }
        send_many(|number| number, |number| *number);
        send_many(|number| [number; 41], |words| words[40]);
        send_many(
            |number| [number; LARGEST / 4],
            |words| words[LARGEST / 4 - 1],
        );
        send_many(Aligned, |aligned| aligned.0);
    }
}
