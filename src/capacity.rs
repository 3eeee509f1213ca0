//! Whether the host can hold an allocation.
//!
//! The allocator's word is not enough. jemalloc and mimalloc grant far more than the machine has,
//! as does any allocator in a container with a limit, and the process is killed once it writes
//! there. So on Linux a large size is also compared with the memory that the process could ever get.

/// A smaller size is left to the allocator, since it takes a few files to look up the limit.
const LOOKED_UP_FROM: usize = 256 << 20;

/// An empty vector with room for `len` items, or `None` if the host cannot hold them.
#[inline]
pub(crate) fn reserve<T>(len: usize) -> Option<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).ok()?;
    let bytes = len * size_of::<T>();
    (bytes < LOOKED_UP_FROM || host_limit().is_none_or(|limit| bytes as u64 <= limit))
        .then_some(items)
}

/// Whether [`reserve`] would grant `bytes`. It touches none of them.
pub(crate) fn can_allocate(bytes: u128) -> bool {
    let probe = usize::try_from(bytes).ok().and_then(reserve::<u8>);
    // An allocation that nothing sees could be optimized into a success.
    std::hint::black_box(&probe).is_some()
}

#[cold]
fn host_limit() -> Option<u64> {
    cfg!(target_os = "linux").then(|| limit(|path| std::fs::read_to_string(path).ok()))?
}

/// The bytes of the machine's memory, or of its share for this process's control groups, and of
/// its swap. `read` gives the text of a file.
///
/// What is free right now would be a tighter limit, but a wrong one: an allocator keeps freed memory
/// for its next request, and the system counts that as used.
fn limit(read: impl Fn(&str) -> Option<String>) -> Option<u64> {
    let machine = read("/proc/meminfo")?;
    let bytes_of = |key: &str| {
        let line = machine.lines().find_map(|line| line.strip_prefix(key))?;
        Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
    };
    let mut memory = bytes_of("MemTotal:")?;
    for line in read("/proc/self/cgroup").unwrap_or_default().lines() {
        // A line is `0::/group` in version 2 of control groups, and `4:memory:/group` in version 1.
        let (root, group, file) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, "memory.max"),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"),
            _ => continue,
        };
        let parents = group.match_indices('/').map(|(end, _)| &group[..end]);
        let limits = parents.chain([group]).filter_map(|at| read(&format!("{root}{at}/{file}")));
        memory = limits.filter_map(|text| text.trim().parse().ok()).fold(memory, u64::min);
    }
    Some(memory + bytes_of("SwapTotal:").unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) =
        ("/proc/meminfo", "MemTotal:   8000 kB\nMemFree:   10 kB\nSwapTotal:   1 kB\n");

    fn limit_with(files: &[(&str, &str)]) -> Option<u64> {
        limit(|path| files.iter().find(|file| file.0 == path).map(|file| file.1.to_owned()))
    }

    #[test]
    fn the_limit_is_the_memory_and_the_swap() {
        assert_eq!(limit_with(&[MACHINE]), Some(8001 << 10));
        assert_eq!(limit_with(&[]), None);
    }

    #[test]
    fn the_tightest_control_group_counts() {
        let nested = [
            MACHINE,
            ("/proc/self/cgroup", "0::/pod/app\n"),
            ("/sys/fs/cgroup/pod/memory.max", "5000\n"),
            ("/sys/fs/cgroup/pod/app/memory.max", "max\n"),
        ];
        assert_eq!(limit_with(&nested), Some(5000 + 1024));
        let version_1 = [
            MACHINE,
            ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/app\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"),
        ];
        assert_eq!(limit_with(&version_1), Some(3000 + 1024));
    }
}
