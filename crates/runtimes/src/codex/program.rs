//! A `codex` process, by what its arguments make it.

use std::path::PathBuf;

use turnminder_os::{Machine, Process};

use super::rollout;

#[derive(Clone)]
pub struct Program {
    pub process: Process,
    pub arguments: Vec<String>,
}

impl Program {
    pub fn has(&self, word: &str) -> bool {
        self.arguments.iter().skip(1).any(|argument| argument == word)
    }

    pub fn is_daemon(&self) -> bool {
        self.has("app-server") && (self.has("--managed-daemon") || self.has("unix://"))
    }

    pub fn is_screen(&self) -> bool {
        let is_sandbox = self.arguments.first().is_some_and(|program| program.ends_with("-sandbox"));
        self.process.has_terminal
            && !is_sandbox
            && !["app-server", "exec", "mcp-server", "queue"].iter().any(|word| self.has(word))
    }

    pub fn names_thread(&self) -> bool {
        self.arguments.iter().any(|word| rollout::time_of_id(word).is_some())
    }

    pub fn folder(&self, machine: &dyn Machine) -> Option<PathBuf> {
        let named =
            self.arguments.windows(2).find(|pair| matches!(pair[0].as_str(), "-C" | "--cd")).map(|pair| &pair[1]);
        let own = machine.folder(self.process.id.pid)?;
        Some(named.map_or_else(|| own.clone(), |named| turnminder_rules::paths::resolve(&own, named)))
    }
}
