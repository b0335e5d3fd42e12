//! Running a batch of tasks for the first good result.

use std::sync::Arc;
use std::time::Duration;

use super::completion_set::CompletionSet;
use super::error::{Failure, InvokeAnyError};
use super::submit::{NotSubmitted, with_rest};
use crate::executor::pool::Pool;
use crate::sync::Deadline;

/// Looks for a result before each submission, so that an early success saves the rest from running.
pub(crate) fn invoke_any<F, T, E>(
    pool: &Arc<Pool>,
    tasks: impl IntoIterator<Item = F>,
    timeout: Duration,
) -> Result<T, InvokeAnyError<E, F>>
where
    F: FnOnce() -> Result<T, E> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    pool.check_stack();
    let deadline = Deadline::after(timeout);
    let mut closures = Vec::from_iter(tasks).into_iter();
    let mut next = Some(closures.next().ok_or(InvokeAnyError::Empty)?);
    let mut submitted = CompletionSet::new(pool);
    let mut failures = Vec::new();
    let result = loop {
        let completion = match next {
            Some(_) => submitted.poll(),
            None => submitted.take_before(deadline),
        };
        match completion {
            Some((_, Ok(Ok(value)))) => break Ok(value),
            Some((index, Ok(Err(error)))) => failures.push((index, Failure::Returned(error))),
            Some((index, Err(error))) => failures.push((index, Failure::Task(error))),
            None if next.is_none() && submitted.outstanding() == 0 => {
                break Err(InvokeAnyError::AllFailed(in_input_order(failures)));
            }
            None => match next.take_if(|_| !deadline.has_passed()) {
                None => break Err(InvokeAnyError::Timeout(in_input_order(failures))),
                Some(f) => match submitted.submit_when_room(f, deadline) {
                    Ok(_) => next = closures.next(),
                    Err(NotSubmitted::GaveUp(f) | NotSubmitted::MustMakeRoom(f)) => next = Some(f),
                    Err(NotSubmitted::Rejected(rejected)) => {
                        break Err(InvokeAnyError::Rejected(with_rest(rejected, &mut closures)));
                    }
                },
            },
        }
    };
    submitted.cancel_all();
    (next.into_iter().chain(closures)).for_each(|f| pool.handler().discard(f));
    result
}

fn in_input_order<E>(mut failures: Vec<(usize, Failure<E>)>) -> Vec<Failure<E>> {
    failures.sort_by_key(|(index, _)| *index);
    failures.into_iter().map(|(_, failure)| failure).collect()
}
