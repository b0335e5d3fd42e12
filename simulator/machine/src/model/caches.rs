//! Cache coherence: which cores hold each line, and how long a miss takes.
//!
//! A read is served by the nearest holder. A write must reach the farthest one, and has the line to
//! itself meanwhile, so writers queue. Caches never fill up.

use rustc_hash::FxHashMap;

use super::costs::Costs;
use super::time::Picos;
use super::topology::{CoreSet, Topology};

pub(crate) const LINE_SIZE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Load,
    /// Goes to the store buffer, so a miss delays only the next fence or use of the line.
    Store,
    ReadModifyWrite,
}

pub(crate) struct Line {
    holders: CoreSet,
    /// When the last write that missed has the line.
    written_at: Picos,
    /// When the next miss can be served.
    free_at: Picos,
}

impl Line {
    #[inline]
    pub(crate) fn is_hit(&self, core: usize, access: Access) -> bool {
        match access {
            Access::Load => self.holders.contains(core),
            Access::Store | Access::ReadModifyWrite => self.holders == CoreSet::only(core),
        }
    }

    #[inline]
    pub(crate) fn written_at(&self) -> Picos {
        self.written_at
    }

    /// Brings the line to `core`, and returns when it arrives.
    pub(crate) fn fetch(
        &mut self,
        core: usize,
        access: Access,
        now: Picos,
        topology: &Topology,
        costs: &Costs,
    ) -> Picos {
        let start = now.max(self.free_at);
        let others = self.holders.iter().filter(|&holder| holder != core);
        let transfers = others.map(|holder| costs.transfer(topology.distance(core, holder)));
        if access == Access::Load {
            self.holders.insert(core);
            self.free_at = start + costs.read_queueing;
            start + transfers.min().unwrap_or(0)
        } else {
            self.holders = CoreSet::only(core);
            self.written_at = start + transfers.max().unwrap_or(0);
            self.free_at = self.written_at;
            self.written_at
        }
    }
}

#[derive(Default)]
pub(crate) struct Caches(FxHashMap<usize, Line>);

impl Caches {
    /// A line starts out with the first core that uses it.
    #[inline]
    pub(crate) fn line(&mut self, address: usize, core: usize) -> &mut Line {
        self.0.entry(address / LINE_SIZE).or_insert_with(|| Line {
            holders: CoreSet::only(core),
            written_at: 0,
            free_at: 0,
        })
    }
}
