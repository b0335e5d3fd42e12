//! What a loop's consumer asks of the engine.

use std::mem::needs_drop;

use crate::forkjoin::current_num_threads;

/// A loop has at least this many groups, unless they would be too short. Threads combine in parallel
/// only in different groups, which matters more where combining is slow.
const MIN_PLAIN_GROUPS: usize = 4;
const MIN_BULKY_GROUPS: usize = 16;

/// Starting a group takes as long as adding up a few dozen numbers.
const MIN_PLAIN_GROUP_LEN: usize = 1024;

/// A long loop has more groups, so that more threads can combine at once and fewer operands wait.
const MAX_GROUP_LEN: usize = 1 << 15;

/// The size up to which a value without a destructor counts as plain.
const MAX_PLAIN_SIZE: usize = 32;

/// How many bulky operands may be waiting in a group, for each thread of the pool.
const BULKY_OPERANDS_PER_THREAD: usize = 32;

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
    Bulky,
}

impl Grouping {
    /// The fixed grouping for operands of type `T`.
    pub(crate) const fn fixed<T>() -> Self {
        if needs_drop::<T>() || size_of::<T>() > MAX_PLAIN_SIZE {
            Self::Bulky
        } else {
            Self::Plain
        }
    }

    /// The most indices in a group, in a loop over `len` of them.
    pub(crate) fn group_len(self, len: usize) -> usize {
        match self {
            Self::Free => usize::MAX,
            Self::Plain => {
                (len.div_ceil(MIN_PLAIN_GROUPS)).clamp(MIN_PLAIN_GROUP_LEN, MAX_GROUP_LEN)
            }
            Self::Bulky => len.div_ceil(MIN_BULKY_GROUPS).clamp(1, MAX_GROUP_LEN),
        }
    }

    /// How many indices of a group are open to thieves at a time. This bounds the operands that wait
    /// to be folded, and does not change the result.
    pub(super) fn window_len(self) -> usize {
        match self {
            Self::Free | Self::Plain => usize::MAX,
            Self::Bulky => BULKY_OPERANDS_PER_THREAD * current_num_threads(),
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
