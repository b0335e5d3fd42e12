//! Coarse or lopsided work, where a scheduler must find the parallelism that exists.

use std::time::Duration;

use crate::harness::Group;
use crate::leaf::Leaf;
use crate::scheduler::{compare, for_every_scheduler};
use crate::{matrix, uts};

pub fn workloads(group: &mut Group<'_>) {
    for (name, lean, leaves, micros) in [
        ("two leaves of 100 µs", Lean::Left, 2, 100),
        ("two leaves of 10 ms", Lean::Left, 2, 10_000),
        ("left chain, 200 leaves of 50 µs", Lean::Left, 200, 50),
        ("right chain, 200 leaves of 50 µs", Lean::Right, 200, 50),
    ] {
        group.workload(name, |workload| {
            let leaf = Leaf::lasting(Duration::from_micros(micros));
            let expected = (1..=leaves).map(|seed| leaf.run(seed)).sum();
            compare!(workload, chain(lean, leaves, leaf), expected);
        });
    }
    uts::workloads(group);
    matrix::workloads(group);
}

/// Which half of each `join` holds the rest of a chain.
#[derive(Clone, Copy)]
pub enum Lean {
    Left,
    Right,
}

for_every_scheduler! {
    pub fn chain(context: Context<'_, '_>, lean: Lean, leaves: u64, leaf: Leaf) -> u64 {
        if leaves == 1 {
            return leaf.run(leaves);
        }
        let (a, b) = match lean {
            Lean::Left => join!(context, chain(context, lean, leaves - 1, leaf), leaf.run(leaves)),
            Lean::Right => join!(context, leaf.run(leaves), chain(context, lean, leaves - 1, leaf)),
        };
        a + b
    }
}
