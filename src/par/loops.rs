//! The loops as plain functions. Each is one consumer on one source.

use super::items::IntoItems;
use super::iter::consumers::collect::{source_to_vec, try_source_to_vec};
use super::iter::consumers::for_each::ForEach;
use super::iter::consumers::reduce::Reduce;
use super::iter::consumers::search::FindFirst;
use super::iter::consumers::until_failure::UntilFailure;
use super::iter::mapper::Call;
use super::iter::source::{Mapped, consume};

/// Calls `body` on every item.
///
/// ```
/// let mut prices = vec![10, 20, 30];
/// forkweave::par::for_each(&mut prices, |price| *price *= 2);
/// assert_eq!(prices, [20, 40, 60]);
/// ```
pub fn for_each<I: IntoItems>(items: I, body: impl Fn(I::Item) + Sync) {
    consume(items.into_items(), ForEach(body));
}

/// Like [`for_each`], but [stops at the earliest `Err`](crate::iter#errors-and-panics).
///
/// ```
/// use forkweave::par;
///
/// let checked = par::try_for_each(&[3, 0, 5], |&n| if n > 0 { Ok(()) } else { Err("zero") });
/// assert_eq!(checked, Err("zero"));
/// ```
///
/// # Errors
///
/// That of the earliest item to fail.
pub fn try_for_each<I: IntoItems, E: Send>(
    items: I,
    body: impl Fn(I::Item) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let results = Mapped(items.into_items(), Call(body));
    consume(results, UntilFailure(ForEach(drop))).into_result()
}

/// Calls `map` on every item, and returns the results in order.
///
/// ```
/// let lengths = forkweave::par::map(&["fork", "weave"], |word| word.len());
/// assert_eq!(lengths, [4, 5]);
/// ```
pub fn map<I: IntoItems, U: Send>(items: I, map: impl Fn(I::Item) -> U + Sync) -> Vec<U> {
    source_to_vec(Mapped(items.into_items(), Call(map)))
}

/// Like [`map`], but [stops at the earliest `Err`](crate::iter#errors-and-panics).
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
/// That of the earliest item to fail.
pub fn try_map<I: IntoItems, U: Send, E: Send>(
    items: I,
    map: impl Fn(I::Item) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    try_source_to_vec(Mapped(items.into_items(), Call(map)))
}

/// Maps every item to a value, and combines the values in order.
///
/// `combine` must be associative, but need not be commutative. `identity` may be called any number
/// of times, and its value must change nothing when combined with another. The result is
/// [the same every time](crate::iter#repeatable-results), even for a floating-point sum.
///
/// ```
/// use forkweave::par;
///
/// let digits = par::map_reduce(0..10, String::new, |i| i.to_string(), |a, b| a + &b);
/// assert_eq!(digits, "0123456789");
/// ```
pub fn map_reduce<I: IntoItems, R: Send>(
    items: I,
    identity: impl Fn() -> R + Sync,
    map: impl Fn(I::Item) -> R + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> R {
    let (operands, identity) = (Mapped(items.into_items(), Call(map)), &identity);
    consume(operands, Reduce { identity, combine }).unwrap_or_else(identity)
}

/// Like [`map_reduce`], but [stops at the earliest `Err`](crate::iter#errors-and-panics).
///
/// ```
/// use forkweave::par;
///
/// let total = par::try_map_reduce(&["1", "20"], || 0, |text| text.parse::<u32>(), |a, b| a + b);
/// assert_eq!(total, Ok(21));
/// ```
///
/// # Errors
///
/// That of the earliest item to fail.
pub fn try_map_reduce<I: IntoItems, R: Send, E: Send>(
    items: I,
    identity: impl Fn() -> R + Sync,
    map: impl Fn(I::Item) -> Result<R, E> + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Result<R, E> {
    let (operands, identity) = (Mapped(items.into_items(), Call(map)), &identity);
    let total = consume(operands, UntilFailure(Reduce { identity, combine })).into_result()?;
    Ok(total.unwrap_or_else(identity))
}

/// The earliest item that `matches`, as [`Iterator::find`] would give it.
///
/// Some later items may be tested too, but the threads keep close together, and stop once the match
/// is known.
///
/// ```
/// let root = forkweave::par::find_first(0..usize::MAX, |&n| n.saturating_mul(n) >= 1_000_000);
/// assert_eq!(root, Some(1000));
/// ```
pub fn find_first<I: IntoItems>(
    items: I,
    matches: impl Fn(&I::Item) -> bool + Sync,
) -> Option<I::Item> {
    let test = move |item| matches(&item).then_some(item);
    consume(items.into_items(), FindFirst(test))
}
