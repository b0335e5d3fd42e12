//! Programs in rayon's idioms compile under both preludes, and give the same results.

macro_rules! programs {
    ($library:ident) => {
        use std::cell::Cell;
        use std::collections::{
            BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque,
        };
        use std::error::Error;
        use std::ops::ControlFlow;
        use std::rc::Rc;
        use std::sync::{Arc, Mutex, mpsc};

        use $library::prelude::*;

        fn evens(limit: u32) -> impl IndexedParallelIterator<Item = u32> + Clone {
            (0..limit).into_par_iter().map(|n| n * 2)
        }

        fn mean<I: IntoParallelIterator<Item = f64>>(values: I) -> f64 {
            let pairs = values.into_par_iter().map(|value| (value, 1.0));
            let (sum, count) = pairs.reduce(|| (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            sum / count
        }

        fn distinct<I>(items: I) -> BTreeSet<<I as ParallelIterator>::Item>
        where
            I: ParallelIterator,
            I::Item: Ord,
        {
            items.collect()
        }

        fn total<'a, C: IntoParallelRefIterator<'a, Item = &'a u8>>(numbers: &'a C) -> u8 {
            numbers.par_iter().sum()
        }

        fn sorted<T: Ord + Send>(mut values: Vec<T>) -> Vec<T> {
            values.par_sort_unstable();
            values
        }

        fn expand<T: Send, P: IntoParallelIterator, C: FromParallelIterator<P::Item>>(
            items: Vec<T>,
            children: impl Fn(T) -> P + Send + Sync,
        ) -> C {
            items.into_par_iter().flat_map(children).collect()
        }

        fn names(pairs: &[(String, u8)]) -> impl ParallelIterator<Item = &str> + '_ {
            pairs.par_iter().map(|(name, _)| name.as_str())
        }

        struct Tree(u32, Vec<Tree>);

        fn weight(tree: &Tree) -> u32 {
            tree.0 + tree.1.par_iter().map(weight).sum::<u32>()
        }

        fn parse_all(text: &str) -> Result<Vec<i64>, Box<dyn Error + Send + Sync>> {
            text.par_lines().try_for_each(|line| {
                line.parse::<i64>()?;
                Ok::<_, Box<dyn Error + Send + Sync>>(())
            })?;
            Ok(text
                .par_lines()
                .map(str::parse)
                .collect::<Result<Vec<_>, _>>()?)
        }

        pub(super) fn results() -> Vec<String> {
            let mut results = Vec::new();
            let mut note = |result: &dyn std::fmt::Debug| results.push(format!("{result:?}"));

            // Generic code.
            let numbers = evens(100);
            note(&(numbers.clone().rev().skip(3).max(), numbers.len()));
            note(&(
                mean(vec![1.0, 2.0]),
                mean([3.0]),
                distinct(evens(5).map(|n| n % 3)),
            ));
            note(&(
                total(&vec![1, 2]),
                total(&[3, 4]),
                total(&VecDeque::from([5])),
            ));
            note(&sorted(
                (0..5_000).map(|n| Cell::new(n * 7_919 % 5_000)).collect(),
            ));
            note(&expand::<_, _, Vec<_>>(vec![1, 2], |n| vec![n; n]));
            note(&names(&[("a".into(), 1)]).collect::<String>());
            note(&weight(&Tree(1, vec![Tree(2, vec![Tree(3, vec![])])])));
            note(&(parse_all("1\n2").ok(), parse_all("1\nx").is_err()));

            // Inference.
            let (table, len) = ([5, 6, 7], 3);
            let doubled: Vec<_> = (0..len).into_par_iter().map(|i| table[i] * 2).collect();
            let squares: u64 = (1..=10).into_par_iter().map(|n: u64| n.pow(2)).sum();
            let roots: f64 = (0..3)
                .into_par_iter()
                .map(|n| (n as f64).sqrt().floor())
                .sum();
            note(&(doubled, squares, roots, (0..9).into_par_iter().sum::<i32>()));
            let (even, odd): (Vec<_>, Vec<_>) = (0..6).into_par_iter().partition(|n| n % 2 == 0);
            let (copies, lent): (Vec<i32>, Vec<&i32>) = even.par_iter().partition(|&&n| n > 0);
            note(&(&odd, copies, lent));
            let (left, (middle, right)): (Vec<_>, (Vec<_>, BTreeSet<_>)) =
                (0..3).into_par_iter().map(|n| (n, (n * 2, n % 2))).unzip();
            note(&(left, middle, right));

            // Sources.
            let shared = Arc::new(vec![1, 2, 3]);
            let mut boxed: Box<[i32]> = shared.par_iter().cloned().collect();
            (&mut boxed[..], &shared[..], 0..9)
                .into_par_iter()
                .for_each(|(a, b, c)| *a += b * c);
            note(&(
                boxed.par_iter().max(),
                Some(1).into_par_iter().chain(None).count(),
            ));
            note(
                &vec![Some(1), None]
                    .into_par_iter()
                    .flatten()
                    .collect::<Vec<_>>(),
            );
            note(
                &["1", "x"]
                    .par_iter()
                    .flat_map(|text| text.parse::<u8>())
                    .count(),
            );
            let mut ages = HashMap::from([("a", 1), ("b", 2)]);
            ages.par_iter_mut().for_each(|(_, age)| *age += 1);
            note(
                &ages
                    .par_iter()
                    .map(|(&name, &age)| (age, name))
                    .collect::<BTreeMap<_, _>>(),
            );
            note(&ages.values().par_bridge().sum::<i32>());
            note(&ages.into_par_iter().max_by_key(|&(_, age)| age));
            let set: HashSet<_> = ('a'..='e').into_par_iter().collect();
            let list: LinkedList<_> = BinaryHeap::from([4]).into_par_iter().collect();
            note(&(set.par_iter().min(), list.par_iter().count()));
            let mut deque = VecDeque::from([2, 3]);
            deque.push_front(1);
            deque.par_iter_mut().enumerate().for_each(|(i, n)| *n *= i);
            note(&deque.par_iter().rev().collect::<Vec<_>>());
            note(&deque.par_drain(1..).collect::<Rc<[_]>>());

            // Slices.
            let (input, mut output) = (Vec::from_iter(0..12), vec![0; 12]);
            let rows = output.par_chunks_mut(4).zip(input.par_chunks(4));
            rows.with_min_len(2)
                .for_each(|(to, from)| to.copy_from_slice(from));
            let inner = output[1..11].par_iter_mut();
            inner
                .zip(input.par_windows(3))
                .for_each(|(to, near)| *to = near.iter().sum());
            output.par_sort_by_key(|&n| std::cmp::Reverse(n));
            note(&(&output, output.par_iter().position_first(|&n| n < 10)));
            input
                .par_iter()
                .map(|n| n + 1)
                .collect_into_vec(&mut output);
            output.par_extend(&input);
            note(
                &output
                    .par_iter()
                    .map(|&n| -f64::from(n) - 1.0)
                    .reduce(|| 0.0, f64::max),
            );

            // State.
            let (sender, receiver) = mpsc::channel();
            (0..9)
                .into_par_iter()
                .for_each_with(sender, |sender, n| sender.send(n).unwrap());
            note(&receiver.iter().collect::<BTreeSet<_>>());
            let unshared = (0..9)
                .into_par_iter()
                .map_with(Cell::new(2), |two, n| two.get() * n);
            let unsent = unshared.map_init(|| Rc::new(1), |one, n| **one + n);
            note(&unsent.enumerate().collect::<Vec<_>>());
            let log = Mutex::new(0);
            (0..9)
                .into_par_iter()
                .for_each_init(String::new, |_, n| *log.lock().unwrap() += n);
            note(&log);

            // Folds.
            let words = "b a b\nc b"
                .par_lines()
                .flat_map_iter(str::split_whitespace);
            let counts = words.fold(BTreeMap::new, |mut counts, word| {
                *counts.entry(word).or_insert(0) += 1;
                counts
            });
            note(&counts.reduce(BTreeMap::new, |mut a, b| {
                b.into_iter()
                    .for_each(|(word, n)| *a.entry(word).or_insert(0) += n);
                a
            }));
            note(
                &(0..0)
                    .into_par_iter()
                    .fold(|| 7, |a, b| a + b)
                    .reduce_with(i32::max),
            );
            let totals = (0..22_u8)
                .into_par_iter()
                .try_fold(|| 0_u32, |a, b| a.checked_add(b.into()));
            note(&totals.try_reduce(|| 0, u32::checked_add));
            note(&(1..4).into_par_iter().map(Some).sum::<Option<i32>>());
            note(&(0..9).into_par_iter().try_for_each(|n| match n {
                4 => ControlFlow::Break(n),
                _ => ControlFlow::Continue(()),
            }));
            note(
                &(0..3)
                    .into_par_iter()
                    .map(|_| Ok(()))
                    .collect::<Result<(), u8>>(),
            );
            note(
                &"a1"
                    .par_chars()
                    .map(|c| c.to_digit(16))
                    .collect::<Option<Vec<_>>>(),
            );
            note(
                &"a-b c"
                    .par_split(|c: char| !c.is_alphabetic())
                    .collect::<Vec<_>>(),
            );
            results
        }
    };
}

mod with_forkweave {
    programs!(forkweave);
}

mod with_rayon {
    programs!(rayon);
}

#[test]
fn the_results_are_those_of_rayon() {
    crate::in_pools(|| assert_eq!(with_forkweave::results(), with_rayon::results()));
}
