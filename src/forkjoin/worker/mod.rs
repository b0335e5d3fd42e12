pub(super) mod context;
pub(super) mod dedicated;
pub(super) mod discard;
pub(super) mod execute;
pub(super) mod main_loop;
pub(super) mod search;
pub(super) mod tasks;
pub(super) mod wait;
