//! Ranges of integers and characters.

use std::ops::{Range, RangeInclusive};

use crate::par::iter::consumer::Consumer;
use crate::par::iter::drive::{Drive, Indexed};
use crate::par::iter::mapper::stateless_mapper;
use crate::par::iter::parallel::IntoParallelIterator;
use crate::par::iter::source::{self, Indices, Mapped};

/// A type whose values can be counted through.
///
/// Ranges have one generic implementation on it, and not one for each type, so that the compiler can
/// find the methods of `(0..n).into_par_iter()` before it has inferred the type of `n`.
pub trait Countable: Copy + Ord + Send + Sync {
    /// How many steps lead to `later`, which is not less than `self`.
    fn steps_to(self, later: Self) -> u128;

    /// The value that is `steps` further on, which must exist.
    fn forward(self, steps: usize) -> Self;

    /// The value before, which must exist.
    fn predecessor(self) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Countable for $integer {
            #[inline]
            fn steps_to(self, later: Self) -> u128 {
                later.abs_diff(self) as u128
            }

            #[inline(always)]
            fn forward(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }

            #[inline]
            fn predecessor(self) -> Self {
                self - 1
            }
        }
    )*};
}

integers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

/// The code points that are not characters.
const SURROGATES: Range<u32> = 0xD800..0xE000;

/// Numbers the characters without a gap.
fn rank(character: char) -> u32 {
    match u32::from(character) {
        code if code < SURROGATES.start => code,
        code => code - (SURROGATES.end - SURROGATES.start),
    }
}

fn with_rank(rank: u32) -> char {
    let code = match rank {
        rank if rank < SURROGATES.start => rank,
        rank => rank + (SURROGATES.end - SURROGATES.start),
    };
    char::from_u32(code).expect("the rank is that of a character")
}

impl Countable for char {
    fn steps_to(self, later: Self) -> u128 {
        (rank(later) - rank(self)).into()
    }

    fn forward(self, steps: usize) -> Self {
        with_rank(rank(self) + steps as u32)
    }

    fn predecessor(self) -> Self {
        with_rank(rank(self) - 1)
    }
}

/// Turns an index into the value that is so many steps after this one.
#[derive(Clone, Debug)]
pub struct CountFrom<T>(T);

stateless_mapper!([T: Countable] CountFrom<T>, |first, index: usize| -> T {
    first.0.forward(index)
});

/// A parallel iterator over a range.
#[derive(Clone, Debug)]
#[must_use = "parallel iterators are lazy, and do nothing unless consumed"]
pub struct RangeIter<T> {
    first: T,
    /// `None` if the range is empty.
    last: Option<T>,
}

impl<T: Countable> RangeIter<T> {
    /// `None` if there are more values than a loop has indices.
    #[inline]
    fn checked_len(&self) -> Option<usize> {
        let Some(last) = self.last else {
            return Some(0);
        };
        let steps = usize::try_from(self.first.steps_to(last)).ok()?;
        steps.checked_add(1)
    }
}

impl<T: Countable> Drive for RangeIter<T> {
    type Element = T;
    type Source = Mapped<Indices, CountFrom<T>>;

    const HAS_SOURCE: bool = true;

    /// A range that is too long for one loop, as a search may be given, takes several.
    #[inline]
    fn drive<C: Consumer<T>>(mut self, consumer: C, partial: C::Partial) -> C::Partial {
        let mut partial = partial;
        loop {
            let len = self.checked_len();
            let values = Mapped(Indices(len.unwrap_or(usize::MAX)), CountFrom(self.first));
            partial = source::drive(values, &consumer, partial);
            if len.is_some() || consumer.is_done(&partial) {
                return partial;
            }
            self.first = self.first.forward(usize::MAX);
        }
    }

    #[inline]
    fn into_source(self) -> Self::Source {
        Mapped(Indices(self.item_count()), CountFrom(self.first))
    }
}

impl<T: Countable> Indexed for RangeIter<T> {
    #[inline]
    fn item_count(&self) -> usize {
        (self.checked_len()).expect("the range has more than usize::MAX items")
    }
}

impl<T: Countable> IntoParallelIterator for Range<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    #[inline]
    fn into_par_iter(self) -> RangeIter<T> {
        RangeIter {
            first: self.start,
            last: (!self.is_empty()).then(|| self.end.predecessor()),
        }
    }
}

impl<T: Countable> IntoParallelIterator for RangeInclusive<T> {
    type Iter = RangeIter<T>;
    type Item = T;

    #[inline]
    fn into_par_iter(self) -> RangeIter<T> {
        RangeIter {
            first: *self.start(),
            last: (!self.is_empty()).then_some(*self.end()),
        }
    }
}
