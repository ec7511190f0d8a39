//! macOS: `libproc` and the system's `lsof` for what `sysinfo` leaves out, and AppleScript for windows.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use turnminder_rules::ProcessId;

use crate::table::TcpSocket;
pub use crate::table::{EXACT_START, ExitWatch};
pub use crate::unix::{Socket, detach, make_private_folder, own_group, send_local, shell};
use crate::{Local, Machine, Signal, output_within};

pub fn signal(process: ProcessId, signal: Signal) {
    if let Some(pid) = crate::unix::pid(process.pid).filter(|_| Local.is_alive(process)) {
        let _ = rustix::process::kill_process(pid, signal.into());
    }
}

/// There is no parent-death signal, so a shell beside the program watches the parent and sends one.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    const GUARD: &str = r#"(while kill -0 "$PPID" && kill -0 $$; do sleep 1; done; kill $$) </dev/null >/dev/null 2>&1 &
        exec "$@""#;
    let mut guarded = Command::new("/bin/sh");
    guarded.args(["-c", GUARD, "sh"]).arg(command.get_program()).args(command.get_args());
    *command = guarded;
    own_group(command)
}

/// Orphans go to launchd here. They are found by the mark in their environment instead.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// launchd collects them.
pub fn reap_orphans(_: Option<u32>) {}

pub fn has_display() -> bool {
    std::env::var_os("SSH_CONNECTION").is_none()
}

/// Applications have many windows and tabs, and do not say which has the focus, so this is never known.
pub fn focused_window_owner() -> Option<u32> {
    None
}

/// Brings the first of `pids` that is an application to the front.
pub fn raise_window(pids: &[u32], _: Option<u32>, _: &str) -> bool {
    pids.iter().any(|pid| {
        let script = format!(
            "tell application \"System Events\" to set frontmost of (first process whose unix id is {pid}) to true"
        );
        let raised =
            output_within(Command::new("/usr/bin/osascript").args(["-e", &script]), b"", Duration::from_secs(5));
        raised.is_ok_and(|output| output.status.success())
    })
}

pub(crate) fn has_terminal(pid: u32) -> bool {
    let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: the buffer has the size that is passed, and all zeros is a valid value of its type.
    unsafe {
        let filled = libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size);
        filled == size && info.assume_init().e_tdev != u32::MAX
    }
}

pub(crate) fn open_files(pid: u32, _: &Path) -> Vec<PathBuf> {
    lsof(pid, &["-Fn"])
        .lines()
        .filter_map(|line| line.strip_prefix("n/"))
        .map(|path| Path::new("/").join(path))
        .collect()
}

pub(crate) fn tcp_sockets(pid: u32) -> Vec<TcpSocket> {
    let socket = |name: &str| match name.contains("->") {
        true => Some(TcpSocket::Established),
        false => name.rsplit_once(':')?.1.parse().ok().map(TcpSocket::Listening),
    };
    let listing = lsof(pid, &["-a", "-iTCP", "-sTCP:LISTEN,ESTABLISHED", "-Fn"]);
    listing.lines().filter_map(|line| line.strip_prefix('n')).filter_map(socket).collect()
}

fn lsof(pid: u32, arguments: &[&str]) -> String {
    let mut command = Command::new("/usr/sbin/lsof");
    command.args(["-nPw", "-p", &pid.to_string()]).args(arguments);
    let output = output_within(&mut command, b"", Duration::from_secs(3));
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
