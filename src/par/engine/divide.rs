//! Divides a loop among threads without knowing what its items cost, by lazy binary splitting.
//!
//! A range is not divided in advance. Its owner goes through it under a single `join`, whose second
//! half stands for whatever is left. When another thread asks for work, the rest is halved, and each
//! half starts over in the same way. So a range that nobody helps with costs one fork, and one that is
//! shared costs a few for each theft.
//!
//! The ranges that this file gives to cursors never overlap: each is a half of a range that is not
//! used again, or a side of a split point.

use std::ops::Range;

use super::control::LoopControl;
use super::cursor::{Part, Setting, consume_single, fork_range};
use super::policy::{Grouping, Policy};
use super::profile::Site;
use crate::forkjoin::{as_pool_work, current_thread_index, join, scope};
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;

/// Gives each of the indices `0..len` at most once to `part` or to a successor of it, which is then
/// appended in order. `code` is the address of the loop's compiled body.
pub(crate) fn run(part: &mut dyn Part, len: usize, policy: Policy, code: usize) {
    if len == 0 {
        return;
    }
    as_pool_work(|| {
        let control = &LoopControl::new(policy.stop);
        let whole = Loop {
            control,
            site: Site::new(code),
            len,
            grouping: policy.grouping,
            group_len: policy.grouping.group_len(len),
        };
        control.supervise(|| {
            whole.run(part);
            control.can_stop() && part.is_done()
        });
    });
}

struct Loop<'a> {
    control: &'a LoopControl,
    site: Site,
    len: usize,
    grouping: Grouping,
    group_len: usize,
}

impl Loop<'_> {
    fn run(&self, part: &mut dyn Part) {
        if self.len == 1 || current_thread_index().is_some() {
            return self.run_groups(part, 0..self.len);
        }
        // The scope only keeps this thread in the pool from one fork to the next.
        scope(|_| {
            if self.len <= self.site.min_shared_len() {
                // The first fork after entering is published, to wake a worker. Let it be an empty one.
                join(|| (), || ());
            }
            self.run_groups(part, 0..self.len);
        });
    }

    /// Halves `indices` down to single groups, whatever the threads do.
    fn run_groups(&self, part: &mut dyn Part, indices: Range<usize>) {
        let Range { start, end } = indices;
        if !self.control.allows(start) {
            return;
        }
        if indices.len() <= self.group_len {
            let edges = [start == 0, end == self.len];
            let setting = Setting {
                edges,
                ..self.setting()
            };
            return self.run_range(part, indices, &setting);
        }
        let mid = start.midpoint(end);
        self.with_successor(part, |part, successor| {
            let earlier = || {
                self.run_groups(part, start..mid);
                part.is_done()
            };
            (self.control).fork(earlier, || self.run_groups(successor, mid..end));
        });
    }

    fn run_range(&self, part: &mut dyn Part, mut indices: Range<usize>, setting: &Setting<'_>) {
        while !indices.is_empty() && self.control.allows(indices.start) {
            if indices.len() == 1 {
                return consume_single(part, indices.start, setting);
            }
            indices = self.run_until_divided(part, indices, setting);
        }
    }

    /// Returns the end of `indices` if it was split off but nobody stole it. The caller then goes on
    /// with the same part, which saves starting and appending another.
    fn run_until_divided(
        &self,
        part: &mut dyn Part,
        indices: Range<usize>,
        setting: &Setting<'_>,
    ) -> Range<usize> {
        // Only a hint: the end of the range is run once, whichever value its taker reads.
        let owner_is_free = AtomicBool::new(false);
        let mut unstolen = 0..0;
        self.with_successor(part, |part, successor| {
            let kept = |part: &mut dyn Part, kept: Range<usize>| {
                self.run_kept(part, kept, &indices, setting);
                owner_is_free.store(true, Relaxed);
                setting.is_done(part)
            };
            let rest = |rest| match owner_is_free.load(Relaxed) {
                true => unstolen = rest,
                false => self.run_range(successor, rest, &self.thiefs_setting()),
            };
            fork_range(part, indices.clone(), setting, kept, rest);
        });
        unstolen
    }

    /// Runs what the owner of `whole` has kept of it.
    #[inline]
    fn run_kept(
        &self,
        part: &mut dyn Part,
        kept: Range<usize>,
        whole: &Range<usize>,
        setting: &Setting<'_>,
    ) {
        if !kept.is_empty() {
            let must_divide = kept == *whole;
            let setting = &Setting {
                must_divide,
                ..*setting
            };
            (setting.site).time_if_short(kept.len(), || self.run_range(part, kept, setting));
        }
    }

    fn with_successor(&self, part: &mut dyn Part, mut f: impl FnMut(&mut dyn Part, &mut dyn Part)) {
        self.control.stop_on_panic(|| part.with_successor(&mut f));
    }

    fn setting(&self) -> Setting<'_> {
        Setting {
            control: self.control,
            site: self.site,
            is_mid_group: false,
            edges: [true; 2],
            must_divide: false,
        }
    }

    fn thiefs_setting(&self) -> Setting<'_> {
        let is_mid_group = self.grouping != Grouping::Free;
        Setting {
            site: if is_mid_group {
                self.site.mid_group()
            } else {
                self.site
            },
            is_mid_group,
            ..self.setting()
        }
    }
}
