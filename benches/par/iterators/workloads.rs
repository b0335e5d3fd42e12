//! What is computed, and the plain loop for each.

use std::collections::HashMap;

/// Scrambles `seed` in a chain of `rounds` dependent steps, each a nanosecond or so.
#[inline]
fn churn(seed: u64, rounds: usize) -> u64 {
    (0..rounds).fold(seed, |x, _| {
        (x ^ (x >> 31) ^ 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// Gives a value for one of so many indices.
pub trait Value: Fn(usize, usize) -> u64 + Copy + Send + Sync {}

impl<F: Fn(usize, usize) -> u64 + Copy + Send + Sync> Value for F {}

#[inline]
pub fn uniform(index: usize, _len: usize) -> u64 {
    churn(index as u64, 2)
}

/// The last hundredth of the items is nearly all of the work.
#[inline]
pub fn skewed(index: usize, len: usize) -> u64 {
    churn(index as u64, if index < len - len / 100 { 1 } else { 500 })
}

#[inline]
pub fn is_kept(number: &u64) -> bool {
    churn(*number, 2) >> 61 == 0
}

#[inline]
pub fn expand(&number: &u64) -> impl Iterator<Item = u64> + use<> {
    (0..number % 8).map(move |k| churn(number + k, 2))
}

#[inline]
pub fn entry(&number: &u64) -> (u64, u64) {
    (number, churn(number, 8))
}

/// Matches the number that is three tenths of the way along.
#[inline]
pub fn is_target(numbers: &[u64]) -> impl Fn(&u64) -> bool + Copy + Send + Sync + use<> {
    let target = churn(numbers[numbers.len() * 3 / 10], 4);
    move |&number| churn(number, 4) == target
}

#[inline]
pub fn smooth((cell, near): (&mut f64, &[f64])) {
    *cell = 0.25 * near[0] + 0.5 * near[1] + 0.25 * near[2];
}

pub fn sum_evenly(len: usize, value: impl Value) -> u64 {
    (0..len).map(|i| value(i, len)).sum()
}

pub use sum_evenly as sum_unevenly;

pub fn sum_bits(numbers: &[u64]) -> u64 {
    numbers.iter().sum()
}

pub fn sum_floats(numbers: &[f64]) -> f64 {
    numbers.iter().sum()
}

pub fn filter(numbers: &[u64]) -> Vec<u64> {
    numbers.iter().copied().filter(is_kept).collect()
}

pub fn flat_map(numbers: &[u64]) -> Vec<u64> {
    numbers.iter().flat_map(expand).collect()
}

pub fn into_map(numbers: &[u64]) -> HashMap<u64, u64> {
    numbers.iter().map(entry).collect()
}

pub fn find_first(numbers: &[u64]) -> Option<u64> {
    numbers.iter().copied().find(is_target(numbers))
}

pub fn any(numbers: &[u64]) -> bool {
    numbers.iter().any(is_target(numbers))
}

pub fn stencil_step(from: &[f64], to: &mut [f64]) {
    to.iter_mut().zip(from.windows(3)).for_each(smooth);
}
