//! Sorts wide elements through references, so that each moves only at the end.

/// Whether moving a `T` at every level of a sort costs more than following a reference to it.
pub(super) const fn is_wide<T>() -> bool {
    size_of::<T>() > 4 * size_of::<&T>()
}

/// Puts `values` in the order that `sort` gives references to them.
pub(super) fn sort_with<T>(values: &mut [T], sort: impl FnOnce(&mut [&T])) {
    let mut references: Vec<&T> = values.iter().collect();
    sort(&mut references);
    let index = |reference| values.element_offset(reference).expect("it is an element");
    let mut sources: Vec<usize> = references.into_iter().map(index).collect();
    permute(values, &mut sources);
}

/// Moves the element at `sources[i]` to `i`, by swapping along each cycle.
fn permute<T>(values: &mut [T], sources: &mut [usize]) {
    for start in 0..values.len() {
        let mut place = start;
        loop {
            let source = sources[place];
            sources[place] = place;
            if source == start {
                break;
            }
            values.swap(place, source);
            place = source;
        }
    }
}
