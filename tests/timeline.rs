//! The trace that the `timeline` feature writes.

mod support;

use std::collections::BTreeSet;

use forkweave::timeline::Recording;
use forkweave::{ForkJoinPool, blocking};
use serde_json::Value;

use support::{wait_until, watchdog};

#[test]
fn a_workers_track_shows_each_activity_without_overlap() {
    watchdog(|| {
        let recording = Recording::start().unwrap();
        let pool = ForkJoinPool::builder()
            .threads(1)
            .name("a \"quoted\" name")
            .build()
            .unwrap();
        assert!(Recording::start().is_none());
        wait_until("the worker has parked", || {
            pool.stats().workers[0].parks > 0
        });
        pool.spawn(|| blocking(|| ())).wait().unwrap();
        drop(pool);
        let mut json = Vec::new();
        recording.finish(&mut json).unwrap();

        let events: Vec<Value> = serde_json::from_slice(&json).unwrap();
        let worker = events
            .iter()
            .find(|event| event["args"]["name"] == "a _quoted_ name-0")
            .unwrap();
        let spans = events
            .iter()
            .filter(|event| event["ph"] == "X" && event["tid"] == worker["tid"]);
        let (mut names, mut end) = (BTreeSet::new(), 0.0);
        for span in spans {
            let [start, length] = ["ts", "dur"].map(|key| span[key].as_f64().unwrap());
            assert!(start > end - 0.01 && length >= 0.0, "{span} overlaps");
            end = start + length;
            names.insert(span["name"].as_str().unwrap());
        }

        assert_eq!(
            names,
            BTreeSet::from(["blocked", "parked", "running", "stealing"])
        );
        assert!(Recording::start().is_some());
    });
}
