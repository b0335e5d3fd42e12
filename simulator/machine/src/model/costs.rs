//! What each operation costs. `native calibrate` takes the measured ones.

use super::time::Picos;
use super::topology::Distance;

/// Describes one of the [`Costs`].
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub name: &'static str,
    pub meaning: &'static str,
    pub default_nanos: f64,
    /// Otherwise it is an assumption.
    pub is_measured: bool,
}

macro_rules! costs {
    ($($name:ident = $nanos:literal, $source:ident, $meaning:literal;)+) => {
        #[derive(Clone, Copy, Debug)]
        pub struct Costs {
            $(pub(crate) $name: Picos,)+
        }

        impl Costs {
            pub const ALL: &[Cost] = &[$(Cost {
                name: stringify!($name),
                meaning: $meaning,
                default_nanos: $nanos as f64,
                is_measured: $source,
            },)+];

            /// Takes each cost, in nanoseconds, from `nanos`.
            pub fn from_fn(mut nanos: impl FnMut(&Cost) -> f64) -> Self {
                let mut all = Self::ALL.iter().map(|cost| (nanos(cost) * 1000.0) as Picos);
                Self { $($name: all.next().expect("ALL lists each field"),)+ }
            }
        }
    };
}

const MEASURED: bool = true;
const ASSUMED: bool = false;

costs! {
    hit = 0.6, MEASURED, "a load or store that hits, with the plain instructions around it";
    atomic = 2.1, MEASURED, "a read-modify-write or a fence that hits";
    transfer_cache = 25, MEASURED, "a line's transfer between cores that share a cache";
    transfer_socket = 110, ASSUMED, "a line's transfer between caches in one socket";
    transfer_remote = 250, ASSUMED, "a line's transfer between sockets";
    read_queueing = 10, ASSUMED, "how long a read that misses holds up the line's next miss";
    allocation = 25, MEASURED, "allocating a block and freeing it";
    clock = 28, MEASURED, "reading the clock";
    pause = 24, MEASURED, "a spin-loop hint";
    system_call = 900, MEASURED, "a yield, or a wake-up that finds nobody";
    wake_call = 3200, MEASURED, "a wake-up, to the thread that makes it";
    wake_latency = 22000, MEASURED, "from the start of that call until the sleeper runs";
    wake_latency_brief = 7400, MEASURED, "the same after less than 200 µs of sleep, while the idle core still polls";
    context_switch = 1040, MEASURED, "leaving a core, to sleep or for another thread";
    timer_slack = 55000, MEASURED, "how late a timed wait ends";
    pin = 2550, MEASURED, "the affinity calls before a sleep";
    unpin = 3000, MEASURED, "the affinity calls after a sleep";
    spawn = 15000, MEASURED, "starting a thread, to its parent";
    barrier = 3750, MEASURED, "a process-wide barrier with one other core running, to its caller";
    barrier_per_core = 100, ASSUMED, "what each further running core adds to that";
    interrupt = 2350, MEASURED, "a process-wide barrier, to each core that it interrupts";
}

impl Default for Costs {
    fn default() -> Self {
        Self::from_fn(|cost| cost.default_nanos)
    }
}

impl Costs {
    pub(crate) fn transfer(&self, distance: Distance) -> Picos {
        match distance {
            Distance::SameCache => self.transfer_cache,
            Distance::SameSocket => self.transfer_socket,
            Distance::OtherSocket => self.transfer_remote,
        }
    }
}
