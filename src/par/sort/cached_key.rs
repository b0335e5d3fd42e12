//! Sorting by a key that is computed once for each element.

#![expect(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;

use crate::par;

/// Like [`sort_by_key`](super::sort_by_key), but calls `key` once for each element.
///
/// This is faster when keys are costly to make. It needs memory for them, beside one more copy of
/// the slice.
///
/// ```
/// let mut names = ["beta", "Gamma", "Alpha"];
/// forkweave::par::sort_by_cached_key(&mut names, |name| name.to_lowercase());
/// assert_eq!(names, ["Alpha", "beta", "Gamma"]);
/// ```
pub fn sort_by_cached_key<T: Send, K: Ord + Send>(values: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if values.len() < 2 || size_of::<T>() == 0 {
        return;
    }
    let mut keyed = par::map(&mut *values, |value| (key(value), value));
    par::sort_by(&mut keyed, |a, b| a.0.cmp(&b.0));
    // SAFETY: each element is read through the only reference to it. The copies are never dropped,
    // and are not used unless they replace the originals.
    let sorted = par::map(&mut keyed, |(_, value)| unsafe {
        ManuallyDrop::new(ptr::read::<T>(*value))
    });
    drop(keyed);
    // SAFETY: `sorted` is a separate buffer with one copy of each element of `values`. No user code
    // has seen the originals since, because a key cannot borrow from its element.
    unsafe { ptr::copy_nonoverlapping(sorted.as_ptr().cast(), values.as_mut_ptr(), values.len()) };
}
