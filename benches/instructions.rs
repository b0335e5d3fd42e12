//! The program that `.ci/instructions` runs under callgrind: `instructions SHAPE plain|join LOG`
//! makes about two to the power LOG pairs of calls on one thread, with or without `join`.

use std::hint::black_box;

use forkweave::ForkJoinPool;

macro_rules! shapes {
    () => {
        /// A recursion, in which base cases outnumber forks.
        pub fn tree(depth: u32) -> u64 {
            if depth == 0 {
                return 1;
            }
            let (left, right) = join(move || tree(depth - 1), move || tree(depth - 1));
            left + right
        }

        /// The same with closures too large for registers, which take another path.
        pub fn wide_tree(depth: u32) -> u64 {
            fn walk(depth: u32, left: u64, right: u64) -> u64 {
                if depth == 0 {
                    return left * right;
                }
                let (a, b) = join(
                    || walk(depth - 1, left, right),
                    || walk(depth - 1, right, left),
                );
                a + b
            }
            walk(depth, black_box(1), black_box(1))
        }

        /// One fork after another, of calls that cannot be inlined.
        pub fn row(log: u32) -> u64 {
            let pair = |_| join(super::opaque, super::opaque);
            (0..1 << log).map(pair).map(|(a, b)| a * b).sum()
        }
    };
}

mod plain {
    use std::hint::black_box;

    /// `black_box` keeps the compiler from turning a call into a loop, which it cannot do to a fork.
    #[inline(always)]
    fn join<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
        let results = (a(), b());
        black_box(());
        results
    }

    shapes!();
}

mod forked {
    use std::hint::black_box;

    use forkweave::join;

    shapes!();
}

#[inline(never)]
fn opaque() -> u64 {
    black_box(1)
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [shape, mode, log] = arguments.as_slice() else {
        // `cargo bench` runs every target, with options that are meant for the others.
        return;
    };
    let run = match (shape.as_str(), mode.as_str()) {
        ("tree", "plain") => plain::tree,
        ("tree", "join") => forked::tree,
        ("wide_tree", "plain") => plain::wide_tree,
        ("wide_tree", "join") => forked::wide_tree,
        ("row", "plain") => plain::row,
        ("row", "join") => forked::row,
        _ => return,
    };
    let log = log.parse().expect("LOG is a number");
    let pool = ForkJoinPool::new(1).expect("the pool starts");
    assert_eq!(pool.install(|| run(log)), 1 << log);
}
