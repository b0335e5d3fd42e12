//! Sums a binary tree with a `join` at every node: no cut-off, no pool to set up.
//!
//! `cargo run --release --example tree_sum`

use std::ops::Range;
use std::time::Instant;

use forkweave::join;

type Tree = Option<Box<Node>>;

struct Node {
    value: u64,
    left: Tree,
    right: Tree,
}

/// A balanced search tree of `values`.
fn build(values: Range<u64>) -> Tree {
    if values.is_empty() {
        return None;
    }
    let value = values.start.midpoint(values.end);
    let (left, right) = join(
        || build(values.start..value),
        || build(value + 1..values.end),
    );
    Some(Box::new(Node { value, left, right }))
}

fn sum(tree: &Tree) -> u64 {
    let Some(node) = tree else { return 0 };
    let (left, right) = join(|| sum(&node.left), || sum(&node.right));
    node.value + left + right
}

fn main() {
    let values = 0..4_000_000;
    let tree = build(values.clone());

    let start = Instant::now();
    let total = sum(&tree);
    let elapsed = start.elapsed();

    println!("{} nodes sum to {total}, in {elapsed:.1?}", values.end);
    assert_eq!(total, values.sum());
}
