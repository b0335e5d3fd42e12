//! Counts the words in every file under a directory, with a progress bar. Ctrl-C cancels it.
//!
//! ```text
//! cargo run --release --example word_count -- [DIRECTORY]
//! ```

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use forkweave::prelude::*;
use forkweave::{CancelToken, checkpoint};
use indicatif::ProgressBar;
use walkdir::WalkDir;

type Counts = HashMap<String, u64>;

fn main() -> Result<()> {
    let root = env::args_os().nth(1).map_or("src".into(), PathBuf::from);
    let token = CancelToken::new();
    let on_interrupt = token.clone();
    ctrlc::set_handler(move || on_interrupt.cancel())?;

    // Every `checkpoint` below sees the token, on whichever thread it runs.
    let counts = token.run(|| count_directory(&root))?;

    let mut ranking: Vec<_> = counts
        .into_par_iter()
        .map(|(word, n)| (Reverse(n), word))
        .collect();
    ranking.par_sort_unstable();
    for (Reverse(count), word) in ranking.iter().take(10) {
        println!("{count:>10} {word}");
    }
    Ok(())
}

fn count_directory(root: &Path) -> Result<Counts> {
    let mut files = Vec::new();
    for entry in WalkDir::new(root) {
        checkpoint()?;
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    let progress = ProgressBar::new(files.len() as u64);
    // If several files cannot be read, the error is always that of the first.
    let counts = files
        .par_iter()
        .map(|path| count_file(path).with_context(|| format!("counting {}", path.display())))
        .inspect(|_| progress.inc(1))
        .try_reduce(Counts::new, |a, b| Ok(add_counts(a, b)));
    progress.finish_and_clear();
    counts
}

/// A loop inside the loop over files, so that one large file also uses every core.
fn count_file(path: &Path) -> Result<Counts> {
    String::from_utf8_lossy(&fs::read(path)?)
        .par_lines()
        .try_fold(Counts::new, count_line)
        .try_reduce(Counts::new, |a, b| Ok(add_counts(a, b)))
}

fn count_line(mut counts: Counts, line: &str) -> Result<Counts> {
    checkpoint()?;
    let words = line.split(|c: char| !c.is_alphabetic());
    for word in words.filter(|word| !word.is_empty()) {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    Ok(counts)
}

fn add_counts(a: Counts, b: Counts) -> Counts {
    let (mut larger, smaller) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    for (word, count) in smaller {
        *larger.entry(word).or_default() += count;
    }
    larger
}
