//! Unbalanced Tree Search (Olivier et al., 2006), on the published trees T1 and T3.
//!
//! The tree is drawn from SHA-1 beforehand. Each node then takes an equal share of the work, but at
//! least a leaf's time.

use std::ops::Range;
use std::time::Duration;

use sha1::{Digest, Sha1};

use super::bounds::{Bounds, join, leaf};
use super::{Round, Size};

pub fn t1(size: Size) -> Round {
    let children = |depth, draw: f64| match depth {
        ..10 => (((1.0 - draw).ln() / 0.8_f64.ln()) as u32).min(100),
        _ => 0,
    };
    search(size, Tree::grow(19, children), 4_130_071)
}

pub fn t3(size: Size) -> Round {
    let children = |depth, draw| match depth {
        0 => 2000,
        _ if draw < 0.124875 => 8,
        _ => 0,
    };
    search(size, Tree::grow(42, children), 4_112_897)
}

fn search(size: Size, tree: Tree, published_nodes: u32) -> Round {
    assert_eq!(tree.children.len(), published_nodes as usize);
    let time = size.leaf.max(size.work() / published_nodes);
    size.in_pool(move || tree.visit(0..1, time))
}

/// Node 0 is the root, and siblings are consecutive.
struct Tree {
    children: Vec<Range<u32>>,
}

impl Tree {
    /// `count` gives a node's number of children from its depth and its draw.
    fn grow(seed: u32, count: impl Fn(u32, f64) -> u32) -> Self {
        let hash = |prefix: &[u8], number: u32| -> [u8; 20] {
            let hasher = Sha1::new_with_prefix(prefix).chain_update(number.to_be_bytes());
            hasher.finalize().into()
        };
        let mut children = vec![Range::default()];
        let mut unvisited = vec![(0, 0, hash(&[0; 16], seed))];
        while let Some((node, depth, state)) = unvisited.pop() {
            let [.., a, b, c, d] = state;
            let draw = f64::from(u32::from_be_bytes([a & 0x7f, b, c, d])) / 2_f64.powi(31);
            let (first, count) = (children.len() as u32, count(depth, draw));
            children[node as usize] = first..first + count;
            children.resize((first + count) as usize, 0..0);
            unvisited.extend(
                (0..count)
                    .rev()
                    .map(|i| (first + i, depth + 1, hash(&state, i))),
            );
        }
        Self { children }
    }

    fn visit(&self, Range { start, end }: Range<u32>, time: Duration) -> Bounds {
        match end - start {
            0 => Bounds::default(),
            1 => leaf(time).then(self.visit(self.children[start as usize].clone(), time)),
            _ => {
                let middle = start.midpoint(end);
                join(
                    || self.visit(start..middle, time),
                    || self.visit(middle..end, time),
                )
            }
        }
    }
}
