//! Each kind of source gives the items that it does in sequence.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::mpsc;

use forkweave::iter::{Splittable, from_splittable};
use forkweave::prelude::*;
use proptest::prelude::*;

use crate::support::{Counter, Latch, panic_message};
use crate::{in_pool, in_pools, seeded};

#[track_caller]
fn assert_same<T: Debug + PartialEq + Send>(
    ours: impl IntoParallelIterator<Item = T>,
    std: impl IntoIterator<Item = T>,
) {
    assert_eq!(
        ours.into_par_iter().collect::<Vec<_>>(),
        Vec::from_iter(std)
    );
}

#[test]
fn ranges_reach_the_ends_of_their_types() {
    macro_rules! check {
        ($($integer:ty),*) => {$({
            let (min, max) = (<$integer>::MIN, <$integer>::MAX);
            for (start, end) in [(min, min + 99), (max - 99, max), (max, max), (min, min), (max, min)] {
                assert_same(start..end, start..end);
                assert_same(start..=end, start..=end);
            }
        })*};
    }
    check!(
        u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
    );
    assert_same(i8::MIN..=i8::MAX, i8::MIN..=i8::MAX);
    assert_same('\u{d7f0}'..'\u{e000}', '\u{d7f0}'..'\u{e000}');
    assert_same('\u{d7f0}'..='\u{e00f}', '\u{d7f0}'..='\u{e00f}');

    let mut exhausted = 1..=1;
    exhausted.next();
    assert_same(exhausted, []);
}

#[test]
fn a_range_of_more_than_usize_max_items_can_be_searched_but_not_indexed() {
    in_pools(|| {
        assert_eq!(
            (0..=u64::MAX).into_par_iter().find_first(|&n| n > 99),
            Some(100)
        );
        assert!(
            (i128::MIN..=i128::MAX)
                .into_par_iter()
                .any(|n| n % 1_000 == 0)
        );
        let message = panic_message(|| (0..u128::MAX).into_par_iter().len());
        assert!(message.contains("usize::MAX"));
    });
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn text_is_divided_as_std_divides_it(text in "[ab,;é𝄞 \u{2003}\r\n]{0,30}|([a𝄞]{0,90}[, \n]{0,2}){0,30}") {
        assert_same(text.par_chars(), text.chars());
        assert_same(text.par_char_indices(), text.char_indices());
        assert_same(text.par_bytes(), text.bytes());
        assert_same(text.par_lines(), text.lines());
        assert_same(text.par_split_whitespace(), text.split_whitespace());
        assert_same(text.par_split_ascii_whitespace(), text.split_ascii_whitespace());
        assert_same(text.par_split(','), text.split(','));
        assert_same(text.par_split(['𝄞', ';']), text.split(['𝄞', ';']));
        assert_same(text.par_split_terminator(','), text.split_terminator(','));
    }

    #[test]
    fn slices_are_divided_as_std_divides_them(
        len in 0..300_u32,
        size in prop_oneof![1..20_usize, Just(usize::MAX)],
    ) {
        let (mut ours, mut std) = (Vec::from_iter(0..len), Vec::from_iter(0..len));
        assert_same(ours.par_windows(size), std.windows(size));
        assert_same(ours.par_chunks(size), std.chunks(size));
        assert_same(ours.par_chunks_exact(size), std.chunks_exact(size));
        assert_same(ours.par_chunks_mut(size).rev(), std.chunks_mut(size).rev());
        assert_same(ours.par_chunks_exact_mut(size), std.chunks_exact_mut(size));
    }
}

#[test]
fn sizes_and_steps_of_zero_are_refused() {
    assert!(panic_message(|| [1].par_windows(0)).contains("window size"));
    assert!(panic_message(|| [1].par_chunks_exact(0)).contains("chunk size"));
    assert!(panic_message(|| [1].par_iter().chunks(0)).contains("chunk size"));
    assert!(panic_message(|| [1].par_iter().step_by(0)).contains("step"));
    assert!(panic_message(|| [1].par_iter().zip_eq(0..2)).contains("lengths"));
}

