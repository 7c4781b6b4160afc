//! What the operating system says a private server's processes use.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub struct Usage {
    pub pid: u32,
    pub cpu_s: f64,
    pub resident_bytes: u64,
}

/// The processor time of a process and its children so far.
pub fn family_cpu_s(parent: u32) -> f64 {
    let Ok(mut system) = System::new() else { return 0.0 };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        false,
        ProcessRefreshKind::nothing().without_tasks().with_cpu(),
    );
    let family = system
        .processes()
        .values()
        .filter(|process| [Some(process.pid()), process.parent()].contains(&Some(Pid::from_u32(parent))));
    family.map(|process| process.accumulated_cpu_time() as f64 / 1e3).sum()
}

/// Of those processes that still exist.
pub fn of(pids: impl IntoIterator<Item = u32>) -> Vec<Usage> {
    let pids: Vec<Pid> = pids.into_iter().map(Pid::from_u32).collect();
    let Ok(mut system) = System::new() else { return Vec::new() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), false, wanted);
    let usage = |process: &sysinfo::Process| Usage {
        pid: process.pid().as_u32(),
        cpu_s: process.accumulated_cpu_time() as f64 / 1e3,
        resident_bytes: process.memory(),
    };
    system.processes().values().map(usage).collect()
}
