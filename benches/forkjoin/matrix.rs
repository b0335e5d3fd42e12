//! Recursive multiplication of square matrices.
//!
//! A matrix is stored as its four quadrants, one after another, and so on down to row-major tiles.
//! That makes every quadrant a plain slice.

use crate::harness::Group;
use crate::scheduler::{compare, for_every_scheduler};

const TILE: usize = 32;

pub fn workloads(group: &mut Group<'_>) {
    group.workload("matrix multiply, 512 square", |workload| {
        let side = 512;
        // Small integers, so that every order of addition gives the same sums.
        let mut random = fastrand::Rng::with_seed(1);
        let mut matrix =
            || -> Vec<f32> { (0..side * side).map(|_| random.u8(..8).into()).collect() };
        let (a, b) = (matrix(), matrix());
        compare!(
            workload,
            product(&a, &b),
            product_by_definition(side, &a, &b)
        );
    });
}

for_every_scheduler! {
    pub fn product(context: Context<'_, '_>, a: &[f32], b: &[f32]) -> Vec<f32> {
        let mut sum = vec![0.0; a.len()];
        add_product(context, &mut sum, a, b);
        sum
    }

    /// `sum += a * b`
    fn add_product(context: Context<'_, '_>, sum: &mut [f32], a: &[f32], b: &[f32]) {
        if sum.len() == TILE * TILE {
            return add_tile_product(sum, a, b);
        }
        let (top, bottom) = sum.split_at_mut(sum.len() / 2);
        join!(context, add_half(context, top, 0, a, b), add_half(context, bottom, 1, a, b));
    }

    /// Adds one row of the quadrants of `a * b` to `sum`.
    fn add_half(context: Context<'_, '_>, sum: &mut [f32], row: usize, a: &[f32], b: &[f32]) {
        let (left, right) = sum.split_at_mut(sum.len() / 2);
        join!(
            context,
            for k in 0..2 {
                add_product(context, left, quadrant(a, row, k), quadrant(b, k, 0));
            },
            for k in 0..2 {
                add_product(context, right, quadrant(a, row, k), quadrant(b, k, 1));
            },
        );
    }
}

fn quadrant(matrix: &[f32], row: usize, column: usize) -> &[f32] {
    let size = matrix.len() / 4;
    &matrix[(2 * row + column) * size..][..size]
}

/// Out of line, so that every scheduler runs the same machine code.
#[inline(never)]
fn add_tile_product(sum: &mut [f32], a: &[f32], b: &[f32]) {
    for (sum_row, a_row) in sum.chunks_exact_mut(TILE).zip(a.chunks_exact(TILE)) {
        for (a, b_row) in a_row.iter().zip(b.chunks_exact(TILE)) {
            for (sum, b) in sum_row.iter_mut().zip(b_row) {
                *sum += a * b;
            }
        }
    }
}

fn product_by_definition(side: usize, a: &[f32], b: &[f32]) -> Vec<f32> {
    let cells = || (0..side).flat_map(|row| (0..side).map(move |column| (row, column)));
    let a_rows: Vec<_> = cells().map(|(i, j)| a[index(side, i, j)]).collect();
    let b_columns: Vec<_> = cells().map(|(i, j)| b[index(side, j, i)]).collect();
    let mut product = vec![0.0; side * side];
    for (i, j) in cells() {
        let terms = a_rows[i * side..][..side]
            .iter()
            .zip(&b_columns[j * side..]);
        product[index(side, i, j)] = terms.map(|(a, b)| a * b).sum();
    }
    product
}

fn index(side: usize, row: usize, column: usize) -> usize {
    if side == TILE {
        return row * TILE + column;
    }
    let half = side / 2;
    let quadrant = 2 * (row / half) + column / half;
    quadrant * half * half + index(half, row % half, column % half)
}
