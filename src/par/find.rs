//! Searching for the earliest match.

use std::ops::ControlFlow::{Break, Continue};

use super::divide::divide_span;
use super::items::IntoItems;
use super::span::{Span, Walk};

/// Long enough that starting a window costs little beside searching it.
const FIRST_WINDOW: usize = 1 << 14;

/// The earliest item that `matches`, as [`Iterator::find`] would give it.
///
/// Some later items may be tested too, but no more are started once the match is known.
///
/// ```
/// let root = forkweave::par::find_first(0..usize::MAX, |&n| n.saturating_mul(n) >= 1_000_000);
/// assert_eq!(root, Some(1000));
/// ```
pub fn find_first<I>(items: I, matches: impl Fn(&I::Item) -> bool + Sync) -> Option<I::Item>
where
    I: IntoItems<Item: Send>,
{
    let search = move |walk: &mut Walk<'_, I::Items>| {
        walk.try_fold(None, |_, item| match matches(&item) {
            true => Break(Some(item)),
            false => Continue(None),
        })
    };
    // Work beyond the match is wasted, so the threads keep together in a window that grows.
    Span::of(items.into_items(), |mut rest| {
        let mut window_len = FIRST_WINDOW;
        while rest.len() > 0 {
            let window = rest.split_off_front(window_len);
            if let Some(item) = divide_span(window, &search, &Option::or).flatten() {
                return Some(item);
            }
            window_len = window_len.saturating_add(window_len / 4);
        }
        None
    })
}
