//! Records what each thread of every fork-join pool is doing, for [Perfetto](https://ui.perfetto.dev).
//!
//! A thread is *running* work, *stealing* (looking for some), *blocked* with its permit lent, or
//! *parked*. Only changes between these are recorded, so forks cost the same as ever. Without the
//! `timeline` feature nothing is compiled in.
//!
//! ```
//! use forkweave::timeline::Recording;
//!
//! let recording = Recording::start().expect("nothing else is recording");
//! forkweave::join(|| (), || ());
//! let mut json = Vec::new();
//! recording.finish(&mut json)?;
//! assert!(String::from_utf8_lossy(&json).contains("running"));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::sync::{Arc, Weak};

use super::Activity;
use crate::sync::unmodelled::{AtomicBool, Ordering};
use crate::sync::{Instant, Mutex, StaticMutex, const_thread_local, thread};

/// How many changes are kept for one thread, at 24 bytes each. Its track ends at the last.
const MOST_CHANGES: usize = 1 << 20;

/// Spares other threads the lock on `TRACKS`.
static RECORDING: AtomicBool = AtomicBool::new(false);
/// `Some` while recording.
static TRACKS: StaticMutex<Option<Vec<Arc<Track>>>> = StaticMutex::new(None);

const_thread_local! {
    static ACTIVITY: Cell<Option<Activity>> = Cell::new(None);
    static TRACK: RefCell<Weak<Track>> = RefCell::new(Weak::new());
}

struct Track {
    thread: String,
    /// What the thread was doing when the recording started.
    initial: Option<Activity>,
    changes: Mutex<Vec<(Instant, Option<Activity>)>>,
}

/// Changes the calling thread's activity, and returns the previous one.
pub(super) fn switch_to(next: Option<Activity>) -> Option<Activity> {
    let previous = ACTIVITY.with(|activity| activity.replace(next));
    if previous != next
        && RECORDING.load(Ordering::Relaxed)
        && let Some(track) = own_track(previous)
    {
        let mut changes = track.changes.lock();
        if changes.len() < MOST_CHANGES {
            let is_last = changes.len() + 1 == MOST_CHANGES;
            changes.push((Instant::now(), next.filter(|_| !is_last)));
        }
    }
    previous
}

fn own_track(initial: Option<Activity>) -> Option<Arc<Track>> {
    let find_or_add = |own: &RefCell<Weak<Track>>| {
        if let Some(track) = own.borrow().upgrade() {
            return Some(track);
        }
        let thread = thread::current().name().unwrap_or("unnamed").to_owned();
        let track = Arc::new(Track {
            thread,
            initial,
            changes: Mutex::default(),
        });
        TRACKS.lock().as_mut()?.push(Arc::clone(&track));
        own.replace(Arc::downgrade(&track));
        Some(track)
    };
    TRACK.try_with(find_or_add).ok()?
}

/// A recording in progress. Dropping it throws it away.
#[derive(Debug)]
#[must_use]
pub struct Recording {
    started: Instant,
}

impl Recording {
    /// Starts recording, unless another recording is in progress.
    pub fn start() -> Option<Self> {
        let mut tracks = TRACKS.lock();
        tracks.is_none().then(|| {
            *tracks = Some(Vec::new());
            let started = Instant::now();
            RECORDING.store(true, Ordering::Relaxed);
            Self { started }
        })
    }

    /// Stops, and writes the Chrome trace format. A thread that never changed activity is left out.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn finish(self, out: impl Write) -> io::Result<()> {
        let (started, ended) = (self.started, Instant::now());
        let tracks = TRACKS.lock().clone().unwrap_or_default();
        drop(self);
        let micros = |instant: Instant| (instant.min(ended) - started).as_secs_f64() * 1e6;
        let mut out = io::BufWriter::new(out);
        out.write_all(b"[")?;
        for (index, track) in tracks.iter().enumerate() {
            let (separator, tid) = (if index == 0 { "" } else { ",\n" }, index + 1);
            let thread = track
                .thread
                .replace(|c: char| c == '"' || c == '\\' || c.is_control(), "_");
            let whose = format!(r#""pid":1,"tid":{tid}"#);
            write!(
                out,
                r#"{separator}{{"ph":"M","name":"thread_name",{whose},"args":{{"name":"{thread}"}}}}"#
            )?;
            let changes = std::mem::take(&mut *track.changes.lock());
            let (mut since, mut activity) = (0.0, track.initial);
            for (instant, next) in changes.into_iter().chain([(ended, None)]) {
                let until = micros(instant);
                if let Some(name) = activity.map(label) {
                    let when = format!(r#""ts":{since:.3},"dur":{:.3}"#, until - since);
                    write!(
                        out,
                        ",\n{{\"ph\":\"X\",\"name\":\"{name}\",{whose},{when}}}"
                    )?;
                }
                (since, activity) = (until, next);
            }
        }
        out.write_all(b"]\n")?;
        out.flush()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        RECORDING.store(false, Ordering::Relaxed);
        *TRACKS.lock() = None;
    }
}

fn label(activity: Activity) -> &'static str {
    match activity {
        Activity::Running => "running",
        Activity::Stealing => "stealing",
        Activity::Blocked => "blocked",
        Activity::Parked => "parked",
    }
}
