//! Prints digests of what real users of rayon compute. They must not depend on the scheduler, or on
//! the number of threads.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::{HashMap, HashSet};
use image::{Luma, Rgb, RgbImage};
use ndarray::{Array1, Array2, Array3, Axis, Zip};
use rayon::prelude::*;

fn main() {
    arrays();
    images();
    tables();
}

fn show(name: &str, result: impl Hash) {
    let mut hasher = DefaultHasher::new();
    result.hash(&mut hasher);
    println!("{name}: {:016x}", hasher.finish());
}

fn scramble(n: u64) -> u64 {
    n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44
}

fn arrays() {
    let mut grid = Array2::from_shape_fn((301, 257), |(y, x)| scramble((y * 257 + x) as u64));
    grid.par_mapv_inplace(|value| value * value % 1009);
    show("ndarray map in place", &grid);
    show("ndarray sum", grid.t().into_par_iter().sum::<u64>());

    let rows = grid.axis_iter(Axis(0)).into_par_iter();
    let nested = rows.map(|row| row.into_par_iter().filter(|&&value| value > 500).count());
    show("ndarray nested rows", nested.collect::<Vec<_>>());

    let mut totals = Array1::zeros(grid.ncols());
    Zip::from(&mut totals)
        .and(grid.columns())
        .par_for_each(|total, column| *total = column.sum());
    show("ndarray zip", &totals);

    let roots = Zip::from(&grid).par_map_collect(|&value| (value as f64).sqrt().to_bits());
    show("ndarray collect", roots);

    let mut cube = Array3::<usize>::zeros((37, 23, 11));
    let slabs = cube.axis_chunks_iter_mut(Axis(0), 4).into_par_iter();
    slabs
        .enumerate()
        .for_each(|(index, mut slab)| slab.fill(index));
    show("ndarray chunks", cube);
}

fn images() {
    let mut picture = RgbImage::from_par_fn(320, 200, |x, y| {
        let [r, g, b, ..] = scramble(u64::from(y * 320 + x)).to_le_bytes();
        Rgb([r, g, b])
    });
    show("image from_par_fn", picture.as_raw());

    picture
        .par_enumerate_pixels_mut()
        .for_each(|(x, y, pixel)| pixel.0.rotate_left(((x + y) % 3) as usize));
    show("image mutate", picture.as_raw());

    let gray = |&Rgb([r, g, b]): &Rgb<u8>| Luma([r / 4 + g / 2 + b / 4]);
    show(
        "image collect",
        picture.par_pixels().map(gray).collect::<Vec<_>>(),
    );

    let pixels = picture.par_enumerate_pixels();
    show(
        "image search",
        pixels.find_last(|(_, _, pixel)| pixel[0] == 7),
    );
}

fn tables() {
    fn sorted<T: Ord + Send>(items: impl ParallelIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<_> = items.collect();
        items.par_sort_unstable();
        items
    }

    let mut map: HashMap<_, _> = (0..50_000)
        .into_par_iter()
        .map(|n| (scramble(n), n))
        .collect();
    map.par_extend((0..1000).into_par_iter().map(|n| (n, 0)));
    map.par_values_mut().for_each(|value| *value *= 3);
    show("hashbrown map", sorted(map.par_iter()));
    show("hashbrown equality", map.par_eq(&map.clone()));

    let keys: HashSet<u64> = map.par_keys().copied().collect();
    let thirds: HashSet<u64> = (0..50_000).into_par_iter().map(|n| n * 3).collect();
    show(
        "hashbrown intersection",
        sorted(keys.par_intersection(&thirds)),
    );
    show(
        "hashbrown difference",
        sorted(keys.par_symmetric_difference(&thirds)),
    );
    show("hashbrown drain", (sorted(map.par_drain()), map.len()));
}
