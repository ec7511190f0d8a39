//! Finds and ends the processes that a helper has started.

use std::time::Duration;

use turnminder_os::{Local, Machine, Process, descendants, end_processes};
use turnminder_rules::ProcessId;

use crate::environment::HELPER_MARK;

/// Time for an agent to write its transcript, and for a command to clean up.
pub const GRACE: Duration = Duration::from_millis(1500);

/// The keeper of a helper that ours dispatched is below us, and has a life of its own.
pub fn is_keeper(process: &Process) -> bool {
    process.name == "turnminder" && Local.arguments(process.id.pid).get(1).is_some_and(|verb| verb == "keeper")
}

/// Ends everything that this keeper's agent has started.
pub fn end_all(token: &str) {
    end_processes(GRACE, || below_us().into_iter().map(|process| process.id).collect());
    end_leftovers(token);
    turnminder_os::reap_orphans(None);
}

/// Ends what bears a helper's mark, wherever in the process tree it has come to be.
pub fn end_leftovers(token: &str) {
    let own: Vec<ProcessId> = turnminder_os::ancestors(&Local, std::process::id()).map(|process| process.id).collect();
    end_processes(GRACE, || {
        let mut marked = with_variable(Local.named(&|_| true), HELPER_MARK, token);
        marked.retain(|process| !own.contains(process));
        marked
    });
}

/// Kills those of our descendants that have this variable, which is how a runtime marks one command's processes.
pub fn end_marked(name: &str, value: &str) {
    end_processes(Duration::ZERO, || with_variable(below_us(), name, value));
}

/// What the agent's commands have left running behind its back.
pub fn strays(agent: u32) -> Vec<Process> {
    turnminder_os::reap_orphans(Some(agent));
    Local.children(std::process::id()).into_iter().filter(|child| child.id.pid != agent && !is_keeper(child)).collect()
}

pub fn end_tree(root: &Process) {
    let tree = || descendants(&Local, root.id.pid, &is_keeper).into_iter().chain(Local.find(root.id));
    end_processes(GRACE, || tree().map(|process| process.id).collect());
}

fn below_us() -> Vec<Process> {
    descendants(&Local, std::process::id(), &is_keeper)
}

fn with_variable(processes: Vec<Process>, name: &str, value: &str) -> Vec<ProcessId> {
    let marked = processes
        .into_iter()
        .filter(|process| Local.environment(process.id.pid).get(name).is_some_and(|own| own == value));
    let with_children = |process: Process| descendants(&Local, process.id.pid, &is_keeper).into_iter().chain([process]);
    marked.flat_map(with_children).map(|process| process.id).collect()
}
