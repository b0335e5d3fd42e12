pub(super) mod injector;
pub(super) mod permits;
pub(super) mod queue_table;
pub(super) mod shared;
pub(super) mod stall;
pub(super) mod threads;
pub(super) mod work_queue;
