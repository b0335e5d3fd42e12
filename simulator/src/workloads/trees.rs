//! Trees of joins whose shapes are known in advance.

use std::time::Duration;

use super::bounds::{Bounds, join, leaf};
use super::{Round, Size, WORK_PER_CORE};

pub fn fib(size: Size) -> Round {
    fn fib(n: u32, time: Duration) -> Bounds {
        match n {
            0 | 1 => leaf(time),
            _ => join(|| fib(n - 1, time), || fib(n - 2, time)),
        }
    }
    let (mut n, mut leaves, mut previous) = (1, 1, 1);
    while leaves < size.leaves(WORK_PER_CORE) {
        (n, leaves, previous) = (n + 1, leaves + previous, leaves);
    }
    size.in_pool(move || fib(n, size.work() / leaves))
}

/// A balanced tree with work at every node.
pub fn tree_sum(size: Size) -> Round {
    fn sum(nodes: u32, time: Duration) -> Bounds {
        match nodes {
            0 => Bounds::default(),
            1 => leaf(time),
            _ => leaf(time).then(join(|| sum(nodes / 2, time), || sum((nodes - 1) / 2, time))),
        }
    }
    size.in_pool(move || sum(size.leaves(WORK_PER_CORE), size.leaf))
}

/// A merge sort with parallel merges. A leaf sorts a block of 2,048 elements.
pub fn sort(size: Size) -> Round {
    /// A leaf makes this many passes over its block, and a merge makes one.
    const PASSES: u32 = 11;
    const BINARY_SEARCH: Duration = Duration::from_nanos(100);
    fn sort(blocks: u32, time: Duration) -> Bounds {
        if blocks == 1 {
            return leaf(time);
        }
        let halves = join(|| sort(blocks / 2, time), || sort(blocks.div_ceil(2), time));
        halves.then(merge(blocks, time / PASSES))
    }
    fn merge(blocks: u32, time: Duration) -> Bounds {
        if blocks == 1 {
            return leaf(time);
        }
        leaf(BINARY_SEARCH).then(join(
            || merge(blocks / 2, time),
            || merge(blocks.div_ceil(2), time),
        ))
    }
    let leaves = size.leaves(WORK_PER_CORE);
    let blocks = (leaves * PASSES).div_ceil(PASSES + leaves.ilog2());
    size.in_pool(move || sort(blocks, size.leaf))
}

/// `join(rest, leaf)`: one thread forks every leaf before it runs any.
pub fn left_chain(size: Size) -> Round {
    fn chain(leaves: u32, time: Duration) -> Bounds {
        match leaves {
            1 => leaf(time),
            _ => join(|| chain(leaves - 1, time), || leaf(time)),
        }
    }
    size.in_pool(move || chain(size.leaves(WORK_PER_CORE), size.leaf))
}

/// `join(leaf, rest)`: each leaf starts only after one more steal, from a thread that is in a leaf.
pub fn right_chain(size: Size) -> Round {
    fn chain(leaves: u32, time: Duration) -> Bounds {
        match leaves {
            1 => leaf(time),
            _ => join(|| leaf(time), || chain(leaves - 1, time)),
        }
    }
    size.in_pool(move || chain(size.leaves(WORK_PER_CORE), size.leaf))
}

pub fn burst(size: Size) -> Round {
    fn tree(leaves: u32, time: Duration) -> Bounds {
        match leaves {
            1 => leaf(time),
            _ => join(|| tree(leaves / 2, time), || tree(leaves.div_ceil(2), time)),
        }
    }
    size.in_pool(move || tree(size.leaves_in_burst(), size.leaf))
}
