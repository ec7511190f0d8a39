//! An agent's child processes, as the commands that it ran.

use turnminder_os::Process;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Work};
use turnminder_rules::peer::SeenCommand;

/// The command that a process was started for. A shell gives way to a simple command, whose own words then help to
/// find the call that it came from.
pub fn command_text<'a>(arguments: &[String], mut calls: impl Iterator<Item = &'a (Time, Call)>) -> String {
    if let [.., flag, script] = arguments
        && arguments.iter().any(|word| word.ends_with("sh"))
        && matches!(flag.as_str(), "-c" | "-lc")
    {
        return script.clone();
    }
    let is_source = |call: &Call| {
        matches!(call.work, Work::Shell | Work::Script)
            && call.ask.as_ref().is_some_and(|ask| ask.command.is_some())
            && arguments.iter().all(|word| call.target.contains(word.as_str()))
    };
    let joined = || shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default();
    calls.find(|(_, call)| is_source(call)).map_or_else(joined, |(_, call)| call.target.clone())
}

pub fn seen_command(process: &Process, text: String) -> SeenCommand {
    SeenCommand { process: process.id, text, since: process.started, background: false }
}
