//! Each item of a deque goes to one thread, with all that was written before its push.
#![expect(unsafe_code)]

use std::iter::{from_fn, once};

use crate::forkjoin::queue::{Item, Position, TheDeque};
use crate::sync::model::{Witness, check, spawn};

// SAFETY: none of these unwinds or uses a deque.
unsafe impl Item for Witness {
    fn id(&self) -> usize {
        0
    }

    fn batches_with(&self, _: &Self) -> bool {
        true
    }

    fn is_stale(&self) -> bool {
        false
    }

    fn discard(self) {
        unreachable!("none is stale");
    }
}

/// The owner's end, and every item that has been pushed.
struct Owner(TheDeque<Witness>, Vec<Witness>);

impl Owner {
    fn push(&mut self) -> Position {
        let item = Witness::new();
        item.touch();
        self.1.push(item.clone());
        self.0.push(item)
    }

    fn take(&self, position: Position) {
        self.0.take(position, 0).inspect(Witness::touch);
    }
}

/// Races `work`, on a deque of so many items, with one theft for each of `batch_sizes`. More thieves get
/// fewer preemptions.
fn race(items: usize, batch_sizes: &'static [usize], work: fn(&mut Owner)) {
    check(3 - batch_sizes.len(), move || {
        let mut owner = Owner(TheDeque::new(), Vec::new());
        (0..items).for_each(|_| _ = owner.push());
        let thieves = Vec::from_iter(batch_sizes.iter().map(|&batch_size| {
            let stealer = owner.0.stealer();
            spawn(move || {
                let stolen = stealer.steal(|_| batch_size).into_iter();
                stolen
                    .flat_map(|(first, more)| once(first).chain(more))
                    .for_each(|item| item.touch());
            })
        }));
        work(&mut owner);
        from_fn(|| owner.0.pop()).for_each(|item| item.touch());
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
        assert!(owner.0.is_empty());
        assert!(owner.1.iter().all(|item| item.count() == 2));
    });
}

#[test]
fn pops_and_a_batch_share_the_items() {
    race(3, &[1], |_| {});
}

#[test]
fn two_thieves_and_the_owner_share_the_items() {
    race(2, &[0, 1], |_| {});
}

#[test]
fn an_item_is_taken_back_from_under_others() {
    race(4, &[2], |owner| {
        [1, 3, 2].into_iter().for_each(|at| owner.take(at))
    });
}

#[test]
fn a_slot_is_reused_or_moved_only_once_a_thief_has_read_it() {
    race(1, &[1], |owner| (0..3).for_each(|_| _ = owner.push()));
}

#[test]
fn a_popped_slot_is_refilled_beside_a_thief() {
    race(2, &[1], |owner| {
        owner.take(1);
        owner.push();
    });
}

#[test]
fn holes_are_closed_beside_a_thief() {
    race(4, &[0], |owner| {
        [1, 2].into_iter().for_each(|at| owner.take(at));
        owner.push();
    });
}
