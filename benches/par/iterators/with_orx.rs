//! The workloads for orx-parallel.

use std::collections::HashMap;

use orx_parallel::*;

use crate::harness::threads;
use crate::workloads::{self, Value, entry, expand, is_kept, is_target};

pub fn sum_evenly(len: usize, value: impl Value) -> u64 {
    (0..len).par().map(move |i| value(i, len)).sum()
}

pub use sum_evenly as sum_unevenly;

pub fn sum_bits(numbers: &[u64]) -> u64 {
    numbers.into_par().copied().sum()
}

pub fn sum_floats(numbers: &[f64]) -> f64 {
    numbers.into_par().copied().sum()
}

pub fn filter(numbers: &[u64]) -> Vec<u64> {
    numbers.into_par().copied().filter(is_kept).collect()
}

pub fn flat_map(numbers: &[u64]) -> Vec<u64> {
    numbers.into_par().flat_map(expand).collect()
}

pub fn into_map(numbers: &[u64]) -> HashMap<u64, u64> {
    let entries: Vec<_> = numbers.into_par().map(entry).collect();
    entries.into_iter().collect()
}

pub fn find_first(numbers: &[u64]) -> Option<u64> {
    numbers.into_par().copied().find(is_target(numbers))
}

pub fn any(numbers: &[u64]) -> bool {
    let is_target = is_target(numbers);
    numbers.into_par().any(move |number| is_target(number))
}

/// It has no windows, so each thread gets one chunk.
pub fn stencil_step(from: &[f64], to: &mut [f64]) {
    let size = to.len().div_ceil(threads());
    let chunks = Vec::from_iter(to.chunks_mut(size).enumerate());
    (chunks.into_par()).for_each(|(i, chunk)| workloads::stencil_step(&from[i * size..], chunk));
}
