//! Seeded random programs, built from every public operation.
//!
//! Each test runs programs for a second, and prints what it ran. A fault ends the process with the
//! seed of its program. A seed fixes the program, though not the way that its threads interleave.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `FORKWEAVE_STRESS_SECONDS` | how long each test runs | 1 |
//! | `FORKWEAVE_STRESS_SEED` | the first program's seed; the next have the following ones | 0 |
//! | `FORKWEAVE_STRESS_REPEAT` | how many times each program runs | 1 |

mod campaign;
mod contention;
mod forcing;
mod forks;
mod job;
mod leaves;
mod ledger;
mod lineage;
mod locks;
mod neighbours;
mod pools;
mod program;
mod setup;
#[cfg(target_os = "linux")]
mod stalls;
mod tasks;
mod waits;

#[test]
fn random_programs() {
    campaign::run("random_programs", program::run);
}

#[test]
fn executor_tasks_wait_for_each_other() {
    campaign::run("executor_tasks_wait_for_each_other", waits::run);
}

#[test]
fn a_lock_blocks_every_place() {
    campaign::run("a_lock_blocks_every_place", contention::run);
}

#[test]
fn neighbours_keep_every_core_busy() {
    campaign::run("neighbours_keep_every_core_busy", |seed| {
        let program = [program::run, waits::run][usize::from(seed % 2 == 0)];
        neighbours::during(seed, || program(seed))
    });
}

#[test]
fn pops_race_with_forced_publication() {
    campaign::run("pops_race_with_forced_publication", forcing::run);
}

#[test]
#[cfg(target_os = "linux")]
fn threads_stall_at_any_instruction() {
    campaign::run("threads_stall_at_any_instruction", |seed| {
        let program = match seed % 8 {
            0 => forcing::run,
            1 => waits::run,
            _ => program::run,
        };
        stalls::during(seed, || program(seed))
    });
}
