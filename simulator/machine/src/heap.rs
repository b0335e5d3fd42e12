//! An allocator that gives each simulated thread memory of its own, as real allocators do.
//!
//! With the host's, all threads' blocks would lie side by side and share cache lines, in a way that
//! depended on whatever the process had done before the run.
#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::engine::with_if_simulated;
use crate::model::ThreadId;

/// Only the pages that are used take memory.
const REGION_SIZE: usize = 1 << 30;
/// How much a thread takes from the region at a time, and the largest alignment on offer.
const CHUNK: usize = 4096;
const GRANULE: usize = 16;

/// Where the simulated program's blocks are.
static REGION: OnceLock<Range<usize>> = OnceLock::new();

thread_local! {
    /// It has no destructor, since registering one might allocate.
    static ARENAS: RefCell<Option<ManuallyDrop<Arenas>>> = const { RefCell::new(None) };
}

struct Arenas {
    /// The addresses that no thread has taken yet.
    unused: Range<usize>,
    /// By thread and size. A block goes to the thread that frees it.
    free: FxHashMap<(ThreadId, usize), Vec<usize>>,
}

impl Arenas {
    /// Reserves the region. If another host thread has, or the system refuses, these have no memory.
    fn new() -> Self {
        let mut unused = 0..0;
        REGION.get_or_init(|| {
            let layout = Layout::from_size_align(REGION_SIZE, CHUNK).expect("both are valid");
            // SAFETY: the size is not zero.
            let start = unsafe { System.alloc(layout) }.expose_provenance();
            unused = start..start + if start == 0 { 0 } else { REGION_SIZE };
            unused.clone()
        });
        let free = FxHashMap::default();
        Self { unused, free }
    }

    fn take(&mut self, thread: ThreadId, size: usize) -> Option<usize> {
        let free = self.free.entry((thread, size)).or_default();
        if free.is_empty() {
            let (start, len) = (self.unused.start, size.max(CHUNK));
            self.unused.start += (len <= self.unused.len()).then_some(len)?;
            free.extend((0..len / size).rev().map(|block| start + block * size));
        }
        free.pop()
    }
}

/// A multiple of the alignment, so that blocks laid end to end in a chunk are all aligned.
fn block_size(layout: Layout) -> usize {
    match layout.size().next_multiple_of(layout.align().max(GRANULE)) {
        small @ ..=CHUNK => small,
        large => large.next_power_of_two(),
    }
}

fn with_arenas<R>(f: impl FnOnce(&mut Arenas) -> R) -> R {
    ARENAS
        .with_borrow_mut(|arenas| f(arenas.get_or_insert_with(|| ManuallyDrop::new(Arenas::new()))))
}

/// The global allocator for a process that runs one machine.
pub struct Heap;

// SAFETY: blocks of the region are disjoint, aligned and large enough, and each is in at most one free
// list. Whatever is allocated in here comes from `System`, because the machine is borrowed meanwhile.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let simulated = with_if_simulated(|machine| {
            let size = (layout.align() <= CHUNK).then(|| block_size(layout))?;
            let address = with_arenas(|arenas| arenas.take(machine.current, size))?;
            machine.allocate(address);
            Some(ptr::with_exposed_provenance_mut(address))
        });
        // SAFETY: the caller's promises are the same.
        (simulated.flatten()).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if REGION
            .get()
            .is_some_and(|region| region.contains(&block.addr()))
        {
            // Outside a run, the block is leaked.
            with_if_simulated(|machine| {
                let list = (machine.current, block_size(layout));
                with_arenas(|arenas| arenas.free.entry(list).or_default().push(block.addr()));
            });
        } else {
            // SAFETY: it is not from the region, so it is from `System`.
            unsafe { System.dealloc(block, layout) }
        }
    }
}
