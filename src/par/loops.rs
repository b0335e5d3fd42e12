//! Loops that visit or reduce every item.

use std::convert;

use super::divide::divide;
use super::items::IntoItems;
use crate::forkjoin::until_error;
use crate::stack;

/// Calls `body` on every item.
///
/// ```
/// let mut prices = vec![10, 20, 30];
/// forkweave::par::for_each(&mut prices, |price| *price *= 2);
/// assert_eq!(prices, [20, 40, 60]);
/// ```
pub fn for_each<I: IntoItems>(items: I, body: impl Fn(I::Item) + Sync) {
    // The attribute saves a call for each item, and a closure can have one only as an argument.
    let step = convert::identity(
        #[cfg_attr(debug_assertions, inline(always))]
        move |(), item, _: &mut bool| body(item),
    );
    divide(
        items.into_items(),
        |cursor| cursor.fold((), &step),
        |(), ()| (),
    );
}

/// Like [`for_each`], but [stops at the first `Err`](super#errors-and-cancellation).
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
/// The first in time, which need not be that of the earliest item.
pub fn try_for_each<I: IntoItems, E: Send>(
    items: I,
    body: impl Fn(I::Item) -> Result<(), E> + Sync,
) -> Result<(), E> {
    try_map_reduce(items, || (), body, |(), ()| ())
}

/// Maps every item to a value, and combines the values in order.
///
/// `combine` must be associative, but need not be commutative. `identity` may be called any number
/// of times, and its value must change nothing when combined with another. The grouping varies
/// between calls, and with it the rounding of a floating-point sum.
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
    let combine = &combine;
    let step = convert::identity(
        #[cfg_attr(debug_assertions, inline(always))]
        move |total, item, _: &mut bool| combine(total, map(item)),
    );
    divide(
        items.into_items(),
        |cursor| cursor.fold(identity(), &step),
        combine,
    )
    .unwrap_or_else(identity)
}

/// Like [`map_reduce`], but [stops at the first `Err`](super#errors-and-cancellation).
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
/// The first in time, which need not be that of the earliest item.
pub fn try_map_reduce<I: IntoItems, R: Send, E: Send>(
    items: I,
    identity: impl Fn() -> R + Sync,
    map: impl Fn(I::Item) -> Result<R, E> + Sync,
    combine: impl Fn(R, R) -> R + Sync,
) -> Result<R, E> {
    let combine = &combine;
    let total = until_error(|first| {
        let step = move |total, item, is_last: &mut bool| match first.attempt(|| map(item)) {
            Some(value) => combine(total, value),
            None => {
                *is_last = true;
                total
            }
        };
        divide(
            items.into_items(),
            |cursor| stack::with_room_if_large::<E, _>(|| cursor.fold(identity(), &step)),
            combine,
        )
    })?;
    Ok(total.unwrap_or_else(identity))
}
