//! How tasks tell a completion service that they have ended.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::executor::parcel::{Pack, WithHandle};
use crate::executor::pool::{Berth, Pool};
use crate::executor::{Runnable, backoff};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, Parker};
use crate::task::Task;

/// The indices of tasks that have ended. One may appear twice, or after its result has been taken.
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
    reader: Option<Arc<Parker>>,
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
            reader.unpark();
        }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.0.has_mail.load(Ordering::Relaxed)
    }

    /// Whether anything has arrived. If not, the next arrival unparks `reader`.
    pub fn has_mail_or_notify(&self, reader: &Arc<Parker>) -> bool {
        let mut mail = backoff::lock(&self.0.mail);
        mail.reader = mail.indices.is_empty().then(|| Arc::clone(reader));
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

/// Packs a closure so that it posts `index` however it ends, a moment before its handle is settled.
#[derive(Clone, Copy)]
pub(super) struct Notifying<'a> {
    pub inbox: &'a Inbox,
    pub index: usize,
}

/// A task's value comes with its reference to the inbox, so that workers never write that count.
pub(super) type NotifyingTask<T> = Task<(T, Option<Inbox>)>;

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Pack<F> for Notifying<'_> {
    type Handle = (NotifyingTask<T>, Berth);

    #[inline(always)]
    fn pack(self, f: F, pool: &Pool, berth: Berth) -> (Runnable, Self::Handle) {
        let (inbox, index) = (Some(self.inbox.clone()), self.index);
        let notice = Notice { inbox, index };
        let errand = Errand { f, notice };
        let (task, handle) = WithHandle.pack(|| errand.run(), pool, berth);
        (task, (handle, berth))
    }
}

/// The fields are dropped in this order, so that no user code runs after the notice.
struct Errand<F> {
    f: F,
    notice: Notice,
}

impl<F: FnOnce() -> T, T> Errand<F> {
    fn run(mut self) -> (T, Option<Inbox>) {
        ((self.f)(), self.notice.post())
    }
}

struct Notice {
    /// `None` once posted.
    inbox: Option<Inbox>,
    index: usize,
}

impl Notice {
    #[inline]
    fn post(&mut self) -> Option<Inbox> {
        self.inbox.take().inspect(|inbox| inbox.post(self.index))
    }
}

impl Drop for Notice {
    #[inline]
    fn drop(&mut self) {
        self.post();
    }
}
