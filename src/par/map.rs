//! Loops that collect a result for every item.

use super::collect::collect;
use super::items::IntoItems;
use crate::forkjoin::until_error;

/// Calls `map` on every item, and returns the results in order.
///
/// ```
/// let lengths = forkweave::par::map(&["fork", "weave"], |word| word.len());
/// assert_eq!(lengths, [4, 5]);
/// ```
pub fn map<I: IntoItems, U: Send>(items: I, map: impl Fn(I::Item) -> U + Sync) -> Vec<U> {
    collect(items.into_items(), stateless, move |(), item| {
        Some(map(item))
    })
}

/// Like [`map`], but [stops at the first `Err`](super#errors-and-cancellation).
///
/// ```
/// use forkweave::par;
///
/// assert_eq!(par::try_map(&["1", "20"], |text| text.parse::<u32>()), Ok(vec![1, 20]));
/// assert!(par::try_map(&["1", "x"], |text| text.parse::<u32>()).is_err());
/// ```
///
/// # Errors
///
/// The first in time, which need not be that of the earliest item.
pub fn try_map<I: IntoItems, U: Send, E: Send>(
    items: I,
    map: impl Fn(I::Item) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    until_error(|first| {
        collect(items.into_items(), stateless, move |(), item| {
            first.attempt(|| map(item))
        })
    })
}

#[inline]
fn stateless(cursor: &mut dyn FnMut(&mut ())) {
    cursor(&mut ());
}
