//! Sequences whose items any thread can take by index, and how a loop runs over one.
//!
//! Taking an item is `unsafe`, since it may move a value or lend it mutably. [`drive`] is the only
//! caller outside the sources themselves. It owns its source, and the engine gives it each index at
//! most once. A source that is built on others owns them, and maps distinct indices of its own to
//! distinct indices of theirs, within their bounds. Only this crate can implement [`Source`].

#![expect(unsafe_code)]

use super::consumer::Consumer;
use super::inlined::InlinedMap;
use super::mapper::Mapper;
use crate::forkjoin::discard;
use crate::par::engine::{self, Cursor, Part, Start};
use crate::stack;

/// A sequence whose items any thread can take by index.
///
/// # Safety
///
/// [`len`](Self::len) never changes.
pub unsafe trait Source: Sync {
    type Item: Send;

    /// State that stays on one thread, and lasts for one or more items.
    type Local;

    fn len(&self) -> usize;

    fn local(&self) -> Self::Local;

    /// # Safety
    ///
    /// `index` is below `len()`, and is taken at most once.
    unsafe fn take(&self, local: &mut Self::Local, index: usize) -> Self::Item;
}

/// Adds the items of `source` to `partial`, in parallel.
///
/// `consumer` is given one item for each index. Those of a part are consecutive from its start.
#[inline]
pub(crate) fn drive<S: Source, C: Consumer<S::Item>>(
    source: S,
    consumer: C,
    partial: C::Partial,
) -> C::Partial {
    let mut whole = SourcePart {
        source: &source,
        consumer: &consumer,
        partial: Some(partial),
    };
    let code = (consume_batch::<S, C> as *const ()).addr();
    engine::run(&mut whole, source.len(), C::POLICY, code);
    whole.partial.take().expect("only a panic loses the result")
}

/// The result of giving `consumer` all the items of `source`.
#[inline]
pub(crate) fn consume<S: Source, C: Consumer<S::Item>>(source: S, consumer: C) -> C::Partial {
    let empty = consumer.start(Start::FIRST);
    drive(source, consumer, empty)
}

struct SourcePart<'a, S: Source, C: Consumer<S::Item>> {
    source: &'a S,
    consumer: &'a C,
    /// `None` before the first item, and while the consumer has it.
    partial: Option<C::Partial>,
}

impl<S: Source, C: Consumer<S::Item>> Part for SourcePart<'_, S, C> {
    fn consume(&mut self, cursor: &mut Cursor<'_>) {
        stack::with_room_if_large::<(S::Item, S::Local, C::Local, C::Partial), _>(|| {
            let (source, consumer) = (self.source, self.consumer);
            let mut locals = (source.local(), consumer.local());
            if self.partial.is_none() {
                self.partial = Some(consumer.start(cursor.start()));
            }
            while !self.is_done() && cursor.advance() {
                // SAFETY: `drive` made this part or its predecessor for one run of the engine over
                // this source's length, and the cursor comes from that run.
                unsafe { consume_batch(source, consumer, &mut locals, &mut self.partial, cursor) };
            }
        });
    }

    fn is_done(&self) -> bool {
        matches!(&self.partial, Some(partial) if self.consumer.is_done(partial))
    }

    fn with_successor(&mut self, f: &mut dyn FnMut(&mut dyn Part, &mut dyn Part)) {
        stack::with_room_if_large::<C::Partial, _>(|| {
            let mut successor = Self {
                partial: None,
                ..*self
            };
            f(self, &mut successor);
            if let Some(later) = successor.partial.take() {
                self.partial = Some(match self.partial.take() {
                    Some(earlier) => self.consumer.combine(earlier, later),
                    None => later,
                });
            }
        });
    }
}

impl<S: Source, C: Consumer<S::Item>> Drop for SourcePart<'_, S, C> {
    /// A result is left only by a panic, during which a second one would abort the process.
    #[inline]
    fn drop(&mut self) {
        if let Some(unread) = self.partial.take() {
            discard(unread);
        }
    }
}

