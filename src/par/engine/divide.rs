//! Divides a loop among threads without knowing what its items cost.
//!
//! A loop is not divided in advance. Its caller goes through it under a single `join`, whose second
//! half stands for whatever is left. When another thread asks for work, the cursor ends and the rest
//! is halved, and each half starts over in the same way. So a loop that nobody helps with costs one
//! fork, and one that is shared costs a few for each theft.

use super::control::{LoopControl, SplitRule};
use super::cursor::{Cursor, Span};
use super::items::Items;
use crate::forkjoin::as_pool_work;

/// Calls `visit` on cursors that cover `items`, and combines the results in order.
///
/// There is no result if there are no items.
#[inline]
pub(super) fn divide<I: Items, R: Send>(
    items: I,
    visit: impl Fn(&mut Cursor<'_, I>) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Option<R> {
    divide_with(SplitRule::InHalf, items, visit, combine)
}

/// Like [`divide`], with a choice of where to cut.
#[inline]
pub(super) fn divide_with<I: Items, R: Send>(
    rule: SplitRule,
    items: I,
    visit: impl Fn(&mut Cursor<'_, I>) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Option<R> {
    let control = LoopControl::new(rule);
    let (visit, combine) = (&visit, &combine);
    as_pool_work(|| Span::of(items, |span| run(span, &control, visit, combine)))
}

fn run<I: Items, R: Send>(
    span: Span<'_, I>,
    control: &LoopControl,
    visit: &(impl Fn(&mut Cursor<'_, I>) -> R + Sync),
    combine: &(impl Fn(R, R) -> R + Sync),
) -> Option<R> {
    let [visited, kept, rest] =
        span.visit(control, visit, |part| run(part, control, visit, combine));
    let both = |earlier, later| match (earlier, later) {
        (Some(earlier), Some(later)) => Some(control.stop_on_panic(|| combine(earlier, later))),
        (earlier, later) => earlier.or(later),
    };
    both(
        both(visited.into_inner(), kept.into_inner()),
        rest.into_inner(),
    )
}
