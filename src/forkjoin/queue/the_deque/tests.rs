//! The ring on one thread, beside a plain list. The races are in the loom models.

use std::collections::VecDeque;
use std::iter::once;
use std::rc::Rc;

use super::*;

/// Numbers in one hundred are akin. The flag makes one stale.
#[derive(Clone, Debug, PartialEq)]
struct Numbered(usize, Rc<Cell<bool>>);

impl Item for Numbered {
    fn is_akin(&self, other: &Self) -> bool {
        self.0 / 100 == other.0 / 100
    }

    fn is_stale(&self) -> bool {
        self.1.get()
    }

    fn discard(self) {}
}

#[test]
fn any_sequence_of_steps_keeps_the_items_in_order() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (ring, fresh) = (TheDeque::new(), Rc::<Cell<bool>>::default());
        let mut list = VecDeque::<(Position, Numbered)>::new();
        for number in 0..10_000 {
            match random.u64(..20 + 4 * seed) {
                0..4 => assert_eq!(ring.pop(), list.pop_back().map(|(_, item)| item)),
                4..12 if !list.is_empty() => {
                    let index = random.usize(..list.len());
                    if ring
                        .take_if(list[index].0, |item| *item == list[index].1)
                        .is_some()
                    {
                        list.remove(index);
                    }
                }
                12 if !list.is_empty() => {
                    let (first, more) = ring.stealer().steal(|_| number % 12).unwrap();
                    assert!(more.len() <= number % 12);
                    assert!(more.iter().all(|item| item.is_akin(&first)));
                    let oldest = list.drain(..=more.len()).map(|(_, item)| item);
                    assert!(oldest.eq(once(first).chain(more)));
                }
                _ => {
                    let item = Numbered(number, Rc::clone(&fresh));
                    list.push_back((ring.push(item.clone()), item));
                }
            }
            assert_eq!(ring.is_empty(), list.is_empty());
            assert_eq!(Rc::strong_count(&fresh), 1 + 2 * list.len());
        }
        let left = list.into_iter().rev().map(|(_, item)| item);
        assert!(left.eq(std::iter::from_fn(|| ring.pop())));
        assert!(ring.capacity() <= KEPT_CAPACITY);
    }
}

#[test]
fn a_sliding_window_above_an_old_item_needs_no_more_room() {
    for takes_back in [true, false] {
        let ring = TheDeque::new();
        ring.push(Numbered(0, Rc::default()));
        let mut window = VecDeque::new();
        for number in 1..10_000 {
            let item = Numbered(number, Rc::default());
            window.push_back((ring.push(item.clone()), item));
            if window.len() > 10 {
                let (position, oldest) = window.pop_front().unwrap();
                if takes_back {
                    assert_eq!(ring.take_if(position, |_| true), Some(oldest));
                } else {
                    oldest.1.set(true);
                }
            }
        }
        assert_eq!(ring.capacity(), FIRST_CAPACITY);
        assert_eq!(std::iter::from_fn(|| ring.pop()).last().unwrap().0, 0);
    }
}

#[test]
fn taking_back_the_last_of_a_burst_frees_the_buffer() {
    for oldest_first in [true, false] {
        let ring = TheDeque::new();
        let push = |number| ring.push(Numbered(number, Rc::default()));
        let mut positions = Vec::from_iter((0..4 * KEPT_CAPACITY).map(push));
        if !oldest_first {
            positions.reverse();
        }
        for position in positions {
            assert!(ring.take_if(position, |_| true).is_some());
        }
        assert_eq!(ring.capacity(), 0);
    }
}