/// The sequential loop. It is out of line so that the source and the consumer are arguments, which
/// tells the compiler that no item changes the closures in them.
///
/// # Safety
///
/// The cursor's indices are below the length of `source`, and nothing else takes them.
#[inline(never)]
unsafe fn consume_batch<S: Source, C: Consumer<S::Item>>(
    source: &S,
    consumer: &C,
    (sources_local, consumers_local): &mut (S::Local, C::Local),
    partial: &mut Option<C::Partial>,
    cursor: &mut Cursor<'_>,
) {
    let items = InlinedMap(
        cursor.batch(),
        // SAFETY: as the caller promises, and a batch gives no index twice.
        #[inline(always)]
        move |index| unsafe { source.take(sources_local, index) },
    );
    if let Some(earlier) = partial.take() {
        *partial = Some(consumer.consume(consumers_local, earlier, items));
    }
}

/// The numbers below a length.
#[derive(Clone, Debug)]
pub struct Indices(pub(super) usize);

// SAFETY: the length is a field.
unsafe impl Source for Indices {
    type Item = usize;
    type Local = ();

    #[inline]
    fn len(&self) -> usize {
        self.0
    }

    #[inline]
    fn local(&self) {}

    #[inline(always)]
    unsafe fn take(&self, (): &mut (), index: usize) -> usize {
        index
    }
}

/// The items of a source, each passed through a mapper.
#[derive(Clone, Debug)]
pub struct Mapped<S, M>(pub(crate) S, pub(crate) M);

// SAFETY: the length is that of a source.
unsafe impl<S: Source, M: Mapper<S::Item>> Source for Mapped<S, M> {
    type Item = M::Output;
    type Local = (S::Local, M::Local);

    fn len(&self) -> usize {
        self.0.len()
    }

    fn local(&self) -> Self::Local {
        (self.0.local(), self.1.local())
    }

    #[inline(always)]
    unsafe fn take(&self, local: &mut Self::Local, index: usize) -> M::Output {
        // SAFETY: the index is the caller's.
        let item = unsafe { self.0.take(&mut local.0, index) };
        self.1.apply(&mut local.1, item)
    }
}

/// A tuple of sources side by side, as far as the shortest goes.
#[derive(Clone, Debug)]
pub struct Zipped<T>(pub(crate) T);

macro_rules! zipped {
    ($($source:ident $field:tt),+) => {
        // SAFETY: the length follows from those of sources.
        unsafe impl<$($source: Source),+> Source for Zipped<($($source,)+)> {
            type Item = ($($source::Item,)+);
            type Local = ($($source::Local,)+);

            fn len(&self) -> usize {
                usize::MAX$(.min(self.0.$field.len()))+
            }

            fn local(&self) -> Self::Local {
                ($(self.0.$field.local(),)+)
            }

            #[inline(always)]
            unsafe fn take(&self, local: &mut Self::Local, index: usize) -> Self::Item {
                // SAFETY: the index is the caller's, and is in bounds for the shortest.
                unsafe { ($(self.0.$field.take(&mut local.$field, index),)+) }
            }
        }
    };
}

/// Calls a macro with the type parameters and fields of each size of tuple that can be zipped.
macro_rules! for_each_tuple {
    ($macro:ident) => {
        $macro!(A 0, B 1);
        $macro!(A 0, B 1, C 2);
        $macro!(A 0, B 1, C 2, D 3);
        $macro!(A 0, B 1, C 2, D 3, E 4);
        $macro!(A 0, B 1, C 2, D 3, E 4, F 5);
    };
}
pub(super) use for_each_tuple;

for_each_tuple!(zipped);

/// One source after another.
#[derive(Clone, Debug)]
pub struct Chained<A, B>(pub(super) A, pub(super) B);

