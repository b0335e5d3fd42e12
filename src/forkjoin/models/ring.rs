//! Each item of a ring goes to one thread, with all that was written before its push.

use std::iter::{from_fn, once};

use crate::forkjoin::queue::the_deque::{Item, Position, TheDeque};
use crate::sync::model::{Witness, check, spawn};

impl Item for Witness {
    fn is_akin(&self, _: &Self) -> bool {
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
        self.0.take_if(position, |_| true).inspect(Witness::touch);
    }
}

/// Races `work`, on a ring of so many items, with one theft for each of `shares`. More thieves get
/// fewer preemptions.
fn race(items: usize, shares: &'static [usize], work: fn(&mut Owner)) {
    check(3 - shares.len(), move || {
        let mut owner = Owner(TheDeque::new(), Vec::new());
        (0..items).for_each(|_| _ = owner.push());
        let thieves = Vec::from_iter(shares.iter().map(|&share| {
            let stealer = owner.0.stealer();
            spawn(move || {
                let loot = stealer.steal(|_| share).into_iter();
                loot.flat_map(|(first, more)| once(first).chain(more))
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
