//! Searching for the earliest match.

use super::divide::{Limit, divide};
use super::items::{IntoItems, Items, Split, Zip};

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
    // Work beyond the match is wasted, so the threads keep together in a window that doubles.
    let mut rest = items.into_items();
    let mut window_len = FIRST_WINDOW;
    while rest.len() > 0 {
        let len = window_len.min(rest.len());
        let window;
        (window, rest) = rest.split_at(len);
        let limit = Limit::none();
        let search = |block: Zip<_, I::Items>| {
            let mut wanted = block.iter().take_while(|&(index, _)| limit.allows(index));
            let (index, item) = wanted.find(|(_, item)| matches(item))?;
            limit.lower_to(index);
            Some(item)
        };
        if let Some(item) = divide(Zip(0..len, window), &limit, search, Option::or).flatten() {
            return Some(item);
        }
        window_len = window_len.saturating_mul(2);
    }
    None
}