// SAFETY: the length follows from those of sources.
unsafe impl<A: Source, B: Source<Item = A::Item>> Source for Chained<A, B> {
    type Item = A::Item;
    type Local = (A::Local, B::Local);

    fn len(&self) -> usize {
        let len = self.0.len().checked_add(self.1.len());
        len.expect("the chain has more than usize::MAX items")
    }

    fn local(&self) -> Self::Local {
        (self.0.local(), self.1.local())
    }

    #[inline(always)]
    unsafe fn take(&self, local: &mut Self::Local, index: usize) -> A::Item {
        // SAFETY: each index below the sum of the lengths stands for its own item of one source.
        unsafe {
            match index.checked_sub(self.0.len()) {
                None => self.0.take(&mut local.0, index),
                Some(index) => self.1.take(&mut local.1, index),
            }
        }
    }
}

/// Some of a source's items: `len` of them, from `first` and `STEP` apart.
///
/// A `STEP` of 0 stands for the field `step`. The others are constants so that loops can be vectorised.
#[derive(Clone, Debug)]
pub struct Strided<S, const STEP: isize> {
    source: S,
    first: usize,
    step: usize,
    len: usize,
}

pub(super) type Sliced<S> = Strided<S, 1>;
pub(super) type Reversed<S> = Strided<S, -1>;
pub(super) type Stepped<S> = Strided<S, 0>;

impl<S: Source> Sliced<S> {
    /// Leaves out `skipped` items, and keeps at most `max_len`.
    pub(super) fn new(source: S, skipped: usize, max_len: usize) -> Self {
        Self {
            first: skipped,
            step: 1,
            len: source.len().saturating_sub(skipped).min(max_len),
            source,
        }
    }
}

impl<S: Source> Reversed<S> {
    pub(super) fn new(source: S) -> Self {
        Self {
            first: source.len().saturating_sub(1),
            step: 1,
            len: source.len(),
            source,
        }
    }
}

impl<S: Source> Stepped<S> {
    #[track_caller]
    pub(super) fn new(source: S, step: usize) -> Self {
        assert!(step > 0, "the step must be at least 1");
        Self {
            first: 0,
            step,
            len: source.len().div_ceil(step),
            source,
        }
    }
}

// SAFETY: the length is a field.
unsafe impl<S: Source, const STEP: isize> Source for Strided<S, STEP> {
    type Item = S::Item;
    type Local = S::Local;

    fn len(&self) -> usize {
        self.len
    }

    fn local(&self) -> S::Local {
        self.source.local()
    }

    #[inline(always)]
    unsafe fn take(&self, local: &mut S::Local, index: usize) -> S::Item {
        let index = match STEP {
            1 => self.first + index,
            -1 => self.first - index,
            _ => index * self.step,
        };
        // SAFETY: no step is zero, so indices stay distinct. Each constructor chooses `len` so that
        // the last is in bounds.
        unsafe { self.source.take(local, index) }
    }
}

/// The items of a source in vectors of `size`. The last may be shorter.
#[derive(Clone, Debug)]
pub struct Chunked<S> {
    source: S,
    size: usize,
}

impl<S> Chunked<S> {
    #[track_caller]
    pub(super) fn new(source: S, size: usize) -> Self {
        assert!(size > 0, "the chunk size must be at least 1");
        Self { source, size }
    }
}

// SAFETY: the length follows from that of a source.
unsafe impl<S: Source> Source for Chunked<S> {
    type Item = Vec<S::Item>;
    type Local = S::Local;

    fn len(&self) -> usize {
        self.source.len().div_ceil(self.size)
    }

    fn local(&self) -> S::Local {
        self.source.local()
    }

    unsafe fn take(&self, local: &mut S::Local, index: usize) -> Vec<S::Item> {
        let start = index * self.size;
        let chunk = start..start + self.size.min(self.source.len() - start);
        // SAFETY: the chunk is in bounds, and overlaps no other.
        (chunk.map(|index| unsafe { self.source.take(local, index) })).collect()
    }
}
