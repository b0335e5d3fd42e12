//! Loops and scopes over equal items.

use std::time::Duration;

use super::bounds::{Bounds, leaf};
use super::{Round, Size};

fn for_each(items: u32, time: Duration) -> Bounds {
    forkweave::par::for_each(0..items as usize, |_| _ = leaf(time));
    Bounds::of_leaf(time).times(items)
}

/// A thousand loops in a row, each with 100 µs for each core.
pub fn loops(size: Size) -> Round {
    let items = size.leaves(Duration::from_micros(100));
    let step = move |_| for_each(items, size.leaf);
    size.in_pool(move || (0..1000).map(step).fold(Bounds::default(), Bounds::then))
}

pub fn loop_burst(size: Size) -> Round {
    size.in_pool(move || for_each(size.leaves_in_burst(), size.leaf))
}

pub fn scope_burst(size: Size) -> Round {
    let jobs = size.leaves_in_burst();
    size.in_pool(move || {
        forkweave::scope(|scope| (0..jobs).for_each(|_| scope.spawn(|_| _ = leaf(size.leaf))));
        Bounds::of_leaf(size.leaf).times(jobs)
    })
}
