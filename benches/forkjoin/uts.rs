//! Unbalanced Tree Search (Olivier et al., 2006): counting the nodes of a tree whose shape is drawn
//! from SHA-1, so that no subtree's size can be guessed.

use std::ops::Range;

use sha1::{Digest, Sha1};

use crate::harness::Group;
use crate::scheduler::{compare, for_every_scheduler};

pub fn workloads(group: &mut Group<'_>) {
    let wide = Shape::Geometric {
        mean_children: 4.0,
        height: 10,
    };
    let deep = Shape::Binomial {
        root_children: 2000,
        chance: 0.124875,
        children: 8,
    };
    for (name, shape, seed, published_size) in [
        ("UTS T1", wide, 19, 4_130_071),
        ("UTS T3", deep, 42, 4_112_897),
    ] {
        group.workload(name, |workload| {
            let root = Node::hashed(&[0; 16], seed, 0);
            compare!(workload, size(&shape, &root), published_size);
        });
    }
}

for_every_scheduler! {
    pub fn size(context: Context<'_, '_>, shape: &Shape, node: &Node) -> u64 {
        1 + size_of_children(context, shape, node, 0..shape.children_of(node))
    }

    fn size_of_children(
        context: Context<'_, '_>,
        shape: &Shape,
        parent: &Node,
        Range { start, end }: Range<u32>,
    ) -> u64 {
        match end - start {
            0 => 0,
            1 => size(context, shape, &Node::hashed(&parent.state, start, parent.depth + 1)),
            _ => {
                let middle = start.midpoint(end);
                let (low, high) = join!(
                    context,
                    size_of_children(context, shape, parent, start..middle),
                    size_of_children(context, shape, parent, middle..end),
                );
                low + high
            }
        }
    }
}

pub enum Shape {
    Geometric {
        mean_children: f64,
        height: u32,
    },
    /// Below the root, a node has `children` children with probability `chance`, or else none.
    Binomial {
        root_children: u32,
        chance: f64,
        children: u32,
    },
}

impl Shape {
    fn children_of(&self, node: &Node) -> u32 {
        const MOST_CHILDREN: u32 = 100;
        match *self {
            Self::Geometric { height, .. } if node.depth >= height => 0,
            Self::Geometric { mean_children, .. } => {
                let stop = 1.0 / (1.0 + mean_children);
                let count = (1.0 - node.draw()).ln() / (1.0 - stop).ln();
                (count as u32).min(MOST_CHILDREN)
            }
            Self::Binomial { root_children, .. } if node.depth == 0 => root_children,
            Self::Binomial { chance, .. } if node.draw() >= chance => 0,
            Self::Binomial { children, .. } => children,
        }
    }
}

pub struct Node {
    state: [u8; 20],
    depth: u32,
}

impl Node {
    /// Out of line, to keep the hasher out of every frame of a deep recursion.
    #[inline(never)]
    fn hashed(prefix: &[u8], number: u32, depth: u32) -> Self {
        let hasher = Sha1::new_with_prefix(prefix).chain_update(number.to_be_bytes());
        let state = hasher.finalize().into();
        Self { state, depth }
    }

    /// A number in `0.0..1.0`.
    fn draw(&self) -> f64 {
        let [.., a, b, c, d] = self.state;
        f64::from(u32::from_be_bytes([a & 0x7f, b, c, d])) / f64::from(1_u32 << 31)
    }
}
