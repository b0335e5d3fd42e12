//! Recursion with no cut-off whose closures and results are not single words.

use std::array;

use crate::fine_grain::fibonacci_by_loop;
use crate::harness::Group;
use crate::scheduler::{compare, for_every_scheduler};

const COUNT: u64 = 300_007;

pub fn workloads(group: &mut Group<'_>) {
    let values = || Vec::from_iter(0..COUNT);
    let sum = COUNT * (COUNT - 1) / 2;
    group.workload("slice sum", |workload| {
        let values = values();
        compare!(workload, slice_sum(&values), sum);
    });
    group.workload("three words of result", |workload| {
        let values = values();
        compare!(workload, summary(&values), (sum, 0, COUNT - 1));
    });
    group.workload("Result with a String", |workload| {
        let values = values();
        compare!(workload, checked_sum(&values, COUNT), Ok(sum));
    });
    group.workload("256 B results", |workload| {
        compare!(workload, wide_result::<32>(25), [fibonacci_by_loop(25); 32]);
    });
    group.workload("4 KB results", |workload| {
        compare!(
            workload,
            wide_result::<512>(19),
            [fibonacci_by_loop(19); 512]
        );
    });
    group.workload("256 B closures", |workload| {
        compare!(workload, wide_closure(25, [1; 32]), fibonacci_by_loop(26));
    });
    group.workload("4 KB closures", |workload| {
        compare!(workload, wide_closure(19, [1; 512]), fibonacci_by_loop(20));
    });
    group.workload("quicksort", |workload| {
        // 7,919 and `COUNT` are coprime, so this is a permutation.
        let shuffled = Vec::from_iter((0..COUNT).map(|index| index * 7_919 % COUNT));
        compare!(workload, median(&shuffled), COUNT / 2);
    });
}

for_every_scheduler! {
    pub fn slice_sum(context: Context<'_, '_>, values: &[u64]) -> u64 {
        if let [value] = values {
            return *value;
        }
        let (left, right) = values.split_at(values.len() / 2);
        let (a, b) = join!(context, slice_sum(context, left), slice_sum(context, right));
        a + b
    }

    /// The sum, the least and the greatest.
    pub fn summary(context: Context<'_, '_>, values: &[u64]) -> (u64, u64, u64) {
        if let [value] = *values {
            return (value, value, value);
        }
        let (left, right) = values.split_at(values.len() / 2);
        let (a, b) = join!(context, summary(context, left), summary(context, right));
        (a.0 + b.0, a.1.min(b.1), a.2.max(b.2))
    }

    pub fn checked_sum(context: Context<'_, '_>, values: &[u64], limit: u64) -> Result<u64, String> {
        if let [value] = *values {
            return if value < limit { Ok(value) } else { Err("too large".to_owned()) };
        }
        let (left, right) = values.split_at(values.len() / 2);
        let (a, b) = join!(context, checked_sum(context, left, limit), checked_sum(context, right, limit));
        Ok(a? + b?)
    }

    pub fn wide_result<const N: usize>(context: Context<'_, '_>, n: u32) -> [u64; N] {
        if n < 2 {
            return [n.into(); N];
        }
        let (a, b) = join!(context, wide_result::<N>(context, n - 1), wide_result::<N>(context, n - 2));
        array::from_fn(|index| a[index] + b[index])
    }

    pub fn wide_closure<const N: usize>(context: Context<'_, '_>, n: u32, words: [u64; N]) -> u64 {
        if n < 2 {
            return words[words[0] as usize % N];
        }
        let (first, second) = (Moved(words), Moved(words));
        let (a, b) = join!(
            context,
            wide_closure(context, n - 1, first.into_inner()),
            wide_closure(context, n - 2, second.into_inner()),
        );
        a + b
    }

    pub fn median(context: Context<'_, '_>, values: &[u64]) -> u64 {
        let mut values = values.to_vec();
        quicksort(context, &mut values);
        values[values.len() / 2]
    }

    fn quicksort(context: Context<'_, '_>, values: &mut [u64]) {
        if values.len() > 1 {
            let (low, high) = partition(values);
            join!(context, quicksort(context, low), quicksort(context, high));
        }
    }
}

/// Not `Copy`, so that a closure which consumes it holds it by value.
struct Moved<T>(T);

impl<T> Moved<T> {
    fn into_inner(self) -> T {
        self.0
    }
}

/// Gives the values that are less than the middle one, and the others.
fn partition(values: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = values.len() - 1;
    values.swap(last / 2, last);
    let (pivot, mut boundary) = (values[last], 0);
    for index in 0..last {
        let is_less = values[index] < pivot;
        values.swap(boundary, index);
        boundary += usize::from(is_less);
    }
    values.swap(boundary, last);
    let (low, rest) = values.split_at_mut(boundary);
    (low, &mut rest[1..])
}
