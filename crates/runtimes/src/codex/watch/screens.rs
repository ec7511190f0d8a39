//! Which screen shows which thread. A thread stays loaded for a minute after its screen has gone or moved on.

use std::collections::BTreeMap;

use super::OPENING;
use crate::codex::program::Program;
use crate::codex::thread::Thread;
use crate::look::Look;

type Rule<'a> = &'a dyn Fn(&Thread, &Program) -> bool;

/// Each screen shows one thread at most. The surer rules choose first.
pub fn assign(threads: &mut BTreeMap<String, Thread>, programs: &[Program], look: &mut Look) {
    let mut free: Vec<&Program> = programs.iter().filter(|program| program.is_screen()).collect();
    let pids: Vec<u32> = free.iter().map(|screen| screen.process.id.pid).collect();
    let mut unshown: Vec<&mut Thread> =
        threads.values_mut().filter(|thread| !thread.is_subagent() && !thread.may_be_subagent).collect();
    unshown.sort_by_key(|thread| std::cmp::Reverse(thread.last_chosen()));
    let machine = look.machine;
    let listener = |thread: &Thread| {
        thread.screen_port.and_then(|port| *thread.listener.get_or_init(|| machine.listener(port, &pids)))
    };
    // The port is stale once another screen has resumed a thread that was still loaded.
    let rules: [Rule; 3] = [
        &|thread, screen| thread.holder.id == screen.process.id || listener(thread) == Some(screen.process.id.pid),
        &|thread, screen| screen.has("resume") && screen.has(&thread.id),
        &|thread, screen| {
            (thread.described.is_none() || (screen.has("resume") && !screen.names_thread()))
                && thread.cwd().is_none_or(|cwd| screen.folder(machine) == Some(cwd))
        },
    ];
    for fits in rules {
        unshown.retain_mut(|thread| {
            let screen = free.extract_if(.., |screen| fits(thread, screen)).next();
            screen.inspect(|screen| show(thread, screen, look)).is_none()
        });
    }
    unshown.into_iter().for_each(|thread| thread.show_on(None));
}

/// A screen that is closing its threads one by one, or is about to load one anew, only seems to be back on an old one.
fn show(thread: &mut Thread, screen: &Program, look: &mut Look) {
    if thread.was_left && !thread.is_active() {
        let since = *thread.regained_at.get_or_insert(look.now);
        if look.is_settling(since, OPENING, &mut thread.follow_up) {
            return;
        }
    }
    thread.show_on(Some(&screen.process));
}
