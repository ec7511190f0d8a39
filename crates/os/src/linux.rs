//! Linux: `/proc`, pidfds and the parent-death signal.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use rustix::event::epoll;
use rustix::process::{PidfdFlags, WaitOptions};
use turnminder_rules::{ProcessId, Time};

use crate::unix::pid as unix_pid;
pub use crate::unix::{Socket, detach, make_private_folder, own_group, send_local, shell};
pub use crate::x11::{focused_window_owner, raise_window};
use crate::{Environment, Local, Machine, Process, Signal};

/// [`ProcessId::start`] is the very number that Claude Code writes down.
pub const EXACT_START: bool = true;

impl Machine for Local {
    fn named(&self, wanted: &dyn Fn(&str) -> bool, except: &BTreeSet<u32>) -> Vec<Process> {
        let user = rustix::process::getuid().as_raw();
        let has_name = |pid: &u32| {
            let mut name = [0; 32];
            let length = File::open(format!("/proc/{pid}/comm")).and_then(|mut file| file.read(&mut name)).unwrap_or(0);
            wanted(String::from_utf8_lossy(&name[..length]).trim_end())
        };
        let is_ours = |pid: &u32| fs::metadata(format!("/proc/{pid}")).is_ok_and(|folder| folder.uid() == user);
        let pids = numbered("/proc").filter(|pid| !except.contains(pid));
        pids.filter(has_name).filter(is_ours).filter_map(|pid| self.process(pid)).collect()
    }

    fn process(&self, pid: u32) -> Option<Process> {
        let mut bytes = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut bytes).ok()?;
        // The name stands in brackets, and may hold any bytes.
        let (head, tail) = bytes[..length].split_at(bytes[..length].iter().rposition(|&byte| byte == b')')?);
        let name = &head[head.iter().position(|&byte| byte == b'(')? + 1..];
        let fields: Vec<&str> = str::from_utf8(tail).ok()?.split_ascii_whitespace().skip(1).take(20).collect();
        let start: u64 = fields.get(19)?.parse().ok()?;
        (!matches!(fields[0], "Z" | "X")).then(|| Process {
            id: ProcessId { pid, start },
            parent: fields[1].parse().unwrap_or(0),
            name: String::from_utf8_lossy(name).into_owned(),
            started: Time(boot_time() + (start * 1000 / rustix::param::clock_ticks_per_second()).cast_signed()),
            suspended: fields[0] == "T",
            has_terminal: fields[4] != "0",
        })
    }

    fn children(&self, pid: u32) -> Vec<Process> {
        child_pids(pid).into_iter().filter_map(|child| self.process(child)).collect()
    }

    fn arguments(&self, pid: u32) -> Vec<String> {
        let line = text(format!("/proc/{pid}/cmdline"));
        line.trim_end_matches('\0').split('\0').map(String::from).collect()
    }

    fn environment(&self, pid: u32) -> Environment {
        let block = text(format!("/proc/{pid}/environ"));
        block
            .split('\0')
            .filter_map(|entry| entry.split_once('='))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn folder(&self, pid: u32) -> Option<PathBuf> {
        let folder = fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
        let deleted = folder.to_str().and_then(|text| text.strip_suffix(" (deleted)")).filter(|_| !folder.exists());
        Some(deleted.map_or_else(|| folder.clone(), PathBuf::from))
    }

    // `/proc/locks` would name lock holders too, but each read of it waits some 10 ms for the kernel.
    fn open_files(&self, pid: u32, _: &Path) -> Vec<PathBuf> {
        descriptors(pid).filter(|target| target.is_absolute()).collect()
    }

    fn listener(&self, port: u16, among: &[u32]) -> Option<u32> {
        let suffix = format!(":{port:04X}");
        // Listeners come first, and reading on into the other sockets costs milliseconds.
        let listening = tcp_rows("/proc/net/tcp").take_while(|row| row.state == LISTEN);
        let socket = listening.filter(|row| row.local.ends_with(&suffix)).map(|row| row.socket).next()?;
        among.iter().copied().find(|&pid| descriptors(pid).any(|target| target == socket))
    }

    fn is_connected(&self, pid: u32) -> bool {
        let own: HashSet<PathBuf> =
            descriptors(pid).filter(|target| target.to_string_lossy().starts_with("socket:")).collect();
        let mut rows = ["tcp", "tcp6"].into_iter().flat_map(|table| tcp_rows(&format!("/proc/{pid}/net/{table}")));
        !own.is_empty() && rows.any(|row| row.state == ESTABLISHED && own.contains(&row.socket))
    }
}

/// Calls back, from a thread of its own, with the pid of each watched process that exits.
pub struct ExitWatch {
    epoll: Arc<OwnedFd>,
    watched: HashMap<ProcessId, OwnedFd>,
}

