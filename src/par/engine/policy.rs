//! What a loop's consumer asks of the engine.

use std::mem::needs_drop;

/// A loop has at least this many groups, unless they would be too short. Threads combine in parallel
/// only in different groups, which matters more where combining is slow.
const MIN_PLAIN_GROUPS: usize = 4;
const MIN_BULKY_GROUPS: usize = 16;

/// Starting a group takes as long as adding up a few dozen numbers.
const MIN_PLAIN_GROUP_LEN: usize = 1024;

/// A long loop has more groups, so that more threads can combine at once and fewer operands wait.
const MAX_PLAIN_GROUP_LEN: usize = 1 << 15;

/// The size up to which a value without a destructor counts as plain.
const MAX_PLAIN_SIZE: usize = 32;

/// Up to a group of operands may wait to be folded, so this many may if each owns memory of its own.
const MAX_OWNING_GROUP_LEN: usize = 128;

/// More may if they own nothing, and so are known to fit in this.
const MAX_GROUP_BYTES: usize = 1 << 20;

/// How a loop may be divided, and when it may end early.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub(crate) grouping: Grouping,
    pub(crate) stop: Stop,
}

impl Policy {
    /// Visits every item, and is divided wherever that suits the threads.
    pub(crate) const EXHAUSTIVE: Self = Self {
        grouping: Grouping::Free,
        stop: Stop::Never,
    };
}

/// Whether the order in which results are combined may depend on timing.
///
/// If it may not, the indices are halved until they form *groups*, by their number alone. Each group
/// is folded from left to right, and the groups' totals are combined as they were halved. A thread
/// may still steal from the middle of a group, so that costly items spread. It then keeps its
/// operands apart, for the owner of the group's total to fold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grouping {
    Free,
    /// Fixed, for small operands that own nothing. They are cheap to keep and to combine.
    Plain,
    /// Fixed, for operands that may hold much memory and take long to combine.
    Bulky {
        max_len: usize,
    },
}

impl Grouping {
    /// The fixed grouping for operands of type `T`.
    pub(crate) const fn fixed<T>() -> Self {
        let max_len = match size_of::<T>() {
            _ if needs_drop::<T>() => MAX_OWNING_GROUP_LEN,
            ..=MAX_PLAIN_SIZE => return Self::Plain,
            size => MAX_GROUP_BYTES.div_ceil(size),
        };
        Self::Bulky { max_len }
    }

    /// The most indices in a group, in a loop over `len` of them.
    pub(crate) fn group_len(self, len: usize) -> usize {
        match self {
            Self::Free => usize::MAX,
            Self::Plain => {
                (len.div_ceil(MIN_PLAIN_GROUPS)).clamp(MIN_PLAIN_GROUP_LEN, MAX_PLAIN_GROUP_LEN)
            }
            Self::Bulky { max_len } => len.div_ceil(MIN_BULKY_GROUPS).clamp(1, max_len),
        }
    }
}

/// Which items are given up once a part has its final result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Never,
    /// All that have not started.
    AtAnyMatch,
    /// Those that come later. A match is expected, so the threads stay near the front.
    AtFirstMatch,
    /// Those that come later, and if they are running they are cancelled.
    AtFirstError,
}
