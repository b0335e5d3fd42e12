//! What cancellation costs, counted in nodes visited, and what only the crate can ask of it.

use super::source::CancelSource;
use super::{CancelGroup, CancelScope, CancelToken, OwnedCancelScope, checkpoint, shielded};
use crate::panic::PanicHandler;
use crate::sync::Deadline;
use crate::task::step_count::STEPS;
use crate::task::{self, Owner, TaskRef, Until};

const DEPTH: usize = if cfg!(miri) { 100 } else { 2000 };

/// A check passes at most 32 nodes on the stack, and as many on the heap, before it is cached.
const STEPS_PER_CHECK: usize = 70;

struct NoPool(PanicHandler);

impl Owner for NoPool {
    fn panic_handler(&self) -> &PanicHandler {
        &self.0
    }

    fn wait(&self, _: &TaskRef, _: Until) {
        unreachable!("each task has run before its handle is read");
    }
}

/// Runs `f` as a task that was spawned here, in a pool that `stop` stops.
fn run_as_task<T: Send + 'static>(stop: &CancelToken, f: impl FnOnce() -> T + Send + 'static) -> T {
    let (pending, task) = task::new(f, NoPool(PanicHandler::default()), CancelScope::capture());
    pending.run(stop.flag());
    task.wait().unwrap()
}

fn under<R>(chain: &OwnedCancelScope, f: impl FnOnce() -> R) -> R {
    CancelScope::with_root(chain, None, f)
}

/// Calls itself through `level`, [`DEPTH`] deep, and asserts that the cost is that of so many
/// checks at each level.
#[track_caller]
fn assert_linear(checks: usize, level: fn(&dyn Fn())) {
    fn descend(depth: usize, level: fn(&dyn Fn())) {
        if depth > 0 {
            level(&|| descend(depth - 1, level));
        }
    }
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    let count = move || (descend(DEPTH, level), STEPS.get()).1;
    let steps = thread.spawn(count).unwrap().join().unwrap();
    assert!(steps <= DEPTH * checks * STEPS_PER_CHECK, "{steps} steps");
}

/// Checks often enough for the answer to be cached.
fn settle() {
    (0..100).for_each(|_| checkpoint().unwrap());
}

#[test]
fn an_error_handled_at_each_level_costs_only_that_level() {
    assert_linear(8, |deeper| {
        let failed = CancelGroup::default();
        failed.run(|| {
            settle();
            failed.cancel();
            checkpoint().unwrap_err();
        });
        CancelGroup::default().run(deeper);
    });
}

#[test]
fn cancelling_other_tokens_costs_a_deep_chain_nothing() {
    assert_linear(1, |deeper| {
        CancelToken::new().cancel();
        checkpoint().unwrap();
        CancelToken::new().run(deeper);
    });
}

#[test]
fn cancelling_each_level_on_the_way_out_is_linear() {
    assert_linear(2, |deeper| {
        let token = CancelToken::new();
        token.run(|| {
            checkpoint().unwrap();
            deeper();
            token.cancel();
            checkpoint().unwrap_err();
        });
    });
}

#[test]
fn checks_far_below_a_cancellation_are_linear() {
    assert_linear(1, |deeper| {
        let token = CancelToken::new();
        if checkpoint().is_ok() {
            token.cancel();
        }
        token.run(deeper);
    });
}

/// A heap chain with a node for each token, checked as it grows.
fn chain_of(tokens: &[CancelToken]) -> OwnedCancelScope {
    tokens
        .iter()
        .fold(OwnedCancelScope::default(), |chain, token| {
            under(&chain, || {
                checkpoint().unwrap();
                token.run(CancelScope::capture)
            })
        })
}

#[test]
fn a_long_chain_of_spawns_is_linear_and_hears_its_outermost_token() {
    let tokens: Vec<_> = (0..DEPTH).map(|_| CancelToken::new()).collect();
    let before = STEPS.get();
    let chain = chain_of(&tokens);
    under(&chain, settle);
    tokens[0].cancel();
    (0..DEPTH).for_each(|_| _ = under(&chain, checkpoint).unwrap_err());
    tokens.iter().for_each(CancelToken::cancel);
    assert!(STEPS.get() - before <= 2 * DEPTH * STEPS_PER_CHECK);
}

