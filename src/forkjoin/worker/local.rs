//! The owner's side of a [`WorkQueue`]. Every push here also polls for a steal request, so that work
//! cannot be added without the pool's hearing of it.

use std::cell::Cell;

use crate::forkjoin::base::StealBackoff;
use crate::forkjoin::job::{Awaited, Job, Label, Origin, QueuedTask, StealId};
use crate::forkjoin::queue::{Position, TheDeque};
use crate::forkjoin::registry::{LevelData, OwnerEnds, Registry, WorkQueue, wake};
use crate::frames::FrameOwner;
use crate::scoped_ref::ScopedRef;
use crate::stack;

pub(crate) struct LocalQueue<'a> {
    registry: &'a Registry,
    queue: &'a WorkQueue,
    ends: &'a OwnerEnds,
    frames: FrameOwner<'a, LevelData>,
    /// The newest level's.
    jobs: ScopedRef<'a, TheDeque<Job>>,
    steal_id: Cell<StealId>,
    /// That of the newest level's label, which is behind a lock.
    origin: Cell<Origin>,
}

impl<'a> LocalQueue<'a> {
    /// `ends` and `frames` are those of `queue`.
    #[inline]
    pub(super) fn new(
        registry: &'a Registry,
        queue: &'a WorkQueue,
        ends: &'a OwnerEnds,
        frames: FrameOwner<'a, LevelData>,
    ) -> Self {
        Self {
            registry,
            queue,
            ends,
            frames,
            jobs: ScopedRef::new(ends.first_jobs()),
            steal_id: Cell::new(StealId::new()),
            origin: Cell::new(queue.origin()),
        }
    }

    /// The queue as thieves see it.
    #[inline(always)]
    pub(crate) fn queue(&self) -> &'a WorkQueue {
        self.queue
    }

    #[inline(always)]
    pub(super) fn ends(&self) -> &'a OwnerEnds {
        self.ends
    }

    #[inline(always)]
    pub(crate) fn frames(&self) -> FrameOwner<'a, LevelData> {
        self.frames
    }

    pub(super) fn backoff(&self) -> &'a StealBackoff {
        self.ends.backoff()
    }

    /// That of the innermost [`with_label`](Self::with_label).
    #[inline(always)]
    pub(crate) fn steal_id(&self) -> StealId {
        self.steal_id.get()
    }

    #[inline(always)]
    pub(super) fn origin(&self) -> Origin {
        self.origin.get()
    }

    /// The work at `address`, as this thread waits for it.
    pub(super) fn awaited(&self, address: usize) -> Awaited {
        let origin = self.origin();
        Awaited { address, origin }
    }

    /// Runs `work` so that all that it forks carries `label`. It must not unwind, or leave a job queued.
    pub(super) fn with_label<R>(&self, label: Label, work: impl FnOnce() -> R) -> R {
        self.publish_all();
        let outer_id = self.steal_id.replace(StealId::new());
        let outer_origin = self.origin.replace(label.origin());
        let result = match self.relabel_if_empty(label) {
            Ok(outer) => {
                let result = work();
                assert!(self.relabel_if_empty(outer).is_ok(), "work was left queued");
                result
            }
            Err(label) => self.in_new_level(label, work),
        };
        self.steal_id.set(outer_id);
        self.origin.set(outer_origin);
        self.frames.request_next_push();
        result
    }

    /// Reusing an empty level keeps a long chain of thefts from leaving thieves as many levels to
    /// search. Returns the label that was replaced, or gives `label` back.
    fn relabel_if_empty(&self, label: Label) -> Result<Label, Label> {
        let has_jobs = !self.jobs.with(TheDeque::is_empty);
        (self.queue.frames()).with_newest_level(|level, has_frames| match has_jobs || has_frames {
            false => Ok(level.replace_label(label)),
            true => Err(label),
        })
    }

    fn in_new_level<R>(&self, label: Label, work: impl FnOnce() -> R) -> R {
        let jobs = TheDeque::new();
        let was_nested = self.queue.replace_nested(true);
        self.frames.open_level(LevelData::new(label, &jobs));
        let result = self.jobs.replace_during(&jobs, work);
        self.frames.close_level();
        self.queue.replace_nested(was_nested);
        result
    }

    /// Publishes every frame, and has the next push notify the pool. A sleeping waiter relies on that
    /// whenever the label changes, as the new one may be part of what it waits for.
    pub(super) fn publish_all(&self) {
        self.frames.publish_all();
        self.frames.request_next_push();
    }

    #[inline(always)]
    pub(crate) fn push_job(&self, job: Job) -> Position {
        let position = self.jobs.with(
            #[inline(always)]
            |jobs| jobs.push(job),
        );
        self.poll();
        position
    }

    /// Takes the newest job of the newest level.
    #[inline(always)]
    pub(super) fn pop_job(&self) -> Option<Job> {
        self.jobs.with(TheDeque::pop)
    }

    /// Takes back the job with this `id`, if it is still at `position` in the newest level.
    #[inline(always)]
    pub(crate) fn take_job(&self, position: Position, id: usize) -> Option<Job> {
        let job = self.jobs.with(
            #[inline(always)]
            |jobs| jobs.take(position, id),
        );
        self.poll();
        job
    }

    #[inline]
    pub(super) fn push_task(&self, task: QueuedTask) {
        self.ends.tasks().push(task);
        self.poll();
    }

    /// Takes the newest task.
    #[inline]
    pub(super) fn pop_task(&self) -> Option<QueuedTask> {
        self.ends.tasks().pop()
    }

    #[inline]
    pub(super) fn has_tasks(&self) -> bool {
        !self.ends.tasks().is_empty()
    }

    /// Notes that a queued task was, or may soon be, claimed in place.
    pub(super) fn note_stale_task(&self) {
        self.ends.tasks().note_stale(QueuedTask::is_stale);
        self.poll();
    }

    /// Jobs and tasks share the frames' poll word, so pushing one needs no fence either.
    #[inline]
    fn poll(&self) {
        if self.frames.is_push_diverted() {
            self.handle_steal_request();
        }
    }

    /// Follows a diverted push: publishes frames, and wakes those that may want them.
    #[cold]
    pub(crate) fn handle_steal_request(&self) {
        if self.frames.handle_steal_request(stack::floor()) {
            wake::notify_fork(self.registry, self.queue);
        }
    }
}
