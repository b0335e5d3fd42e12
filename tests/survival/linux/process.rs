//! Looking at this process, and making the kernel refuse it things.
#![expect(unsafe_code, reason = "only libc can install a seccomp filter")]

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

pub fn threads() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let id = |thread: fs::DirEntry| Pid::from_raw(thread.file_name().to_str()?.parse().ok()?);
    threads.filter_map(id).collect()
}

pub fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

pub fn mappings() -> usize {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .lines()
        .count()
}

/// A number from a `status` file.
pub fn status_field(path: &str, name: &str) -> u64 {
    let status = fs::read_to_string(path).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name));
    line.unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Limits this process's address space until it is dropped.
pub struct AddressLimit(Rlimit);

impl AddressLimit {
    pub fn allowing(more_bytes: usize) -> Self {
        let (used, original) = (
            status_field("/proc/self/status", "VmSize:") << 10,
            getrlimit(Resource::As),
        );
        let current = Some(used + more_bytes as u64);
        setrlimit(
            Resource::As,
            Rlimit {
                current,
                ..original
            },
        )
        .unwrap();
        Self(original)
    }
}

impl Drop for AddressLimit {
    fn drop(&mut self) {
        setrlimit(Resource::As, self.0).unwrap();
    }
}

/// Makes these system calls fail from now on, on every thread of this process.
pub fn refuse(calls: &[libc::c_long], errno: i32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    // The number of the call is the first word of the filter's input.
    let mut filter = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for &call in calls {
        filter.push(instruction(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 1));
        filter.push(instruction(
            BPF_RET | BPF_K,
            libc::SECCOMP_RET_ERRNO | errno as u32,
            0,
        ));
    }
    filter.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true).unwrap();
    let (mode, every_thread) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_TSYNC,
    );
    // SAFETY: `program` describes `filter`, and both outlive the call, which copies them.
    let status =
        unsafe { libc::syscall(libc::SYS_seccomp, mode, every_thread, &raw const program) };
    assert_eq!(status, 0, "seccomp: {}", std::io::Error::last_os_error());
}
