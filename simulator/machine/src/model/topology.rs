//! How cores are grouped into shared caches and sockets.

/// Cores are numbered so that each cache's, and each socket's, are consecutive.
#[derive(Clone, Copy, Debug)]
pub struct Topology {
    pub cores: usize,
    pub cores_per_cache: usize,
    pub cores_per_socket: usize,
}

/// Where a core is. Caches are numbered across the whole machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub socket: usize,
    pub cache: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    SameCache,
    SameSocket,
    OtherSocket,
}

impl Topology {
    pub const MAX_CORES: usize = 256;

    pub(crate) fn locate(&self, core: usize) -> Location {
        Location {
            socket: core / self.cores_per_socket,
            cache: core / self.cores_per_cache,
        }
    }

    pub(crate) fn distance(&self, from: usize, to: usize) -> Distance {
        let (from, to) = (self.locate(from), self.locate(to));
        if from.socket != to.socket {
            Distance::OtherSocket
        } else if from.cache != to.cache {
            Distance::SameSocket
        } else {
            Distance::SameCache
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct CoreSet([u64; Topology::MAX_CORES / 64]);

impl CoreSet {
    #[inline]
    pub(crate) fn only(core: usize) -> Self {
        Self(std::array::from_fn(|word| {
            u64::from(word == core / 64) << (core % 64)
        }))
    }

    #[inline]
    pub(crate) fn contains(&self, core: usize) -> bool {
        self.0[core / 64] >> (core % 64) & 1 == 1
    }

    pub(crate) fn insert(&mut self, core: usize) {
        self.0[core / 64] |= 1 << (core % 64);
    }

    pub(crate) fn remove(&mut self, core: usize) {
        self.0[core / 64] &= !(1 << (core % 64));
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// In ascending order.
    pub(crate) fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&word| word != 0)?;
            let core = word * 64 + self.0[word].trailing_zeros() as usize;
            self.remove(core);
            Some(core)
        })
    }
}
