//! The workloads for forkunion. Each thread runs the plain loop on a slice of its own, unless the cost
//! is uneven.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use forkunion::ThreadPool;

use crate::workloads::{self, Value, entry, is_target};

/// How many tasks an uneven loop is cut into, and how many items a search tests between two looks at
/// whether it can stop.
const GRAIN: usize = 1024;

fn for_ranges(pool: &mut ThreadPool, len: usize, body: impl Fn(Range<usize>) + Sync) {
    forkunion::for_slices(pool, len, |prong, count| {
        body(prong.task_index..prong.task_index + count);
    });
}

fn sum_ranges(pool: &mut ThreadPool, len: usize, sum: impl Fn(Range<usize>) -> u64 + Sync) -> u64 {
    let total = AtomicU64::new(0);
    for_ranges(pool, len, |range| _ = total.fetch_add(sum(range), Relaxed));
    total.into_inner()
}

fn concat<T: Send>(
    pool: &mut ThreadPool,
    numbers: &[u64],
    make: impl Fn(&[u64]) -> Vec<T> + Sync,
) -> Vec<T> {
    let pieces = Mutex::new(Vec::new());
    for_ranges(pool, numbers.len(), |range| {
        let piece = (range.start, make(&numbers[range]));
        pieces.lock().unwrap().push(piece);
    });
    let mut pieces = pieces.into_inner().unwrap();
    pieces.sort_by_key(|&(start, _)| start);
    let joined = pieces
        .into_iter()
        .map(|(_, piece)| piece)
        .reduce(|mut all, piece| {
            all.extend(piece);
            all
        });
    joined.unwrap_or_default()
}

pub fn sum_evenly(pool: &mut ThreadPool, len: usize, value: impl Value) -> u64 {
    sum_ranges(pool, len, |range| range.map(|i| value(i, len)).sum())
}

pub fn sum_unevenly(pool: &mut ThreadPool, len: usize, value: impl Value) -> u64 {
    let (total, size) = (AtomicU64::new(0), (len / GRAIN).max(len.isqrt() / 4));
    forkunion::for_n_dynamic(pool, len.div_ceil(size), |prong| {
        let start = prong.task_index * size;
        let sum = (start..len.min(start + size)).map(|i| value(i, len)).sum();
        total.fetch_add(sum, Relaxed);
    });
    total.into_inner()
}

pub fn sum_bits(pool: &mut ThreadPool, numbers: &[u64]) -> u64 {
    sum_ranges(pool, numbers.len(), |range| numbers[range].iter().sum())
}

/// The numbers are whole.
pub fn sum_floats(pool: &mut ThreadPool, numbers: &[f64]) -> f64 {
    let sum = |range| workloads::sum_floats(&numbers[range]) as u64;
    sum_ranges(pool, numbers.len(), sum) as f64
}

pub fn filter(pool: &mut ThreadPool, numbers: &[u64]) -> Vec<u64> {
    concat(pool, numbers, workloads::filter)
}

pub fn flat_map(pool: &mut ThreadPool, numbers: &[u64]) -> Vec<u64> {
    concat(pool, numbers, workloads::flat_map)
}

pub fn into_map(pool: &mut ThreadPool, numbers: &[u64]) -> HashMap<u64, u64> {
    let entries = concat(pool, numbers, |slice| slice.iter().map(entry).collect());
    entries.into_iter().collect()
}

pub fn find_first(pool: &mut ThreadPool, numbers: &[u64]) -> Option<u64> {
    let (is_target, found) = (is_target(numbers), AtomicUsize::new(usize::MAX));
    for_ranges(pool, numbers.len(), |range| {
        let mut blocks = (range.clone().step_by(GRAIN)).zip(numbers[range].chunks(GRAIN));
        while let Some((start, block)) = blocks.next().filter(|next| next.0 < found.load(Relaxed)) {
            if let Some(offset) = block.iter().position(is_target) {
                found.fetch_min(start + offset, Relaxed);
            }
        }
    });
    numbers.get(found.into_inner()).copied()
}

pub fn any(pool: &mut ThreadPool, numbers: &[u64]) -> bool {
    let (is_target, found) = (is_target(numbers), AtomicBool::new(false));
    for_ranges(pool, numbers.len(), |range| {
        let mut blocks = numbers[range]
            .chunks(GRAIN)
            .take_while(|_| !found.load(Relaxed));
        if blocks.any(|block| block.iter().any(is_target)) {
            found.store(true, Relaxed);
        }
    });
    found.into_inner()
}

pub fn stencil_step(pool: &mut ThreadPool, from: &[f64], to: &mut [f64]) {
    let base = to.as_ptr().addr();
    pool.for_slices_mut(to, |_, chunk| {
        let start = (chunk.as_ptr().addr() - base) / size_of::<f64>();
        workloads::stencil_step(&from[start..], chunk);
    });
}