impl ExitWatch {
    pub fn new(on_exit: impl Fn(u32) + Send + 'static) -> io::Result<ExitWatch> {
        let epoll = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let shared = Arc::clone(&epoll);
        std::thread::Builder::new().name("exits".into()).spawn(move || {
            let mut events = Vec::with_capacity(16);
            loop {
                let _ = epoll::wait(&*shared, rustix::buffer::spare_capacity(&mut events), None);
                events.drain(..).for_each(|event| on_exit(event.data.u64() as u32));
            }
        })?;
        Ok(ExitWatch { epoll, watched: HashMap::new() })
    }

    /// Returns false if it has exited already.
    pub fn watch(&mut self, process: ProcessId) -> bool {
        if self.watched.contains_key(&process) {
            return true;
        }
        let Some(handle) = handle_of(process) else { return Local.is_alive(process) };
        let flags = epoll::EventFlags::IN | epoll::EventFlags::ONESHOT;
        let _ = epoll::add(&*self.epoll, &handle, epoll::EventData::new_u64(process.pid.into()), flags);
        self.watched.insert(process, handle);
        true
    }

    pub fn retain(&mut self, keep: impl Fn(&ProcessId) -> bool) {
        self.watched.retain(|process, _| keep(process));
    }
}

/// Signals this very process, and never one that has its pid since.
pub fn signal(process: ProcessId, signal: Signal) {
    let _ = match (handle_of(process), unix_pid(process.pid)) {
        (Some(handle), _) => rustix::process::pidfd_send_signal(handle, signal.into()),
        // Containers and old kernels refuse pidfds.
        (None, Some(pid)) if Local.is_alive(process) => rustix::process::kill_process(pid, signal.into()),
        _ => Ok(()),
    };
}

/// Has the kernel end the program when the thread that starts it ends.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    let parent = rustix::process::getpid();
    // SAFETY: prctl and getppid are async-signal-safe.
    unsafe {
        own_group(command).pre_exec(move || {
            rustix::process::set_parent_process_death_signal(Some(Signal::Terminate.into()))?;
            (rustix::process::getppid() == Some(parent)).then_some(()).ok_or(io::ErrorKind::BrokenPipe.into())
        })
    }
}

/// Makes this process the parent of whatever its descendants abandon, so that it can still end them.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Collects the adopted processes that have exited. `own` is a child that its starter will wait for.
pub fn reap_orphans(own: Option<u32>) {
    for child in child_pids(std::process::id()).into_iter().filter(|&child| Some(child) != own).filter_map(unix_pid) {
        let _ = rustix::process::waitpid(Some(child), WaitOptions::NOHANG);
    }
}

pub fn has_display() -> bool {
    let wayland = std::env::var_os("WAYLAND_DISPLAY").filter(|name| !name.is_empty());
    let runtime_folder = PathBuf::from(std::env::var_os("XDG_RUNTIME_DIR").unwrap_or_default());
    wayland.is_some_and(|name| runtime_folder.join(name).exists()) || x11rb::connect(None).is_ok()
}

fn handle_of(process: ProcessId) -> Option<OwnedFd> {
    let handle = rustix::process::pidfd_open(unix_pid(process.pid)?, PidfdFlags::empty()).ok()?;
    Local.is_alive(process).then_some(handle)
}

/// Rounding moves the sum by a millisecond, so the last value stands until the wall clock is really set.
fn boot_time() -> i64 {
    static KNOWN: AtomicI64 = AtomicI64::new(0);
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let measured = crate::now().0 - (uptime.tv_sec * 1000 + uptime.tv_nsec / 1_000_000);
    if KNOWN.load(Ordering::Relaxed).abs_diff(measured) > 25 {
        KNOWN.store(measured, Ordering::Relaxed);
    }
    KNOWN.load(Ordering::Relaxed)
}

fn child_pids(pid: u32) -> Vec<u32> {
    let threads = numbered(&format!("/proc/{pid}/task"));
    let lists: String = threads.map(|thread| text(format!("/proc/{pid}/task/{thread}/children"))).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn descriptors(pid: u32) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok())
}

fn text(path: String) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

const LISTEN: &str = "0A";
const ESTABLISHED: &str = "01";

struct TcpRow {
    local: String,
    state: String,
    /// As a descriptor's link names it.
    socket: PathBuf,
}

fn tcp_rows(table: &str) -> impl Iterator<Item = TcpRow> + use<> {
    // The kernel makes only as many rows as one read asks for.
    const ROW_LENGTH: usize = 150;
    let lines = File::open(table).into_iter().flat_map(|file| BufReader::with_capacity(ROW_LENGTH, file).lines());
    lines.map_while(Result::ok).skip(1).filter_map(|line| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let socket = format!("socket:[{}]", fields.get(9)?).into();
        Some(TcpRow { local: fields[1].into(), state: fields[3].into(), socket })
    })
}
