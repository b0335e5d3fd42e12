//! Loops, by length and by how their cost is spread.

use std::hint::black_box;

use forkweave::par;
use rayon::prelude::*;

use crate::harness::{Contender, FORKWEAVE, Group, SEQUENTIAL, threads};
use crate::{Caller, RAYON, churn, label};

pub fn by_length(group: &mut Group<'_>, caller: Caller) {
    for len in [100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000] {
        let name = |cost| format!("{}, {cost}", label(len));
        sum(group, &name("uniform"), caller, len, |_| 2);
        // The last hundredth of the items is nearly all of the work.
        let skewed = move |i| if i < len - len / 100 { 1 } else { 500 };
        sum(group, &name("skewed"), caller, len, skewed);
    }
}

pub fn other_shapes(group: &mut Group<'_>) {
    const HEAVY: usize = 100_000;
    let caller = Caller::Outside;
    sum(group, "2 heavy items", caller, 2, |_| HEAVY);
    let first_is_half = |i| if i == 0 { 7 * HEAVY } else { HEAVY };
    sum(group, "8 items, the first long", caller, 8, first_is_half);
    sum(group, "1 K, rising cost", caller, 1_000, |i| i);
    let cluster = |i| {
        if (3_000..3_050).contains(&i) {
            HEAVY
        } else {
            1
        }
    };
    sum(group, "10 K, 50 heavy in a row", caller, 10_000, cluster);
    nested(group);
    for len in [100, 10_000, 100_000, 10_000_000] {
        vectorised(group, len);
        map(group, len);
        scan(group, len);
    }
    find_first(group);
    stream(group);
}

/// Sums a value for each index, which takes `rounds(index)` steps to make.
fn sum(
    group: &mut Group<'_>,
    name: &str,
    caller: Caller,
    len: usize,
    rounds: impl Fn(usize) -> usize + Copy + Send + Sync,
) {
    group.workload(name, |workload| {
        let value = move |i| churn(i as u64, rounds(i));
        let indices = move || 0..black_box(len);
        let plain = || indices().map(value).fold(0, u64::wrapping_add);
        let rayon = || (indices().into_par_iter().map(value)).reduce(|| 0, u64::wrapping_add);
        let forkweave = || par::map_reduce(indices(), || 0, value, u64::wrapping_add);
        caller.compare(workload, plain, rayon, forkweave);
    });
}

fn nested(group: &mut Group<'_>) {
    group.workload("1 K loops of 100, nested", |workload| {
        let (rows, columns) = (|| 0..black_box(1_000), || 0..black_box(100));
        let cell = |row: usize, column: usize| churn((row ^ column) as u64, 2);
        let add = u64::wrapping_add;
        let plain = || {
            let row = |row| columns().map(|column| cell(row, column)).fold(0, add);
            rows().map(row).fold(0, add)
        };
        let expected = plain();
        workload.compare([
            Contender::new(SEQUENTIAL, expected, plain),
            Contender::new(RAYON, expected, || {
                let cells = |row| columns().into_par_iter().map(move |c| cell(row, c));
                let row = |row| cells(row).reduce(|| 0, add);
                rows().into_par_iter().map(row).reduce(|| 0, add)
            }),
            Contender::new(FORKWEAVE, expected, || {
                let row = |row| par::map_reduce(columns(), || 0, |column| cell(row, column), add);
                par::map_reduce(rows(), || 0, row, add)
            }),
        ]);
    });
}

/// Times `update`, which changes a slice in place, and checks it against `model` once.
fn in_place<'a>(
    name: &'static str,
    len: usize,
    model: fn(&mut [u32]),
    update: fn(&mut [u32]),
) -> Contender<'a> {
    let mut values: Vec<u32> = (0..len as u32).collect();
    let mut expected = values.clone();
    model(&mut expected);
    update(&mut values);
    assert!(values == expected, "{name} is wrong");
    Contender::new(name, (), move || update(black_box(&mut values)))
}

fn vectorised(group: &mut Group<'_>, len: usize) {
    fn step(value: &mut u32) {
        *value = value.wrapping_add(*value >> 3) ^ 5;
    }
    group.workload(&format!("{}, vectorised", label(len)), |workload| {
        let plain = |values: &mut [u32]| values.iter_mut().for_each(step);
        workload.compare([
            in_place(SEQUENTIAL, len, plain, plain),
            in_place(RAYON, len, plain, |v| v.par_iter_mut().for_each(step)),
            in_place(FORKWEAVE, len, plain, |v| par::for_each(v, step)),
        ]);
    });
}

/// rayon has no scan.
fn scan(group: &mut Group<'_>, len: usize) {
    group.workload(&format!("{}, scan", label(len)), |workload| {
        let plain = |values: &mut [u32]| {
            let mut total = 0_u32;
            for value in values {
                total = total.wrapping_add(*value);
                *value = total;
            }
        };
        let parallel = |values: &mut [u32]| par::scan(values, |a, b| a.wrapping_add(*b));
        workload.compare([
            in_place(SEQUENTIAL, len, plain, plain),
            in_place(FORKWEAVE, len, plain, parallel),
        ]);
    });
}

fn map(group: &mut Group<'_>, len: usize) {
    group.workload(&format!("{}, map", label(len)), |workload| {
        let inputs: Vec<f32> = (0..len).map(|i| i as f32).collect();
        let root = |x: &f32| x.sqrt();
        let expected: Vec<f32> = inputs.iter().map(root).collect();
        let input = || &inputs[..];
        let check = |roots: Vec<f32>| assert!(roots == expected);
        workload.compare([
            Contender::with_input(SEQUENTIAL, input, |v| v.iter().map(root).collect(), check),
            Contender::with_input(RAYON, input, |v| v.par_iter().map(root).collect(), check),
            Contender::with_input(FORKWEAVE, input, |v| par::map(v, root), check),
        ]);
    });
}

fn find_first(group: &mut Group<'_>) {
    group.workload("10 M, find_first at 3 M", |workload| {
        let indices = || 0..black_box(10_000_000);
        let target = black_box(churn(3_000_000, 4));
        let matches = |&i: &usize| churn(i as u64, 4) == target;
        let expected = Some(3_000_000);
        workload.compare([
            Contender::new(SEQUENTIAL, expected, || indices().find(matches)),
            Contender::new(RAYON, expected, || {
                let blocks = indices().into_par_iter().by_exponential_blocks();
                blocks.find_first(matches)
            }),
            Contender::new(FORKWEAVE, expected, || par::find_first(indices(), matches)),
        ]);
    });
}

/// rayon's bridge from an iterator does not keep the order, which makes its job easier.
fn stream(group: &mut Group<'_>) {
    group.workload("1 K, streamed", |workload| {
        let value = |input| churn(input, black_box(10_000));
        let add = u64::wrapping_add;
        let plain = || (0..1_000).map(value).fold(0, add);
        let expected = plain();
        workload.compare([
            Contender::new(SEQUENTIAL, expected, plain),
            Contender::new(RAYON, expected, || {
                (0..1_000).par_bridge().map(value).reduce(|| 0, add)
            }),
            Contender::new(FORKWEAVE, expected, || {
                par::map_ordered(0..1_000, 8 * threads(), value, |values| values.fold(0, add))
            }),
        ]);
    });
}
