//! Replays traces recorded from Java 17's `ThreadPoolExecutor`.
//!
//! `FORKWEAVE_TRACES` names a file to replay in place of the sample. A scenario is a line of settings,
//! then lines of `step -> what Java did and showed`, then `end`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::{env, fs};

use crate::fixtures::*;

#[test]
fn javas_traces_replay_step_for_step() {
    let traces = match env::var("FORKWEAVE_TRACES") {
        Ok(path) => fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}")),
        Err(_) => include_str!("java-traces.txt").to_owned(),
    };
    let mut lines = traces
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let (mut scenarios, mut steps) = (0, 0);
    while let Some(header) = lines.next() {
        let body = Vec::from_iter(lines.by_ref().take_while(|&line| line != "end"));
        for with_handles in [false, true] {
            let mut replay = Replay::new(header, with_handles);
            body.iter().for_each(|line| replay.step(header, line));
        }
        (scenarios, steps) = (scenarios + 1, steps + body.len());
    }
    assert!(steps > 0, "there is nothing to replay");
    println!("replayed {scenarios} scenarios of {steps} steps in all");
}

fn fields(text: &str) -> HashMap<&str, &str> {
    text.split(' ')
        .filter_map(|word| word.split_once('='))
        .collect()
}

fn list(ids: impl IntoIterator<Item = usize>) -> String {
    let text = Vec::from_iter(ids.into_iter().map(|id| id.to_string())).join(",");
    if text.is_empty() { "-".into() } else { text }
}

/// What the tasks of one scenario have done.
#[derive(Default)]
struct Events {
    running: Mutex<BTreeMap<usize, Latch>>,
    ran_on_caller: Mutex<BTreeSet<usize>>,
    dropped_unrun: Mutex<Vec<usize>>,
}

/// Owned by a task's closure, so that it can tell when that is dropped without having run.
struct Traced {
    id: Option<usize>,
    events: Arc<Events>,
    caller: thread::ThreadId,
}

impl Traced {
    fn run(mut self) {
        let id = self.id.take().unwrap();
        if thread::current().id() == self.caller {
            self.events.ran_on_caller.lock().unwrap().insert(id);
            return;
        }
        let finish = Latch::new(1);
        self.events
            .running
            .lock()
            .unwrap()
            .insert(id, finish.clone());
        wait_until("the task may end", || {
            finish.is_open() || checkpoint().is_err()
        });
        self.events.running.lock().unwrap().remove(&id);
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        self.events.dropped_unrun.lock().unwrap().extend(self.id);
    }
}

struct Replay {
    pool: Executor,
    events: Arc<Events>,
    handles: Option<HashMap<usize, Task<()>>>,
}

impl Replay {
    fn new(header: &str, with_handles: bool) -> Self {
        assert!(header.starts_with("scenario "), "not a scenario: {header}");
        let settings = fields(header);
        let [core, max, queue] = ["core", "max", "queue"].map(|key| settings[key].parse().unwrap());
        let policy = match settings["policy"] {
            "abort" => RejectionPolicy::Abort,
            "caller_runs" => RejectionPolicy::CallerRuns,
            "discard" => RejectionPolicy::Discard,
            "discard_oldest" => RejectionPolicy::DiscardOldest,
            other => panic!("unknown policy {other}"),
        };
        let builder = sized(core, max, queue).keep_alive(HOUR).rejection(policy);
        Self {
            pool: builder.build().unwrap(),
            events: Arc::default(),
            handles: with_handles.then(HashMap::new),
        }
    }

    fn step(&mut self, header: &str, line: &str) {
        let (step, recorded) = line.split_once(" ->").expect("a step has an arrow");
        let (mut effect, state) = recorded.split_at(recorded.find(" running=").unwrap());
        // The one deliberate difference: after shutdown, no policy drops a task silently.
        if effect == " outcome=discarded" && fields(state)["shutdown"] == "1" {
            effect = " outcome=rejected";
        }
        assert_eq!(self.perform(step), effect, "{header}: {step}");
        let start = Instant::now();
        while self.state() != state && start.elapsed() < PATIENCE / 2 {
            thread::sleep(Duration::from_micros(50));
        }
        assert_eq!(self.state(), state, "{header}: {step}");
    }

    fn perform(&mut self, step: &str) -> String {
        let (operation, argument) = step.split_once(' ').unwrap_or((step, "0"));
        let argument = argument.parse().unwrap();
        match operation {
            "submit" => return self.submit(argument),
            "finish" => self.events.running.lock().unwrap()[&argument].count_down(),
            "prestart" => _ = self.pool.prestart_core_threads(),
            "set_core" => self.pool.set_core_threads(argument).unwrap(),
            "set_max" => self.pool.set_max_threads(argument).unwrap(),
            "shutdown" => self.pool.shutdown(),
            "shutdown_now" => {
                drop(self.pool.shutdown_now());
                return format!(" returned={}", list(self.take_dropped()));
            }
            other => panic!("unknown step {other}"),
        }
        String::new()
    }

    fn submit(&mut self, id: usize) -> String {
        let traced = Traced {
            id: Some(id),
            events: Arc::clone(&self.events),
            caller: thread::current().id(),
        };
        let job = || traced.run();
        let submitted = match &mut self.handles {
            Some(handles) => self
                .pool
                .submit(job)
                .map(|task| _ = handles.insert(id, task)),
            None => self.pool.execute(job),
        };
        let ran_here = || self.events.ran_on_caller.lock().unwrap().contains(&id);
        if let Err(refused) = submitted {
            // The closure that came back must be this very task.
            refused.into_inner()();
            assert!(ran_here());
            return " outcome=rejected".into();
        }
        match (ran_here(), &self.take_dropped()[..]) {
            (true, []) => " outcome=caller_ran".into(),
            (false, []) => " outcome=accepted".into(),
            (false, &[dropped]) if dropped == id => " outcome=discarded".into(),
            (_, dropped) => format!(" outcome=accepted evicted={}", list(dropped.to_vec())),
        }
    }

    /// The tasks dropped since the last call, whose handles must say so.
    fn take_dropped(&mut self) -> Vec<usize> {
        let dropped = std::mem::take(&mut *self.events.dropped_unrun.lock().unwrap());
        if let Some(handles) = &mut self.handles {
            (dropped.iter()).for_each(|id| assert_discarded(handles.remove(id).unwrap()));
        }
        dropped
    }

    fn state(&self) -> String {
        let stats = self.pool.stats();
        format!(
            " running={} pool={} largest={} active={} depth={} completed={} shutdown={} terminated={}",
            list(self.events.running.lock().unwrap().keys().copied()),
            stats.pool_size,
            stats.largest_pool_size,
            stats.active,
            stats.queue_depth,
            stats.completed,
            u8::from(self.pool.is_shutdown()),
            u8::from(self.pool.is_terminated()),
        )
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        // After a mismatch, tasks are still held.
        self.pool.shutdown_now();
    }
}
