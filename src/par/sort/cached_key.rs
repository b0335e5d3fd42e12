//! Sorting by a key that is computed once for each element.

#![expect(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr;

use super::mergesort;
use crate::par::loops::map;

pub(super) fn sort<T: Send, K: Ord + Send>(values: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if values.len() < 2 || size_of::<T>() == 0 {
        return;
    }
    let mut keyed = map(&mut *values, |value| (key(value), value));
    mergesort::sort(&mut keyed, &|a: &(K, _), b: &(K, _)| a.0.cmp(&b.0));
    // SAFETY: each element is read through the only reference to it. The copies are never dropped,
    // and are not used unless they replace the originals.
    let sorted = map(&mut keyed, |(_, value)| unsafe {
        ManuallyDrop::new(ptr::read::<T>(*value))
    });
    drop(keyed);
    // SAFETY: `sorted` is a separate buffer with one copy of each element of `values`. No user code
    // has seen the originals since, because a key cannot borrow from its element.
    unsafe { ptr::copy_nonoverlapping(sorted.as_ptr().cast(), values.as_mut_ptr(), values.len()) };
}
