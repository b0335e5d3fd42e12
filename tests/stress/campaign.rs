//! Running one program after another under a watchdog, and reporting on them.

use std::io::{self, Write};
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use std::{env, panic, process, thread};

use forkweave::ForkJoinPool;

use crate::ledger;

/// A program takes milliseconds. This allows for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// The seed of the running program.
static SEED: AtomicU64 = AtomicU64::new(0);

/// What a program ran.
#[derive(Default)]
pub struct Totals {
    /// Jobs whose every step was recorded in a ledger.
    pub jobs: u64,
    /// Calls of `join` in plain trees, which are checked by their leaves.
    pub forks: u64,
}

pub fn run(name: &str, program: fn(u64) -> Totals) {
    // One campaign at a time, so that a fault on any thread belongs to `SEED`.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap();
    prepare_process();

    let duration = Duration::from_secs_f64(setting("FORKWEAVE_STRESS_SECONDS", 1.0));
    let first: u64 = setting("FORKWEAVE_STRESS_SEED", 0);
    let repeat: u64 = setting("FORKWEAVE_STRESS_REPEAT", 1);
    let (progress, reports) = mpsc::channel();
    thread::spawn(move || {
        let start = Instant::now();
        for seed in (0..).map(|run| first.wrapping_add(run / repeat)) {
            SEED.store(seed, Ordering::SeqCst);
            progress.send(program(seed)).unwrap();
            if start.elapsed() >= duration {
                break;
            }
        }
    });

    let (mut programs, mut jobs, mut forks) = (0, 0, 0);
    loop {
        match reports.recv_timeout(PATIENCE) {
            Ok(ran) => (programs, jobs, forks) = (programs + 1, jobs + ran.jobs, forks + ran.forks),
            Err(RecvTimeoutError::Timeout) => panic!("still running after {PATIENCE:?}"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let last = SEED.load(Ordering::SeqCst);
    say(&format!(
        "{name}: {programs} programs, {jobs} tracked jobs, {forks} forks, seeds {first} to {last}"
    ));
}

fn prepare_process() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // Injected panics bypass the hook, so any that reaches it is a fault. Left to unwind, it
        // might be contained by the very pool that is being tested.
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |fault| {
            print(fault);
            let seed = SEED.load(Ordering::SeqCst);
            say(&format!("FORKWEAVE_STRESS_SEED={seed} {fault}"));
            process::exit(101);
        }));
        let global = ForkJoinPool::builder().threads(3).max_spares(4096);
        let global = global.panic_handler(ledger::report_panic);
        global.build_global().unwrap();
    });
}

fn setting<T: FromStr>(variable: &str, default: T) -> T {
    env::var(variable).map_or(default, |text| {
        let value = text.trim().parse();
        value.unwrap_or_else(|_| panic!("{variable} must be a number, not {text:?}"))
    })
}

/// Prints past the test harness, which captures `eprintln!`.
fn say(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}
