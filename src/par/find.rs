//! Searching for the earliest match.

use super::control::SplitRule;
use super::divide::divide_with;
use super::items::IntoItems;

/// The earliest item that `matches`, as [`Iterator::find`] would give it.
///
/// Some later items may be tested too, but the threads keep close together, and stop once the match
/// is known.
///
/// ```
/// let root = forkweave::par::find_first(0..usize::MAX, |&n| n.saturating_mul(n) >= 1_000_000);
/// assert_eq!(root, Some(1000));
/// ```
pub fn find_first<I>(items: I, matches: impl Fn(&I::Item) -> bool + Sync) -> Option<I::Item>
where
    I: IntoItems<Item: Send>,
{
    let step = move |_, item, is_last: &mut bool| {
        *is_last = matches(&item);
        is_last.then_some(item)
    };
    let items = items.into_items();
    divide_with(
        SplitRule::NearTheFront,
        items,
        |cursor| cursor.fold(None, &step),
        Option::or,
    )
    .flatten()
}