#[test]
fn many_children_of_one_link_compact_its_chain_once() {
    let tokens: Vec<_> = (0..DEPTH / 4).map(|_| CancelToken::new()).collect();
    let mut chain = OwnedCancelScope::default();
    for token in &tokens {
        let source = || CancelSource::Flag(token.flag().clone());
        let child = || OwnedCancelScope::new(source(), chain.clone(), Deadline::Never);
        let (first, steps) = (child(), STEPS.get());
        child();
        assert_eq!(STEPS.get(), steps);
        chain = first;
    }
}

#[test]
fn a_chain_keeps_only_the_sources_that_still_matter() {
    let kept = CancelToken::new();
    let shapes: [(&dyn Fn() -> OwnedCancelScope, bool); 4] = [
        (
            &|| kept.run(|| CancelToken::new().run(CancelScope::capture)),
            false,
        ),
        (&|| shielded(|| kept.run(CancelScope::capture)), false),
        (
            &|| cancelled().run(|| shielded(CancelScope::capture)),
            false,
        ),
        (&|| cancelled().run(CancelScope::capture), true),
    ];
    let chains = shapes.map(|(generation, is_cancelled)| {
        let chain = (0..DEPTH).fold(OwnedCancelScope::default(), |chain, _| {
            let chain = under(&chain, generation);
            assert!(chain.len() < 40);
            assert_eq!(chain.is_requested(), is_cancelled);
            chain
        });
        // Enough empty nodes to compact it again.
        (0..40).fold(chain, |chain, _| under(&chain, CancelScope::capture))
    });
    kept.cancel();
    assert_eq!(
        chains.map(|chain| chain.is_requested()),
        [true, true, false, true]
    );
}

fn cancelled() -> CancelToken {
    let token = CancelToken::new();
    token.cancel();
    token
}

#[test]
fn stopping_a_pool_spares_the_cache_of_what_an_ended_task_left() {
    let stop = CancelToken::new();
    let left = run_as_task(&stop, || {
        CancelToken::new().run(|| (settle(), CancelScope::capture()).1)
    });
    stop.cancel();
    let before = STEPS.get();
    assert!(!left.is_requested());
    assert_eq!(STEPS.get(), before);
}

#[test]
fn a_node_that_ends_leaves_its_tokens_dependents() {
    let token = CancelToken::new();
    token.run(|| CancelToken::new().run(settle));
    assert!(token.flag().dependents().close().is_empty());
}

#[test]
fn a_recursion_of_fallible_forks_is_checked_without_a_cache() {
    let token = CancelToken::new();
    fn descend(depth: usize, token: &CancelToken) {
        checkpoint().unwrap();
        if depth > 0 {
            return CancelGroup::default().run(|| descend(depth - 1, token));
        }
        assert!(token.flag().dependents().close().is_empty());
    }
    token.run(|| descend(100, &token));
}

#[test]
fn a_check_sees_a_failure_beyond_any_number_of_peers() {
    fn descend(depth: usize, outermost: &CancelGroup) {
        match depth {
            0 => (checkpoint().unwrap(), outermost.cancel()).1,
            _ => CancelGroup::default().run(|| descend(depth - 1, outermost)),
        }
        checkpoint().unwrap_err();
    }
    let outermost = CancelGroup::default();
    outermost.run(|| descend(100, &outermost));
}

fn label_in_scope(token: &CancelToken) -> Option<(u64, bool)> {
    (token.find_in_scope()).map(|(found, is_spawned)| (found.label(), is_spawned))
}

#[test]
fn a_labelled_clone_is_found_through_shields_and_long_chains() {
    let token = CancelToken::new();
    token.labelled_clone(7).run(|| {
        assert_eq!(label_in_scope(&CancelToken::new()), None);
        let first = shielded(CancelScope::capture);
        let last = (0..100).fold(first, |chain, _| under(&chain, CancelScope::capture));
        assert_eq!(under(&last, || label_in_scope(&token)), Some((7, false)));
    });
    assert_eq!(label_in_scope(&token), None);
}

#[test]
fn a_stop_token_is_found_from_its_task_and_from_what_that_spawns() {
    let stop = CancelToken::new();
    let found = run_as_task(&stop.labelled_clone(7), move || {
        let direct = label_in_scope(&stop);
        [
            direct,
            run_as_task(&CancelToken::new(), move || label_in_scope(&stop)),
        ]
    });
    assert_eq!(found, [Some((7, false)), Some((7, true))]);
}
