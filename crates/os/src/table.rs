//! The process table on macOS and Windows, through `sysinfo`.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use turnminder_rules::{ProcessId, Time};

use crate::{Environment, Local, Machine, Process, system};

/// Start times come in whole seconds here, and Claude Code writes them in another form.
pub const EXACT_START: bool = false;

impl Machine for Local {
    fn named(&self, wanted: &dyn Fn(&str) -> bool, except: &std::collections::BTreeSet<u32>) -> Vec<Process> {
        let kind = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
        let Some(table) = read(ProcessesToUpdate::All, kind) else { return Vec::new() };
        let user = table.process(Pid::from_u32(std::process::id())).and_then(sysinfo::Process::user_id);
        let ours = table.processes().values().filter(|process| process.user_id() == user);
        ours.filter_map(convert).filter(|process| wanted(&process.name) && !except.contains(&process.id.pid)).collect()
    }

    fn process(&self, pid: u32) -> Option<Process> {
        with_process(pid, ProcessRefreshKind::nothing(), convert)
    }

    fn children(&self, pid: u32) -> Vec<Process> {
        let Some(table) = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing()) else { return Vec::new() };
        let Some(parent) = table.process(Pid::from_u32(pid)).and_then(convert) else { return Vec::new() };
        // Windows keeps the pid of a dead parent, which a later process may have.
        let is_child = |process: &Process| process.parent == pid && process.started >= parent.started;
        table.processes().values().filter_map(convert).filter(is_child).collect()
    }

    fn arguments(&self, pid: u32) -> Vec<String> {
        let words =
            |process: &sysinfo::Process| Some(process.cmd().iter().map(|word| word.to_string_lossy().into()).collect());
        with_process(pid, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always), words).unwrap_or_default()
    }

    fn environment(&self, pid: u32) -> Environment {
        let pairs = |process: &sysinfo::Process| {
            let entries = process.environ().iter().filter_map(|entry| entry.to_str()?.split_once('='));
            Some(entries.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
        };
        with_process(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), pairs).unwrap_or_default()
    }

    fn folder(&self, pid: u32) -> Option<PathBuf> {
        with_process(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |process| {
            Some(process.cwd()?.to_owned())
        })
    }

    fn open_files(&self, pid: u32, folder: &Path) -> Vec<PathBuf> {
        system::open_files(pid, folder)
    }

    fn listener(&self, port: u16, among: &[u32]) -> Option<u32> {
        among.iter().copied().find(|&pid| system::tcp_sockets(pid).contains(&TcpSocket::Listening(port)))
    }

    fn is_connected(&self, pid: u32) -> bool {
        system::tcp_sockets(pid).contains(&TcpSocket::Established)
    }
}

#[derive(PartialEq)]
pub(crate) enum TcpSocket {
    Listening(u16),
    Established,
}

/// Calls back, from a thread of its own, with the pid of each watched process that exits. It looks once a second.
pub struct ExitWatch(Arc<Mutex<HashSet<ProcessId>>>);

impl ExitWatch {
    pub fn new(on_exit: impl Fn(u32) + Send + 'static) -> io::Result<ExitWatch> {
        let watched = Arc::new(Mutex::new(HashSet::<ProcessId>::new()));
        let shared = Arc::downgrade(&watched);
        std::thread::Builder::new().name("exits".into()).spawn(move || {
            while let Some(watched) = shared.upgrade() {
                let mut watched = watched.lock().unwrap_or_else(PoisonError::into_inner);
                watched.extract_if(|&process| !Local.is_alive(process)).for_each(|process| on_exit(process.pid));
                drop(watched);
                std::thread::sleep(Duration::from_secs(1));
            }
        })?;
        Ok(ExitWatch(watched))
    }

    /// Returns false if it has exited already.
    pub fn watch(&mut self, process: ProcessId) -> bool {
        !self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(process) || Local.is_alive(process)
    }

    pub fn retain(&mut self, keep: impl Fn(&ProcessId) -> bool) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(keep);
    }
}

pub(crate) fn with_process<T>(
    pid: u32,
    kind: ProcessRefreshKind,
    read_it: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(ProcessesToUpdate::Some(&[pid]), kind)?.process(pid).and_then(read_it)
}

fn read(which: ProcessesToUpdate, kind: ProcessRefreshKind) -> Option<System> {
    let mut table = System::new().ok()?;
    table.refresh_processes_specifics(which, true, kind);
    Some(table)
}

fn convert(process: &sysinfo::Process) -> Option<Process> {
    let pid = process.pid().as_u32();
    (process.status() != ProcessStatus::Zombie).then(|| Process {
        id: ProcessId { pid, start: process.start_time() },
        parent: process.parent().map_or(0, Pid::as_u32),
        name: process.name().to_string_lossy().trim_end_matches(".exe").to_owned(),
        started: Time(process.start_time().cast_signed() * 1000),
        suspended: process.status() == ProcessStatus::Stop,
        has_terminal: system::has_terminal(pid),
    })
}
