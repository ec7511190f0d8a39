//! Processes, their files and their windows: one interface, and one file for each system behind it.

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

#[cfg(not(target_os = "linux"))]
mod table;
mod tree;
#[cfg(unix)]
mod unix;
#[cfg(target_os = "linux")]
mod x11;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use system::{
    EXACT_START, ExitWatch, Socket, adopt_orphans, detach, die_with_parent, focused_window_owner, has_display,
    make_private_folder, own_group, raise_window, reap_orphans, send_local, shell, signal,
};
pub use tree::{ancestors, descendants, end_processes, output_within};
use turnminder_rules::{ProcessId, Time};

pub type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub id: ProcessId,
    pub parent: u32,
    pub name: String,
    pub started: Time,
    /// Stopped, as by Ctrl-Z.
    pub suspended: bool,
    pub has_terminal: bool,
}

impl Process {
    /// Whether something from `at` is recent enough to be this process's, and not that of an earlier one with its pid.
    pub fn could_have_written(&self, at: Time) -> bool {
        at + Duration::from_secs(1) >= self.started
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Terminate,
    Kill,
}

/// A process table. Tests replay recorded ones.
pub trait Machine: Send + Sync {
    /// This user's processes with a name that `wanted` accepts, but for those with a pid in `except`.
    fn named(&self, wanted: &dyn Fn(&str) -> bool, except: &BTreeSet<u32>) -> Vec<Process>;
    /// `None` for a zombie too.
    fn process(&self, pid: u32) -> Option<Process>;
    fn children(&self, pid: u32) -> Vec<Process>;
    fn arguments(&self, pid: u32) -> Vec<String>;
    fn environment(&self, pid: u32) -> Environment;
    fn folder(&self, pid: u32) -> Option<PathBuf>;
    /// The files that a process has open, without touching them. Windows can only tell of those in `folder`.
    fn open_files(&self, pid: u32, folder: &Path) -> Vec<PathBuf>;
    /// Which of the processes `among` listens on this loopback port.
    fn listener(&self, port: u16, among: &[u32]) -> Option<u32>;
    /// Whether it has a TCP connection open.
    fn is_connected(&self, pid: u32) -> bool;

    fn find(&self, id: ProcessId) -> Option<Process> {
        self.process(id.pid).filter(|process| process.id == id)
    }

    fn is_alive(&self, id: ProcessId) -> bool {
        self.find(id).is_some()
    }
}

/// The machine that this program runs on.
#[derive(Clone, Copy, Debug)]
pub struct Local;

pub fn now() -> Time {
    SystemTime::now().into()
}

pub fn this_process() -> ProcessId {
    let pid = std::process::id();
    Local.process(pid).map_or(ProcessId { pid, start: 0 }, |process| process.id)
}
