//! How tasks tell a completion service that they have ended.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use crate::executor::backoff;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};

/// The indices of tasks that are settled. One may appear twice, or have no result to take.
#[derive(Clone, Default)]
pub(super) struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    mail: CachePadded<Mutex<Mail>>,
    /// A copy of whether there is mail, for polling. It is written under the lock.
    has_mail: CachePadded<AtomicBool>,
}

#[derive(Default)]
struct Mail {
    indices: VecDeque<usize>,
    /// One of the crate's own wakers, so it may be cloned and dropped under the lock.
    reader: Option<Waker>,
}

impl Inbox {
    pub fn post(&self, index: usize) {
        let mut mail = backoff::lock(&self.0.mail);
        if mail.indices.is_empty() {
            self.0.has_mail.store(true, Ordering::Relaxed);
        }
        mail.indices.push_back(index);
        let reader = mail.reader.take();
        drop(mail);
        if let Some(reader) = reader {
            reader.wake();
        }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.0.has_mail.load(Ordering::Relaxed)
    }

    /// Whether anything has arrived. If not, the next arrival wakes `reader`.
    pub fn has_mail_or_notify(&self, reader: &Waker) -> bool {
        let mut mail = backoff::lock(&self.0.mail);
        mail.reader = mail.indices.is_empty().then(|| reader.clone());
        mail.reader.is_none()
    }

    /// Exchanges all the mail for `empty`.
    pub fn collect(&self, empty: &mut VecDeque<usize>) {
        if self.has_mail() {
            let mut mail = backoff::lock(&self.0.mail);
            self.0.has_mail.store(false, Ordering::Relaxed);
            mem::swap(&mut mail.indices, empty);
        }
    }
}