#[test]
fn a_bridge_gives_each_item_once_and_stops_at_the_first_none() {
    in_pools(|| {
        let mut next = 0;
        let unfused = std::iter::from_fn(|| {
            next += 1;
            (next != 5_000).then_some(next)
        });
        let mut items: Vec<_> = unfused.par_bridge().collect();
        items.sort_unstable();
        assert_eq!(items, Vec::from_iter(1..5_000));
    });
}

#[test]
fn an_endless_bridge_ends_at_a_match_an_error_or_a_panic() {
    in_pools(|| {
        let endless = || (0_u64..).par_bridge();
        assert!(endless().filter(|&n| n == 999).any(|_| true));
        assert_eq!(endless().try_for_each(|n| (n != 999).then_some(())), None);
        let message = panic_message(|| endless().for_each(|n| assert!(n != 999, "item")));
        assert_eq!(message, "item");
        let faulty = (0_u64..).inspect(|&n| assert!(n != 999, "next"));
        assert_eq!(panic_message(|| faulty.par_bridge().count()), "next");
    });
}

#[test]
fn a_bridge_holds_no_item_back_while_its_iterator_blocks() {
    in_pool(2, || {
        let (sender, receiver) = mpsc::channel();
        sender.send(0).unwrap();
        // Each item is sent by the one before it.
        let items = receiver.into_iter().take(100).par_bridge();
        let sent = items.map(|n| sender.send(n + 1)).count();
        assert_eq!(sent, 100);
    });
}

/// Numbers that claim to be `claimed` in all.
struct Numbers {
    actual: Range<usize>,
    claimed: usize,
}

impl Splittable for Numbers {
    type Item = String;

    fn len(&self) -> usize {
        self.claimed
    }

    fn split_at(self, index: usize) -> (Self, Self) {
        let mid = (self.actual.start + index).min(self.actual.end);
        let part = |actual, claimed| Self { actual, claimed };
        (
            part(self.actual.start..mid, index),
            part(mid..self.actual.end, self.claimed - index),
        )
    }

    fn into_items(self) -> impl Iterator<Item = String> {
        self.actual.map(|n| n.to_string())
    }
}

#[test]
fn a_users_sequence_is_an_indexed_iterator() {
    in_pools(|| {
        for claimed in [0, 1, 2, 5_000] {
            let actual = || 0..claimed;
            let ours = || {
                from_splittable(Numbers {
                    actual: actual(),
                    claimed,
                })
            };
            let std = || actual().map(|n| n.to_string());
            assert_same(ours(), std());
            assert_same(ours().enumerate().rev(), std().enumerate().rev());
        }
    });
}

#[test]
fn a_sequence_that_lies_about_its_length_causes_a_panic() {
    in_pools(|| {
        for (actual, claimed) in [
            (0, 1),
            (1, 0),
            (4_999, 5_000),
            (5_001, 5_000),
            (9, usize::MAX),
        ] {
            let ours = || {
                from_splittable(Numbers {
                    actual: 0..actual,
                    claimed,
                })
            };
            assert!(panic_message(|| ours().collect::<Vec<_>>()).contains("length"));
            assert!(panic_message(|| ours().zip(0..5_000).count()).contains("length"));
        }
    });
}

#[test]
fn a_match_stops_the_other_inner_loops() {
    in_pool(4, || {
        let (all, started) = (Latch::new(2), Counter::new());
        let endless = (0..2).into_par_iter().flat_map_iter(|outer| {
            started.increment();
            all.meet();
            (0_u64..).map(move |inner| (outer, inner))
        });
        assert!(endless.any(|pair| pair == (1, 1_000)));
        assert_eq!(started.get(), 2);
    });
}
