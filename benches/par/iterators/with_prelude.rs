//! The workloads for rayon and for forkweave, which are the same code.

macro_rules! workloads {
    ($library:ident) => {
        pub mod $library {
            use std::collections::HashMap;

            use ::$library::prelude::*;

            use crate::workloads::{Value, entry, expand, is_kept, is_target, smooth};

            pub fn sum_evenly(len: usize, value: impl Value) -> u64 {
                (0..len).into_par_iter().map(move |i| value(i, len)).sum()
            }

            pub use sum_evenly as sum_unevenly;

            pub fn sum_bits(numbers: &[u64]) -> u64 {
                numbers.par_iter().sum()
            }

            pub fn sum_floats(numbers: &[f64]) -> f64 {
                numbers.par_iter().sum()
            }

            pub fn filter(numbers: &[u64]) -> Vec<u64> {
                numbers.par_iter().copied().filter(is_kept).collect()
            }

            pub fn flat_map(numbers: &[u64]) -> Vec<u64> {
                numbers.par_iter().flat_map_iter(expand).collect()
            }

            pub fn into_map(numbers: &[u64]) -> HashMap<u64, u64> {
                numbers.par_iter().map(entry).collect()
            }

            pub fn find_first(numbers: &[u64]) -> Option<u64> {
                let blocks = numbers.par_iter().copied().by_exponential_blocks();
                blocks.find_first(is_target(numbers))
            }

            pub fn any(numbers: &[u64]) -> bool {
                numbers.par_iter().any(is_target(numbers))
            }

            pub fn stencil_step(from: &[f64], to: &mut [f64]) {
                to.par_iter_mut().zip(from.par_windows(3)).for_each(smooth);
            }
        }
    };
}

workloads!(rayon);
workloads!(forkweave);
