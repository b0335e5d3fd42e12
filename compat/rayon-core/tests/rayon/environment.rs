//! Settings from the environment.

use std::{env, thread};

use rayon::ThreadPoolBuilder;

use crate::support::in_own_process_with_env;

#[test]
fn the_thread_count_comes_from_the_first_setting_that_gives_one() {
    let cpus = &*thread::available_parallelism().unwrap().to_string();
    // The three variables, and then the sizes of the global pool and of any other.
    let cases = [
        ["11", "12", "13", "11", "11"],
        [" 11 ", "", "", "11", "11"],
        ["many", "12", "13", "12", "12"],
        ["0", "12", "13", cpus, cpus],
        ["", "", "13", "13", cpus],
        ["", "", "", cpus, cpus],
    ];
    let names = [
        "RAYON_NUM_THREADS",
        "RAYON_RS_NUM_CPUS",
        "FORKWEAVE_THREADS",
        "GLOBAL",
        "OTHER",
    ];
    for values in cases {
        in_own_process_with_env(&Vec::from_iter(names.into_iter().zip(values)), || {
            let expected = |name| env::var(name).unwrap().parse::<usize>().unwrap();
            assert_eq!(rayon::current_num_threads(), expected("GLOBAL"));
            assert_eq!(crate::pool(0).current_num_threads(), expected("OTHER"));
            assert_eq!(crate::pool(7).current_num_threads(), 7);
        });
    }
}

#[test]
fn a_bad_pinning_is_an_error_that_names_the_variable() {
    in_own_process_with_env(&[("FORKWEAVE_PINNING", "sideways")], || {
        let error = ThreadPoolBuilder::new().build().unwrap_err();
        assert!(error.to_string().contains("FORKWEAVE_PINNING"));
    });
}

#[cfg(target_os = "linux")]
mod pinning {
    use super::*;

    fn allowed_cpus() -> String {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let mut lines = status.lines();
        let list = lines.find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        list.unwrap().trim().to_owned()
    }

    #[test]
    fn nothing_is_pinned_by_default() {
        in_own_process_with_env(&[("FORKWEAVE_PINNING", "")], || {
            let all = allowed_cpus();
            rayon::broadcast(|_| assert_eq!(allowed_cpus(), all));
            // Not even when a pinned thread starts the pool.
            let pinned = forkweave::ForkJoinPool::builder().build().unwrap();
            let (send, built) = std::sync::mpsc::channel();
            pinned.spawn(move || send.send(crate::pool(2)).unwrap());
            let pool = built.recv().unwrap();
            pool.broadcast(|_| assert_eq!(allowed_cpus(), all));
        });
    }

    #[test]
    fn the_variable_pins() {
        let all = allowed_cpus();
        let last = all.rsplit([',', '-']).next().unwrap().to_owned();
        in_own_process_with_env(&[("FORKWEAVE_PINNING", &last.clone())], move || {
            rayon::broadcast(|_| assert_eq!(allowed_cpus(), last));
            crate::pool(2).broadcast(|_| assert_eq!(allowed_cpus(), last));
            assert_eq!(allowed_cpus(), all);
        });
    }
}
