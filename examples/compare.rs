//! Sorts a large array and walks a tree, sequentially, on rayon and on forkweave.
//!
//! `cargo run --release --example compare`

use std::hint::black_box;
use std::iter;
use std::time::{Duration, Instant};

use forkweave::par;
use rayon::slice::ParallelSliceMut;

const NUMBERS: usize = 10_000_000;
const TREE_LEVELS: u32 = 22;
const ROUNDS: usize = 5;

/// Defines the same two algorithms on one library's `join`. Neither has a cut-off for the
/// scheduler's sake: the sort stops forking only where std's small sorts take over.
macro_rules! algorithms {
    ($module:ident, $join:path) => {
        mod $module {
            pub fn quicksort(numbers: &mut [u64]) {
                if numbers.len() <= 32 {
                    return numbers.sort_unstable();
                }
                let (low, high) = crate::partition(numbers);
                $join(|| quicksort(low), || quicksort(high));
            }

            pub fn sum(node: &crate::Node) -> u64 {
                let (left, right) = $join(
                    || node.left.as_deref().map_or(0, sum),
                    || node.right.as_deref().map_or(0, sum),
                );
                node.value + left + right
            }
        }
    };
}

algorithms!(sequential, crate::in_order);
algorithms!(on_rayon, rayon::join);
algorithms!(on_forkweave, forkweave::join);

fn in_order<A, B>(a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    (a(), b())
}

/// Splits random `numbers` into those below the last one and the rest.
#[inline(never)]
fn partition(numbers: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = numbers.len() - 1;
    let pivot = numbers[last];
    let mut below = 0;
    for index in 0..last {
        // Swapping every item avoids a branch that cannot be predicted.
        let is_below = numbers[index] < pivot;
        numbers.swap(below, index);
        below += usize::from(is_below);
    }
    numbers.swap(below, last);
    let (low, rest) = numbers.split_at_mut(below);
    (low, &mut rest[1..])
}

struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

impl Node {
    /// A full tree in which every value is 1, allocated in the order that all three versions walk it.
    fn tree(levels: u32) -> Box<Self> {
        let mut node = Box::new(Self {
            value: 1,
            left: None,
            right: None,
        });
        if levels > 1 {
            node.left = Some(Self::tree(levels - 1));
            node.right = Some(Self::tree(levels - 1));
        }
        node
    }
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Lets the three versions take turns, and prints each one's median time.
fn print_row<F: Copy>(label: &str, versions: [F; 3], measure: impl Fn(F) -> Duration) {
    let mut rounds = [(); ROUNDS].map(|()| versions.map(&measure));
    let [sequential, rayon, forkweave] = [0, 1, 2].map(|version| {
        rounds.sort_by_key(|round| round[version]);
        rounds[ROUNDS / 2][version]
    });
    let ratio = rayon.div_duration_f64(forkweave);
    println!("  {label:<26}{sequential:>12.1?}{rayon:>12.1?}{forkweave:>12.1?}{ratio:>11.2}x");
}

fn main() {
    let threads = forkweave::current_num_threads();
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .expect("rayon's pool starts");
    let title = format!("{threads} threads, median of {ROUNDS}");
    println!("{title:<28}  sequential       rayon   forkweave    vs rayon");

    let mut random = fastrand::Rng::with_seed(1);
    let shuffled: Vec<u64> = iter::repeat_with(|| random.u64(..)).take(NUMBERS).collect();
    let mut sorted = shuffled.clone();
    sorted.sort_unstable();
    let time_sort = |sort: fn(&mut [u64])| {
        let mut numbers = shuffled.clone();
        let elapsed = time(|| sort(&mut numbers));
        assert!(numbers == sorted, "the sort is wrong");
        elapsed
    };
    println!("{NUMBERS} random numbers");
    print_row(
        "stable sort",
        [<[_]>::sort, <[_]>::par_sort, par::sort],
        time_sort,
    );
    print_row(
        "unstable sort",
        [
            <[_]>::sort_unstable,
            <[_]>::par_sort_unstable,
            par::sort_unstable,
        ],
        time_sort,
    );
    print_row(
        "quicksort on join",
        [
            sequential::quicksort,
            on_rayon::quicksort,
            on_forkweave::quicksort,
        ],
        time_sort,
    );

    let tree = Node::tree(TREE_LEVELS);
    let nodes = (1 << TREE_LEVELS) - 1;
    println!("a tree of {nodes} nodes");
    print_row(
        "sum on join",
        [sequential::sum, on_rayon::sum, on_forkweave::sum],
        |sum| time(|| assert_eq!(sum(black_box(&tree)), nodes)),
    );
}
