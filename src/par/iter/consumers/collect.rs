//! Collecting into vectors, from which every other collection is built.
//!
//! Items that have an index are written straight to their places. Others are gathered in pieces, so
//! the memory used follows the output.

use super::in_place;
use super::sink::{Fill, Pieces};
use super::until_failure::UntilFailure;
use crate::par::iter::drive::{Drive, run};
use crate::par::iter::fallible::Try;
use crate::par::iter::source::{Source, consume};
use crate::par::iter::storage::Owned;

pub(crate) fn to_vec<I: Drive>(items: I) -> Vec<I::Element> {
    let mut vec = Vec::new();
    extend(&mut vec, items);
    vec
}

/// The source of an iterator that has none of its own.
pub(crate) fn to_source<I: Drive>(items: I) -> Owned<I::Element> {
    Owned::new(to_vec(items))
}

pub(crate) fn extend<I: Drive>(vec: &mut Vec<I::Element>, items: I) {
    match items.try_into_vec() {
        Ok(items) if vec.capacity() == 0 => *vec = items,
        Ok(mut items) => vec.append(&mut items),
        Err(items) => {
            if const { I::HAS_SOURCE } {
                in_place::extend(vec, items.into_source());
            } else {
                run(items, Fill(|_| Pieces::new())).move_to(vec);
            }
        }
    }
}

pub(crate) fn source_to_vec<S: Source>(source: S) -> Vec<S::Item> {
    let mut vec = Vec::new();
    in_place::extend(&mut vec, source);
    vec
}

/// The items' values, or the earliest failure.
pub(crate) fn try_to_vec<I, T: Send, E: Send>(items: I) -> Result<Vec<T>, E>
where
    I: Drive<Element: Try<Output = T, Failure = E>>,
{
    if const { I::HAS_SOURCE } {
        try_source_to_vec(items.into_source())
    } else {
        let mut vec = Vec::new();
        let attempt = run(items, UntilFailure(Fill(|_| Pieces::new())));
        attempt.into_result()?.move_to(&mut vec);
        Ok(vec)
    }
}

pub(crate) fn try_source_to_vec<S, T: Send, E: Send>(source: S) -> Result<Vec<T>, E>
where
    S: Source<Item: Try<Output = T, Failure = E>>,
{
    let mut vec = Vec::new();
    if vec.try_reserve_exact(source.len()).is_ok() {
        in_place::try_extend(&mut vec, source)?;
    } else {
        // A failure may come long before memory runs out.
        let attempt = consume(source, UntilFailure(Fill(|_| Pieces::new())));
        attempt.into_result()?.move_to(&mut vec);
    }
    Ok(vec)
}

/// Appends the halves of each pair to `left` and `right`.
pub(crate) fn unzip<I, A: Send, B: Send>(left: &mut Vec<A>, right: &mut Vec<B>, items: I)
where
    I: Drive<Element = (A, B)>,
{
    if const { I::HAS_SOURCE } {
        in_place::extend_both(left, right, items.into_source());
    } else {
        let pieces = run(items, Fill(|_| (Pieces::new(), Pieces::new())));
        pieces.0.move_to(left);
        pieces.1.move_to(right);
    }
}

/// The `Ok` items and the `Err` ones.
pub(crate) fn partition<A: Send, B: Send>(
    items: impl Drive<Element = Result<A, B>>,
) -> (Vec<A>, Vec<B>) {
    let pieces = run(items, Fill(|_| (Pieces::new(), Pieces::new())));
    let mut both = (Vec::new(), Vec::new());
    pieces.0.move_to(&mut both.0);
    pieces.1.move_to(&mut both.1);
    both
}
