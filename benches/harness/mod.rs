//! The harness shared by every benchmark binary, which includes it with
//! `#[path = "../harness/mod.rs"] mod harness;`.
//!
//! A binary describes its workloads once, and they run in either of two ways:
//!
//! ```text
//! cargo bench                                    # criterion, with criterion's options
//! cargo bench -- --table [OPTION]... [FILTER]... # tables of ratios, contenders interleaved
//! ```
//!
//! A filter selects the workloads whose `group/name` contains it. The options are:
//!
//! - `--quick`: take fewer and shorter samples.
//! - `--loaded`: measure beside four busy threads for each core.
//! - `--peer=NAME`: compare only with the peers so named.
//!
//! ```ignore
//! fn main() {
//!     harness::run(|suite| {
//!         suite.group("sums", |group| {
//!             group.workload("1 K", |workload| {
//!                 let numbers: Vec<u64> = (0..1000).collect();
//!                 workload.compare([
//!                     Contender::new(SEQUENTIAL, 499_500, || plain_sum(&numbers)),
//!                     Contender::new("rayon", 499_500, || rayon_sum(&numbers)),
//!                     Contender::new(FORKWEAVE, 499_500, || forkweave_sum(&numbers)),
//!                 ]);
//!             });
//!         });
//!     });
//! }
//! ```

#![allow(dead_code, reason = "each benchmark binary uses a part")]

mod contender;
mod interleave;
mod neighbour;
mod options;
mod table;

use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};

pub use contender::Contender;
pub use neighbour::Neighbour;
use options::Options;
use table::Table;
pub use table::Unit;

/// The contender that every ratio is taken against.
pub const FORKWEAVE: &str = "forkweave";
/// The contender that uses no scheduler. It is shown, but is never the best peer.
pub const SEQUENTIAL: &str = "sequential";

/// How many working threads every pool gets: as many as forkweave's global pool, which `taskset`
/// and `FORKWEAVE_THREADS` control.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(forkweave::current_num_threads);
    *THREADS
}

/// The CPU time that all of this process's threads have used.
#[cfg(unix)]
pub fn process_cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.try_into().expect("CPU time is not negative")
}

/// Runs the workloads that `describe` lists, as the command line asks.
pub fn run(describe: impl FnOnce(&mut Suite)) {
    Neighbour::act_if_asked();
    let rayon = rayon_core::ThreadPoolBuilder::new().num_threads(threads());
    rayon.build_global().expect("rayon's global pool starts");
    let mut suite = Suite::from_args();
    let _load = suite.is_loaded().then(Neighbour::on_every_core);
    describe(&mut suite);
    if let Suite::Criterion(criterion) = suite {
        criterion.final_summary();
    }
}

/// All of one binary's workloads, and how they are run.
pub enum Suite {
    Criterion(Box<Criterion>),
    Tables(Options),
}

impl Suite {
    fn from_args() -> Self {
        if !env::args().any(|argument| argument == "--table") {
            let criterion = Criterion::default()
                .sample_size(10)
                .warm_up_time(Duration::from_millis(300))
                .measurement_time(Duration::from_secs(1));
            return Self::Criterion(Box::new(criterion.configure_from_args()));
        }
        Self::Tables(Options::parse(env::args().skip(1)))
    }

    fn is_loaded(&self) -> bool {
        matches!(self, Self::Tables(options) if options.loaded)
    }

    /// Runs workloads that share a table and a geometric mean.
    pub fn group(&mut self, name: &str, describe: impl FnOnce(&mut Group<'_>)) {
        let load = if self.is_loaded() { ", loaded" } else { "" };
        let mut group = Group {
            suite: self,
            name,
            table: Table::default(),
        };
        describe(&mut group);
        if !group.table.is_empty() {
            println!("### {name}, {} threads{load}\n\n{}", threads(), group.table);
        }
    }

    fn selects(&self, id: &str) -> bool {
        match self {
            // Criterion filters by itself, and does not say what it will skip.
            Self::Criterion(_) => true,
            Self::Tables(options) => options.selects_workload(id),
        }
    }
}

/// Workloads that share a table.
pub struct Group<'a> {
    suite: &'a mut Suite,
    name: &'a str,
    table: Table,
}

impl Group<'_> {
    /// Calls `describe` if the workload is selected. Build its inputs in there.
    pub fn workload(&mut self, name: &str, describe: impl FnOnce(Workload<'_>)) {
        let id = format!("{}/{name}", self.name);
        if self.suite.selects(&id) {
            describe(Workload {
                suite: self.suite,
                table: &mut self.table,
                id,
                name,
            });
        }
    }
}

/// One row of a table.
pub struct Workload<'a> {
    suite: &'a mut Suite,
    table: &'a mut Table,
    id: String,
    name: &'a str,
}

impl Workload<'_> {
    /// Times the contenders, one at a time.
    pub fn compare<'c>(self, contenders: impl IntoIterator<Item = Contender<'c>>) {
        let Suite::Criterion(criterion) = self.suite else {
            return self.compare_figures(Unit::Seconds, contenders);
        };
        let mut group = criterion.benchmark_group(self.id);
        group.sampling_mode(SamplingMode::Flat);
        for mut contender in contenders {
            group.bench_function(contender.name(), |bencher| {
                bencher.iter_custom(|runs| Duration::from_secs_f64(contender.total(runs)));
            });
        }
    }

    /// Compares a cost other than elapsed time, such as CPU time, a percentile or bytes. These
    /// appear only in the tables, because criterion plans its runs by the figure it is given.
    pub fn compare_figures<'c>(
        self,
        unit: Unit,
        contenders: impl IntoIterator<Item = Contender<'c>>,
    ) {
        if let Suite::Tables(options) = self.suite {
            let selected = contenders.into_iter().filter(|contender| {
                contender.name() == FORKWEAVE || options.selects_peer(contender.name())
            });
            let medians = interleave::medians(selected, options.effort());
            self.table.push(self.name, unit, medians);
        }
    }
}
