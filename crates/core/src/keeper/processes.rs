//! Finds and ends the processes that a helper has started.

use std::path::Path;
use std::time::Duration;

use turnminder_os::{Local, Machine, Process, descendants, end_processes};
use turnminder_rules::ProcessId;
use turnminder_runtimes::drive::Mark;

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
        let mut marked =
            with_descendants(Local.named(&|_| true, &Default::default()), |pid| has_variable(pid, HELPER_MARK, token));
        marked.retain(|process| !own.contains(process));
        marked
    });
}

/// Kills the processes of one of the agent's commands.
pub fn end_marked(mark: &Mark, agent: u32) {
    let is_marked = |pid: u32| match mark {
        Mark::Variable(name, value) => has_variable(pid, name, value),
        // The file has been deleted by now, which the system adds to its name.
        Mark::Output(name) => {
            pid != agent
                && Local.open_files(pid, Path::new("")).iter().any(|file| file.to_string_lossy().contains(name))
        }
    };
    end_processes(Duration::ZERO, || with_descendants(below_us(), is_marked));
}

/// What the agent's commands have left running behind its back.
pub fn strays(agent: u32) -> Vec<Process> {
    turnminder_os::reap_orphans(Some(agent));
    Local.children(std::process::id()).into_iter().filter(|child| child.id.pid != agent && !is_keeper(child)).collect()
}

/// Ends a process and all below it, and never one that has its pid since.
pub fn end_tree(root: ProcessId, grace: Duration) {
    end_processes(grace, || with_descendants(Local.find(root).into_iter().collect(), |_| true));
}

fn below_us() -> Vec<Process> {
    descendants(&Local, std::process::id(), &is_keeper)
}

fn has_variable(pid: u32, name: &str, value: &str) -> bool {
    Local.environment(pid).get(name).is_some_and(|own| own == value)
}

fn with_descendants(processes: Vec<Process>, is_marked: impl Fn(u32) -> bool) -> Vec<ProcessId> {
    let tree = |process: Process| descendants(&Local, process.id.pid, &is_keeper).into_iter().chain([process]);
    processes.into_iter().filter(|process| is_marked(process.id.pid)).flat_map(tree).map(|process| process.id).collect()
}
