//! Places where a part of a loop keeps its items, in order.

use std::mem::{self, needs_drop};

use crate::forkjoin::discard;
use crate::par::engine::{Policy, Start};
use crate::par::iter::consumer::Consumer;

pub(super) trait Sink<T>: Send {
    fn push(&mut self, item: T);

    /// Takes over the items of the part that follows.
    fn append(&mut self, later: Self);
}

/// Puts each part's items in a sink, which a function makes from the part's first index.
pub(super) struct Fill<F>(pub(super) F);

impl<T, S: Sink<T>, F: Fn(usize) -> S + Sync> Consumer<T> for Fill<F> {
    type Partial = S;
    type Local = ();

    const POLICY: Policy = Policy::EXHAUSTIVE;

    fn start(&self, start: Start) -> S {
        (self.0)(start.index)
    }

    fn local(&self) {}

    #[inline]
    fn consume(&self, (): &mut (), sink: S, items: impl Iterator<Item = T>) -> S {
        // A local can stay in registers, which an argument cannot.
        let mut sink = sink;
        items.for_each(
            #[inline(always)]
            |item| sink.push(item),
        );
        sink
    }

    fn combine(&self, mut earlier: S, later: S) -> S {
        earlier.append(later);
        earlier
    }
}

/// Takes pairs apart.
impl<A, B, SA: Sink<A>, SB: Sink<B>> Sink<(A, B)> for (SA, SB) {
    #[inline(always)]
    fn push(&mut self, (a, b): (A, B)) {
        self.0.push(a);
        self.1.push(b);
    }

    fn append(&mut self, later: Self) {
        self.0.append(later.0);
        self.1.append(later.1);
    }
}

/// Keeps the `Ok` items apart from the `Err` ones.
impl<A, B, SA: Sink<A>, SB: Sink<B>> Sink<Result<A, B>> for (SA, SB) {
    #[inline(always)]
    fn push(&mut self, item: Result<A, B>) {
        match item {
            Ok(a) => self.0.push(a),
            Err(b) => self.1.push(b),
        }
    }

    fn append(&mut self, later: Self) {
        self.0.append(later.0);
        self.1.append(later.1);
    }
}

/// A sequence in several vectors, so that appending one to another moves no item.
pub(super) struct Pieces<T> {
    earlier: Vec<Vec<T>>,
    last: Vec<T>,
}

impl<T> Pieces<T> {
    pub(super) fn new() -> Self {
        Self {
            earlier: Vec::new(),
            last: Vec::new(),
        }
    }

    /// Moves the items to the end of `vec`.
    pub(super) fn move_to(mut self, vec: &mut Vec<T>) {
        let len = vec.len() + self.pieces().map(|piece| piece.len()).sum::<usize>();
        for piece in self.pieces() {
            if vec.capacity() == 0 {
                mem::swap(vec, piece);
                vec.reserve_exact(len - vec.len());
            }
            vec.reserve(len - vec.len());
            vec.append(&mut mem::take(piece));
        }
    }

    fn pieces(&mut self) -> impl Iterator<Item = &mut Vec<T>> {
        self.earlier.iter_mut().chain([&mut self.last])
    }
}

impl<T: Send> Sink<T> for Pieces<T> {
    #[inline(always)]
    fn push(&mut self, item: T) {
        self.last.push(item);
    }

    fn append(&mut self, mut later: Self) {
        mem::swap(&mut self.last, &mut later.last);
        self.earlier.push(mem::take(&mut later.last));
        self.earlier.append(&mut later.earlier);
    }
}

impl<T> Drop for Pieces<T> {
    /// Items are left only by a failure or a panic, which a destructor's panic must not replace.
    fn drop(&mut self) {
        if needs_drop::<T>() {
            (self.pieces().flat_map(|piece| piece.drain(..))).for_each(discard);
        }
    }
}
