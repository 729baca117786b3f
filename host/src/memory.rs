//! How much memory this process may take before the kernel ends it, and all of its container with it.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    pub limit: u64,
    pub free: u64,
}

/// A number that follows `name` in a file of one a line.
fn field(path: &Path, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// The kernel drops cached files before it ends a process, so only anonymous memory counts as used.
fn of_cgroup(folder: &Path) -> Option<Room> {
    let (limit, used) = match field(&folder.join("memory.max"), "") {
        Some(limit) => (limit, "anon "),
        None => (field(&folder.join("memory.limit_in_bytes"), "")?, "total_rss "),
    };
    Some(Room { limit, free: limit.saturating_sub(field(&folder.join("memory.stat"), used)?) })
}

fn room_under(root: &Path) -> Option<Room> {
    let kib = |name| field(&root.join("proc/meminfo"), name).map(|kib| kib << 10);
    let mut room = Room { limit: kib("MemTotal:")?, free: kib("MemAvailable:")? };
    for line in std::fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, path) = match line.split_once(':').and_then(|(_, rest)| rest.split_once(":/")) {
            Some(("", path)) => ("sys/fs/cgroup", path),
            Some(("memory", path)) => ("sys/fs/cgroup/memory", path),
            _ => continue,
        };
        for group in Path::new(path).ancestors().filter_map(|path| of_cgroup(&root.join(mount).join(path))) {
            room = Room { limit: room.limit.min(group.limit), free: room.free.min(group.free) };
        }
    }
    Some(room)
}

/// `None` where the system does not say, which is anywhere but Linux.
pub fn room() -> Option<Room> {
    room_under(Path::new("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_machine_and_the_cgroups_above_counts() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/meminfo", "MemTotal: 8000 kB\nMemAvailable: 6000 kB\n"),
            ("proc/self/cgroup", "0::/pod/host\n"),
            ("sys/fs/cgroup/pod/host/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/memory.max", "2000000\n"),
            ("sys/fs/cgroup/pod/memory.stat", "file 900000\nanon 500000\n"),
        ] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(room_under(root.path()), Some(Room { limit: 2_000_000, free: 1_500_000 }));
    }
}
