//! Brings together the like parts of chunks that were partitioned separately.

use std::mem;

use super::moves;
use crate::par::loops::for_each;

/// Consecutive elements that belong in one bucket. A list of these describes a slice in order.
#[derive(Clone, Copy)]
struct Segment {
    bucket: usize,
    len: usize,
}

/// A slice, and the segments that it consists of.
pub(super) struct Segmented<'a, T> {
    pub(super) values: &'a mut [T],
    segments: Vec<Segment>,
}

impl<T> Default for Segmented<'_, T> {
    fn default() -> Self {
        Self {
            values: &mut [],
            segments: Vec::new(),
        }
    }
}

impl<'a, T: Send> Segmented<'a, T> {
    /// `chunks` gives, for each chunk of `values` in turn, the lengths of its buckets.
    pub(super) fn from_chunks(
        values: &'a mut [T],
        chunks: impl IntoIterator<Item: IntoIterator<Item = usize>>,
    ) -> Self {
        let segments = (chunks.into_iter())
            .flat_map(|lens| lens.into_iter().enumerate())
            .map(|(bucket, len)| Segment { bucket, len })
            .collect();
        Self { values, segments }
    }

    /// Moves the buckets below `middle` in front of the others, without a comparison. Each side
    /// numbers its buckets from zero.
    pub(super) fn separate(self, middle: usize) -> (Self, Self) {
        let is_low = |segment: &Segment| segment.bucket < middle;
        let low_segments = self.segments.iter().filter(|segment| is_low(segment));
        let boundary = low_segments.map(|segment| segment.len).sum();
        let (front, back) = self.values.split_at_mut(boundary);

        let mut low = Side::new(front, &self.segments, 0);
        let mut high = Side::new(back, &self.segments, boundary);
        let mut swaps = Vec::new();
        while let (Some(early), Some(late)) = (
            low.next_misplaced(is_low),
            high.next_misplaced(|s| !is_low(s)),
        ) {
            let len = early.len.min(late.len);
            swaps.push((low.take(len, late.bucket), high.take(len, early.bucket)));
        }
        let (low, mut high) = (low.passed, high.passed);
        high.iter_mut().for_each(|segment| segment.bucket -= middle);
        for_each(&mut swaps, |(early, late)| moves::swap(early, late));
        let side = |values, segments| Self { values, segments };
        (side(front, low), side(back, high))
    }
}

/// One side of the boundary. It is read from the front, and notes what each part will hold.
struct Side<'a, T> {
    rest: &'a mut [T],
    segments: &'a [Segment],
    /// How far the front of `rest` is from the start of `segments`.
    offset: usize,
    passed: Vec<Segment>,
}

impl<'a, T> Side<'a, T> {
    fn new(rest: &'a mut [T], segments: &'a [Segment], offset: usize) -> Self {
        Self {
            rest,
            segments,
            offset,
            passed: Vec::new(),
        }
    }

    /// Passes whatever `stays`, up to the next part that does not.
    fn next_misplaced(&mut self, stays: impl Fn(&Segment) -> bool) -> Option<Segment> {
        while !self.rest.is_empty() {
            while self.offset >= self.segments[0].len {
                self.offset -= self.segments[0].len;
                self.segments = &self.segments[1..];
            }
            let len = (self.segments[0].len - self.offset).min(self.rest.len());
            let segment = Segment {
                len,
                ..self.segments[0]
            };
            if !stays(&segment) {
                return Some(segment);
            }
            self.take(len, segment.bucket);
        }
        None
    }

    /// Passes `len` elements, whose places will hold elements of `bucket`.
    fn take(&mut self, len: usize, bucket: usize) -> &'a mut [T] {
        match self.passed.last_mut() {
            Some(last) if last.bucket == bucket => last.len += len,
            _ => self.passed.push(Segment { bucket, len }),
        }
        self.offset += len;
        let taken;
        (taken, self.rest) = mem::take(&mut self.rest).split_at_mut(len);
        taken
    }
}
