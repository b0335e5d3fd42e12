pub(super) mod chase_lev;
pub(super) mod fifo;
pub(super) mod the_deque;
