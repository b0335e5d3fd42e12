//! Divides a loop among threads without knowing what its items cost.
//!
//! A loop is not divided in advance. Its caller walks through it under a single `join`, whose second
//! half stands for whatever is left. When another thread asks for work, the walk ends and the rest
//! is halved, and each half starts over in the same way. So a loop that nobody helps with costs one
//! fork, and one that is shared costs a few for each theft.

use super::items::Items;
use super::span::{Span, Walk};
use super::terms::{Cut, Terms};
use crate::forkjoin::as_pool_work;

/// Calls `visit` on walks that cover `items`, and combines the results in order.
///
/// There is no result if there are no items.
#[inline]
pub(super) fn divide<I: Items, R: Send>(
    items: I,
    visit: impl Fn(&mut Walk<'_, I>) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Option<R> {
    divide_with(Cut::InHalf, items, visit, combine)
}

/// Like [`divide`], with a choice of where to cut.
#[inline]
pub(super) fn divide_with<I: Items, R: Send>(
    cut: Cut,
    items: I,
    visit: impl Fn(&mut Walk<'_, I>) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Option<R> {
    let terms = Terms::new(cut);
    let (visit, combine) = (&visit, &combine);
    as_pool_work(|| Span::of(items, |span| run(span, &terms, visit, combine)))
}

fn run<I: Items, R: Send>(
    span: Span<'_, I>,
    terms: &Terms,
    visit: &(impl Fn(&mut Walk<'_, I>) -> R + Sync),
    combine: &(impl Fn(R, R) -> R + Sync),
) -> Option<R> {
    let [walked, kept, rest] = span.walk(terms, visit, |part| run(part, terms, visit, combine));
    let both = |earlier, later| match (earlier, later) {
        (Some(earlier), Some(later)) => Some(terms.stop_on_panic(|| combine(earlier, later))),
        (earlier, later) => earlier.or(later),
    };
    both(
        both(walked.into_inner(), kept.into_inner()),
        rest.into_inner(),
    )
}
