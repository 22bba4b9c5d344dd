//! Which cores a process and its threads run on.

pub fn allowed() -> Vec<usize> {
    // SAFETY: the calls touch only the set.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &raw mut set);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&core| libc::CPU_ISSET(core, &set))
            .collect()
    }
}

/// Thread zero is the caller.
pub fn confine(thread: libc::pid_t, cores: &[usize]) {
    // SAFETY: the calls touch only the set.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        libc::sched_setaffinity(thread, size_of_val(&set), &raw const set);
    }
}

/// Gives the main thread the first core, and deals the others out. Threads that wake together
/// would often share a core for a whole burst.
pub fn pin_threads(cores: &[usize]) {
    let mut others = cores[1..].iter().cycle();
    for entry in std::fs::read_dir("/proc/self/task").unwrap().flatten() {
        let thread: u32 = entry.file_name().to_string_lossy().parse().unwrap();
        let core = (thread != std::process::id()).then(|| others.next());
        confine(
            thread as libc::pid_t,
            &[*core.flatten().unwrap_or(&cores[0])],
        );
    }
}
