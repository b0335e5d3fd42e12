//! Computing a list of recursive tasks, in safe code on `join`.

use super::join::join;
use super::recursive::RecursiveTask;
use crate::exhaustion;
use crate::forkjoin::enter::as_pool_work;
use crate::forkjoin::worker::discard;
use crate::panic::catch;
use crate::stack;
use crate::task::CancelGroup;

/// Computes all the tasks, which may borrow, and returns their results in order.
///
/// The calling thread starts with the first.
///
/// ```
/// use forkweave::{RecursiveTask, invoke_all};
///
/// struct Length<'a>(&'a str);
///
/// impl RecursiveTask for Length<'_> {
///     type Output = usize;
///
///     fn compute(self) -> usize {
///         self.0.len()
///     }
/// }
///
/// assert_eq!(invoke_all("fork and join".split(' ').map(Length)), [4, 3, 4]);
/// ```
///
/// # Panics
///
/// If a task panics, those that have not started are dropped, and those that have see
/// [`checkpoint`](crate::checkpoint) fail. The panic continues once they have all ended.
pub fn invoke_all<T: RecursiveTask>(tasks: impl IntoIterator<Item = T>) -> Vec<T::Output> {
    let mut slots: Vec<_> = tasks.into_iter().map(|task| (Some(task), None)).collect();
    let failure = CancelGroup::default();
    if let Err(payload) =
        catch(|| as_pool_work(|| failure.run(|| compute_all(&mut slots, &failure))))
    {
        for (task, output) in slots {
            discard(task);
            discard(output);
        }
        exhaustion::resume(payload);
    }
    slots.into_iter().filter_map(|(_, output)| output).collect()
}

fn compute_all<T: RecursiveTask>(
    slots: &mut [(Option<T>, Option<T::Output>)],
    failure: &CancelGroup,
) {
    match slots {
        _ if failure.is_cancelled() => {}
        [] => {}
        [(task, output)] => failure.cancel_on_panic(|| {
            stack::with_room_for::<(T, T::Output), _>(|| *output = task.take().map(T::compute));
        }),
        _ => {
            let (left, right) = slots.split_at_mut(slots.len() / 2);
            join(
                || compute_all(left, failure),
                || compute_all(right, failure),
            );
        }
    }
}
