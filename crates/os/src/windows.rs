//! Windows: job objects, the Restart Manager, the TCP table and top-level windows.

use std::io::{self, Write};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr;

use sysinfo::ProcessRefreshKind;
use turnminder_rules::ProcessId;
use windows_sys::Win32::Foundation::{HWND, LPARAM};
use windows_sys::Win32::NetworkManagement::IpHelper as ip;
use windows_sys::Win32::System::RestartManager as restart;
use windows_sys::Win32::UI::WindowsAndMessaging as windows;

use crate::Signal;
pub use crate::table::{EXACT_START, ExitWatch};
use crate::table::{TcpSocket, with_process};

pub type Socket = uds_windows::UnixStream;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x100_0000;
const CREATE_NO_WINDOW: u32 = 0x800_0000;

/// Folders under the user's profile are private already.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}

/// Writes one message to a named pipe and hangs up.
pub fn send_local(address: &Path, message: &[u8]) -> io::Result<()> {
    std::fs::OpenOptions::new().write(true).open(address)?.write_all(message)
}

/// A command line as the person would type it.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/D", "/C"]).raw_arg(line);
    command
}

/// Keeps the program from our console, so that it neither gets Ctrl-C nor opens a window.
pub fn own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW)
}

/// Starts a program that outlives us, outside our job where that job allows it.
pub fn detach(command: &mut Command) -> io::Result<()> {
    let outside =
        command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside.or_else(|_| own_group(command).spawn()).map(drop)
}

/// The job made by [`adopt_orphans`] ends it.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    own_group(command)
}

/// Puts this process in a job that ends all its descendants when it ends.
pub fn adopt_orphans() -> io::Result<()> {
    let mut limits = win32job::ExtendedLimitInfo::new();
    limits.limit_kill_on_job_close().limit_breakaway_ok();
    let job = win32job::Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
    job.assign_current_process().map_err(io::Error::other)?;
    // The handle must stay open for as long as the process lives.
    std::mem::forget(job);
    Ok(())
}

/// Windows has no zombies.
pub fn reap_orphans(_: Option<u32>) {}

/// Windows cannot ask a windowless process to end, so both signals end it outright.
pub fn signal(process: ProcessId, _: Signal) {
    with_process(process.pid, ProcessRefreshKind::nothing(), |found| {
        (found.start_time() == process.start).then(|| found.kill())
    });
}

pub fn has_display() -> bool {
    std::env::var_os("SSH_CONNECTION").is_none()
}

/// Terminals have tabs, and do not say which has the focus, so this is never known.
pub fn focused_window_owner() -> Option<u32> {
    None
}

/// Raises a visible window of the first of `pids` that has one.
pub fn raise_window(pids: &[u32], _: Option<u32>, _: &str) -> bool {
    unsafe extern "system" fn note(window: HWND, list: LPARAM) -> i32 {
        let mut owner = 0;
        // SAFETY: `list` is the vector below, which outlives the enumeration.
        unsafe {
            windows::GetWindowThreadProcessId(window, &mut owner);
            if windows::IsWindowVisible(window) != 0 {
                (*(list as *mut Vec<(u32, HWND)>)).push((owner, window));
            }
        }
        1
    }
    let mut visible: Vec<(u32, HWND)> = Vec::new();
    // SAFETY: the callback only pushes to `visible`, and the handles come from the system.
    unsafe {
        windows::EnumWindows(Some(note), &raw mut visible as LPARAM);
        let found = pids.iter().find_map(|pid| visible.iter().find(|(owner, _)| owner == pid));
        found.is_some_and(|&(_, window)| windows::SetForegroundWindow(window) != 0)
    }
}

/// A console cannot be told from outside; the callers tell servers from screens by their arguments.
pub(crate) fn has_terminal(_: u32) -> bool {
    true
}

pub(crate) fn open_files(pid: u32, folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| users_of(file).contains(&pid)).collect()
}

fn users_of(file: &Path) -> Vec<u32> {
    let name: Vec<u16> = file.as_os_str().encode_wide().chain([0]).collect();
    let (mut session, mut key) = (0, [0; restart::CCH_RM_SESSION_KEY as usize + 1]);
    let mut users = vec![restart::RM_PROCESS_INFO::default(); 16];
    let (mut needed, mut count, mut reasons) = (0, users.len() as u32, 0);
    // SAFETY: each pointer is to a live buffer of the length passed beside it.
    let listed = unsafe {
        if restart::RmStartSession(&mut session, 0, key.as_mut_ptr()) != 0 {
            return Vec::new();
        }
        let listed = restart::RmRegisterResources(session, 1, &name.as_ptr(), 0, ptr::null(), 0, ptr::null()) == 0
            && restart::RmGetList(session, &mut needed, &mut count, users.as_mut_ptr(), &mut reasons) == 0;
        restart::RmEndSession(session);
        listed
    };
    users.iter().take(if listed { count as usize } else { 0 }).map(|user| user.Process.dwProcessId).collect()
}

pub(crate) fn tcp_sockets(pid: u32) -> Vec<TcpSocket> {
    const AF_INET: u32 = 2;
    // A count, then rows of six numbers: state, local address and port, remote address and port, and pid.
    let mut table = vec![0_u32; 1 << 16];
    let mut size = (table.len() * size_of::<u32>()) as u32;
    // SAFETY: the buffer has the size that is passed.
    if unsafe {
        ip::GetExtendedTcpTable(table.as_mut_ptr().cast(), &mut size, 0, AF_INET, ip::TCP_TABLE_OWNER_PID_ALL, 0)
    } != 0
    {
        return Vec::new();
    }
    let socket = |row: &[u32]| match row[0].cast_signed() {
        ip::MIB_TCP_STATE_LISTEN => Some(TcpSocket::Listening(u16::from_be(row[2] as u16))),
        ip::MIB_TCP_STATE_ESTAB => Some(TcpSocket::Established),
        _ => None,
    };
    table[1..].chunks_exact(6).take(table[0] as usize).filter(|row| row[5] == pid).filter_map(socket).collect()
}
