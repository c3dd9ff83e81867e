//! How much memory this machine has.

fn meminfo(fields: &[&str]) -> Option<usize> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = |field: &&str| {
        let line = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        line.split_whitespace().next()?.parse::<usize>().ok()
    };
    fields.iter().map(kibibytes).sum::<Option<usize>>().map(|total| total << 10)
}

/// Memory and swap in bytes, or `usize::MAX` where that is not known.
pub fn total() -> usize {
    meminfo(&["MemTotal", "SwapTotal"]).unwrap_or(usize::MAX)
}

/// The bytes that could be filled now, within the limits that a batch system or a container has set.
pub fn available() -> usize {
    meminfo(&["MemAvailable", "SwapFree"]).into_iter().chain(left_in_control_groups()).min().unwrap_or(usize::MAX)
}

fn left_in_control_groups() -> Option<usize> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = std::path::Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let left = |group: &std::path::Path| {
        let read = |name| std::fs::read_to_string(group.join(name)).ok();
        let limit: usize = read("memory.max")?.trim().parse().ok()?;
        // The group's cache of files gives way, so only anonymous memory counts.
        let used = read("memory.stat")?.lines().find_map(|line| line.strip_prefix("anon ")?.parse().ok())?;
        Some(limit.saturating_sub(used))
    };
    own.ancestors().filter_map(left).min()
}

pub fn show(bytes: usize) -> String {
    match bytes.checked_ilog2().map_or(0, |bits| bits as usize / 10) {
        0 => format!("{bytes} bytes"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}
