//! Work and span, added up as a program runs.

use std::time::Duration;

use crate::host;

/// What no scheduler can beat. In nanoseconds, since adding `Duration`s would slow the smallest leaves.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub work: u64,
    pub span: u64,
}

impl Bounds {
    /// Of one leaf, without running it.
    pub fn of_leaf(time: Duration) -> Self {
        let nanos = time.as_nanos() as u64;
        Self {
            work: nanos,
            span: nanos,
        }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            work: self.work + next.work,
            span: self.span + next.span,
        }
    }

    pub fn beside(self, other: Self) -> Self {
        Self {
            work: self.work + other.work,
            span: self.span.max(other.span),
        }
    }

    /// Of so many copies side by side.
    pub fn times(self, copies: u32) -> Self {
        Self {
            work: self.work * u64::from(copies),
            span: self.span,
        }
    }
}

#[inline]
pub fn leaf(time: Duration) -> Bounds {
    host::work(time);
    Bounds::of_leaf(time)
}

#[inline]
pub fn join(a: impl FnOnce() -> Bounds + Send, b: impl FnOnce() -> Bounds + Send) -> Bounds {
    let (a, b) = forkweave::join(a, b);
    a.beside(b)
}
