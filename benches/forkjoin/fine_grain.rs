//! Recursion with no cut-off, where nearly all the time goes to forking.

use crate::harness::Group;
use crate::scheduler::{compare, for_every_scheduler};

pub fn workloads(group: &mut Group<'_>) {
    group.workload("fib(32)", |workload| {
        compare!(workload, fibonacci(32), fibonacci_by_loop(32));
    });
    for (label, levels) in [("1 K", 10), ("128 K", 17), ("16 M", 24)] {
        group.workload(&format!("tree sum, {label} nodes"), |workload| {
            let count = (1 << levels) - 1;
            let mut nodes: Vec<_> = (1..=count).map(Node::leaf).collect();
            let root = link(&mut nodes).expect("the tree has nodes");
            compare!(workload, tree_sum(root), count * (count + 1) / 2);
        });
    }
    group.workload("12 queens", |workload| {
        compare!(workload, queens(&Board::empty(12)), 14_200);
    });
    group.workload("skynet", |workload| {
        let leaves = 1_000_000;
        compare!(workload, skynet(0, leaves), leaves * (leaves - 1) / 2);
    });
}

for_every_scheduler! {
    pub fn fibonacci(context: Context<'_, '_>, n: u32) -> u64 {
        if n < 2 {
            return n.into();
        }
        let (a, b) = join!(context, fibonacci(context, n - 1), fibonacci(context, n - 2));
        a + b
    }

    pub fn tree_sum(context: Context<'_, '_>, node: &Node<'_>) -> u64 {
        let (left, right) = join!(
            context,
            node.left.map_or(0, |left| tree_sum(context, left)),
            node.right.map_or(0, |right| tree_sum(context, right)),
        );
        node.value + left + right
    }

    pub fn queens(context: Context<'_, '_>, board: &Board) -> u64 {
        if board.free_columns == 0 {
            return 1;
        }
        queens_on(context, board, board.safe_squares())
    }

    /// Counts the solutions that have the next row's queen on one of `squares`.
    fn queens_on(context: Context<'_, '_>, board: &Board, squares: u32) -> u64 {
        if squares == 0 {
            return 0;
        }
        let first = 1 << squares.trailing_zeros();
        let (on_first, on_others) = join!(
            context,
            queens(context, &board.with_queen(first)),
            queens_on(context, board, squares ^ first),
        );
        on_first + on_others
    }

    /// Sums the numbers of the leaves of a ten-way tree, which start at `first`.
    pub fn skynet(context: Context<'_, '_>, first: u64, leaves: u64) -> u64 {
        if leaves == 1 {
            return first;
        }
        skynets(context, 10, first, leaves / 10)
    }

    fn skynets(context: Context<'_, '_>, count: u64, first: u64, leaves_each: u64) -> u64 {
        if count == 1 {
            return skynet(context, first, leaves_each);
        }
        let half = count / 2;
        let (low, high) = join!(
            context,
            skynets(context, half, first, leaves_each),
            skynets(context, count - half, first + half * leaves_each, leaves_each),
        );
        low + high
    }
}

pub fn fibonacci_by_loop(n: u32) -> u64 {
    (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
}

pub struct Node<'a> {
    value: u64,
    left: Option<&'a Node<'a>>,
    right: Option<&'a Node<'a>>,
}

impl Node<'_> {
    fn leaf(value: u64) -> Self {
        Self {
            value,
            left: None,
            right: None,
        }
    }
}

/// Links `nodes` into a balanced tree, each node lying between its two subtrees. That layout is its
/// own mirror image, so it favours neither rayon, which goes left first, nor chili, which goes right.
fn link<'a>(nodes: &'a mut [Node<'a>]) -> Option<&'a Node<'a>> {
    let (left, rest) = nodes.split_at_mut(nodes.len() / 2);
    let (root, right) = rest.split_first_mut()?;
    root.left = link(left);
    root.right = link(right);
    Some(root)
}

/// The next row of an n-queens board, as masks of its squares.
pub struct Board {
    free_columns: u32,
    attacked_from_left: u32,
    attacked_from_right: u32,
}

impl Board {
    fn empty(size: u32) -> Self {
        Self {
            free_columns: (1 << size) - 1,
            attacked_from_left: 0,
            attacked_from_right: 0,
        }
    }

    fn with_queen(&self, square: u32) -> Self {
        Self {
            free_columns: self.free_columns ^ square,
            attacked_from_left: (self.attacked_from_left | square) << 1,
            attacked_from_right: (self.attacked_from_right | square) >> 1,
        }
    }

    fn safe_squares(&self) -> u32 {
        self.free_columns & !(self.attacked_from_left | self.attacked_from_right)
    }
}
