//! Counts the words in every file under a directory, with a progress bar. Ctrl-C cancels it.
//!
//! ```text
//! cargo run --release --example word_count -- [DIRECTORY]
//! ```

use std::cmp::Reverse;
use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use forkweave::{CancelToken, checkpoint, par};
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
        .into_iter()
        .map(|(word, n)| (Reverse(n), word))
        .collect();
    par::sort_unstable(&mut ranking);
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
    let count = |path: &PathBuf| {
        let counts = count_file(path).with_context(|| format!("counting {}", path.display()));
        progress.inc(1);
        counts
    };
    let counts = par::try_map_reduce(&files, Counts::new, count, add_counts);
    progress.finish_and_clear();
    counts
}

fn count_file(path: &Path) -> Result<Counts> {
    let mut counts = Counts::new();
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        checkpoint()?;
        let line = String::from_utf8_lossy(&line?).to_lowercase();
        for word in line
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
        {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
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
