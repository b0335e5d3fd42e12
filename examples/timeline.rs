//! Writes a trace of a parallel sort, to open at <https://ui.perfetto.dev>.
//!
//! `cargo run --release --features timeline --example timeline [FILE]`

use std::fs::File;
use std::path::PathBuf;
use std::{env, io};

use forkweave::par;
use forkweave::timeline::Recording;

fn main() -> io::Result<()> {
    let path = env::args_os()
        .nth(1)
        .map_or_else(|| env::temp_dir().join("sort-trace.json"), PathBuf::from);
    let file = File::create(&path)
        .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())))?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut numbers: Vec<_> = (0..2_000_000).map(|_| random.u64(..)).collect();

    let recording = Recording::start().expect("nothing else is recording");
    par::sort(&mut numbers);
    recording.finish(file)?;

    assert!(numbers.is_sorted());
    println!("wrote {}", path.display());
    Ok(())
}
