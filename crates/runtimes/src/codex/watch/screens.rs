//! Which screen shows which thread. A thread stays loaded for a minute after its screen has gone or moved on.

use std::collections::BTreeMap;

use crate::codex::thread::{Program, Thread};
use crate::look::Look;

/// Each screen shows one thread at most.
pub fn assign(threads: &mut BTreeMap<String, Thread>, programs: &[Program], look: &Look) {
    let mut free: Vec<&Program> = programs.iter().filter(|program| program.is_screen()).collect();
    let pids: Vec<u32> = free.iter().map(|screen| screen.process.id.pid).collect();
    let mut unshown: Vec<&mut Thread> = threads.values_mut().filter(|thread| !thread.is_subagent()).collect();
    unshown.sort_by_key(|thread| std::cmp::Reverse(thread.last_chosen()));
    let listener = |thread: &Thread| {
        thread.screen_port.and_then(|port| *thread.listener.get_or_init(|| look.machine.listener(port, &pids)))
    };
    // The port is stale once another screen has resumed a thread that was still loaded.
    let rules: [&dyn Fn(&Thread, &Program) -> bool; 3] = [
        &|thread, screen| thread.holder.id == screen.process.id || listener(thread) == Some(screen.process.id.pid),
        &|thread, screen| screen.has("resume") && screen.has(&thread.id),
        &|thread, screen| {
            (thread.described.is_none() || screen.has("resume"))
                && thread.cwd().is_none_or(|cwd| screen.folder(look) == Some(cwd))
        },
    ];
    for fits in rules {
        unshown.retain_mut(|thread| {
            let screen = free.extract_if(.., |screen| fits(thread, screen)).next();
            screen.inspect(|screen| thread.show_on(Some(&screen.process))).is_none()
        });
    }
    unshown.into_iter().for_each(|thread| thread.show_on(None));
}
