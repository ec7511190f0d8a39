//! A thread's commands: children of its holder with its id in their environment.

use std::collections::{BTreeMap, BTreeSet};

use turnminder_os::Process;
use turnminder_rules::Time;
use turnminder_rules::peer::SeenCommand;

use crate::codex::thread::Thread;
use crate::look::{Look, command_text, seen_command};

type Threads = BTreeMap<String, Thread>;

pub fn find(threads: &mut Threads, look: &Look) {
    let holders: BTreeSet<u32> =
        threads.values().filter(|thread| thread.is_dirty).map(|thread| thread.holder.id.pid).collect();
    for holder in holders {
        let mut found: BTreeMap<String, Vec<SeenCommand>> = BTreeMap::new();
        for child in look.machine.children(holder) {
            if let Some((thread, command)) = known(&child, threads).or_else(|| new(&child, threads, look)) {
                found.entry(thread.id.clone()).or_default().push(command);
            }
        }
        for thread in threads.values_mut().filter(|thread| thread.holder.id.pid == holder) {
            let commands = found.remove(&thread.id).unwrap_or_default();
            thread.is_dirty |= commands != thread.commands;
            thread.ran_at = commands.iter().map(|command| command.since).fold(thread.ran_at, Time::max);
            thread.commands = commands;
        }
    }
}

fn known<'a>(child: &Process, threads: &'a Threads) -> Option<(&'a Thread, SeenCommand)> {
    let command = |thread: &Thread| thread.commands.iter().find(|known| known.process == child.id).cloned();
    threads.values().find_map(|thread| Some((thread, command(thread)?)))
}

fn new<'a>(child: &Process, threads: &'a Threads, look: &Look) -> Option<(&'a Thread, SeenCommand)> {
    let environment = look.machine.environment(child.id.pid);
    let thread = threads.get(environment.get("CODEX_THREAD_ID")?)?;
    let calls = thread.conversation.iter().flat_map(|conversation| conversation.open_calls());
    let text = command_text(&look.machine.arguments(child.id.pid), calls);
    Some((thread, seen_command(child, without_prelude(text))))
}

/// Codex restores the shell's state in a long script that ends with `exec '<shell>' -c '<command>'`.
fn without_prelude(script: String) -> String {
    let last = script.split_once("\nexec '").filter(|(prelude, _)| prelude.contains("shell_snapshots"));
    last.and_then(|(_, rest)| shlex::split(&format!("'{rest}"))?.pop()).unwrap_or(script)
}
