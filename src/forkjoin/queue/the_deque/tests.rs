//! The deque on one thread, beside a plain list. The races are in the loom models.

use std::collections::VecDeque;
use std::iter::once;
use std::rc::Rc;

use super::*;

/// Numbers in one hundred batch together. The flag makes one stale.
#[derive(Clone, Debug, PartialEq)]
struct Numbered(usize, Rc<Cell<bool>>);

// SAFETY: the methods only read the item.
unsafe impl Item for Numbered {
    fn id(&self) -> usize {
        self.0
    }

    fn batches_with(&self, other: &Self) -> bool {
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
        let (deque, fresh) = (TheDeque::new(), Rc::<Cell<bool>>::default());
        let mut list = VecDeque::<(Position, Numbered)>::new();
        for number in 0..10_000 {
            match random.u64(..20 + 4 * seed) {
                0..4 => assert_eq!(deque.pop(), list.pop_back().map(|(_, item)| item)),
                4..12 if !list.is_empty() => {
                    let index = random.usize(..list.len());
                    if deque.take(list[index].0, list[index].1.id()).is_some() {
                        list.remove(index);
                    }
                }
                12 if !list.is_empty() => {
                    let (first, more) = deque.stealer().steal(|_| number % 12).unwrap();
                    assert!(more.len() <= number % 12);
                    assert!(more.iter().all(|item| item.batches_with(&first)));
                    let oldest = list.drain(..=more.len()).map(|(_, item)| item);
                    assert!(oldest.eq(once(first).chain(more)));
                }
                _ => {
                    let item = Numbered(number, Rc::clone(&fresh));
                    list.push_back((deque.push(item.clone()), item));
                }
            }
            assert_eq!(deque.is_empty(), list.is_empty());
            assert_eq!(Rc::strong_count(&fresh), 1 + 2 * list.len());
        }
        let left = list.into_iter().rev().map(|(_, item)| item);
        assert!(left.eq(std::iter::from_fn(|| deque.pop())));
        assert!(deque.capacity() <= KEPT_CAPACITY);
    }
}

#[test]
fn a_sliding_window_above_an_old_item_needs_no_more_room() {
    for takes_back in [true, false] {
        let deque = TheDeque::new();
        deque.push(Numbered(0, Rc::default()));
        let mut window = VecDeque::new();
        for number in 1..10_000 {
            let item = Numbered(number, Rc::default());
            window.push_back((deque.push(item.clone()), item));
            if window.len() > 10 {
                let (position, oldest) = window.pop_front().unwrap();
                if takes_back {
                    assert_eq!(deque.take(position, oldest.id()), Some(oldest));
                } else {
                    oldest.1.set(true);
                }
            }
        }
        assert_eq!(deque.capacity(), FIRST_CAPACITY);
        assert_eq!(std::iter::from_fn(|| deque.pop()).last().unwrap().0, 0);
    }
}

#[test]
fn taking_back_the_last_of_a_burst_frees_the_buffer() {
    for oldest_first in [true, false] {
        let deque = TheDeque::new();
        let push = |number| (deque.push(Numbered(number, Rc::default())), number);
        let mut positions = Vec::from_iter((0..4 * KEPT_CAPACITY).map(push));
        if !oldest_first {
            positions.reverse();
        }
        for (position, number) in positions {
            assert!(deque.take(position, number).is_some());
        }
        assert_eq!(deque.capacity(), 0);
    }
}
