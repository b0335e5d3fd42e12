//! The program that `.ci/instructions` runs under callgrind: `instructions plain|join DEPTH` walks
//! a binary tree of calls on one thread, with or without `join`.

use std::hint::black_box;

use forkweave::{ForkJoinPool, join};

/// `black_box` keeps the compiler from turning a call into a loop, which it cannot do to a `join`.
#[inline(never)]
fn plain(depth: u32) -> u64 {
    if depth == 0 {
        return 1;
    }
    let left = plain(depth - 1);
    let right = plain(depth - 1);
    black_box(());
    left + right
}

#[inline(never)]
fn joined(depth: u32) -> u64 {
    if depth == 0 {
        return 1;
    }
    let (left, right) = join(move || joined(depth - 1), move || joined(depth - 1));
    left + right
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (walk, depth): (fn(u32) -> u64, _) = match arguments.as_slice() {
        [mode, depth] if mode == "plain" => (plain, depth),
        [mode, depth] if mode == "join" => (joined, depth),
        // `cargo bench` runs every target, with options that are meant for the others.
        _ => return,
    };
    let depth = depth.parse().expect("the depth is a number");
    let pool = ForkJoinPool::new(1).expect("the pool starts");
    assert_eq!(pool.install(|| walk(depth)), 1 << depth);
}
