//! What Linux and macOS do alike.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::Signal;

pub type Socket = std::os::unix::net::UnixStream;

pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Writes one message to a local socket and hangs up.
pub fn send_local(address: &Path, message: &[u8]) -> io::Result<()> {
    let mut socket = Socket::connect(address)?;
    socket.set_write_timeout(Some(Duration::from_secs(3)))?;
    socket.write_all(message)
}

/// A command line as the person would type it.
pub fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

/// Keeps the program from our terminal, so that it neither gets Ctrl-C nor prompts there.
pub fn own_group(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            let _ = rustix::process::setsid();
            Ok(())
        })
    }
}

/// Starts a program that is nobody's child and holds none of our descriptors.
pub fn detach(command: &mut Command) -> io::Result<()> {
    // SAFETY: only async-signal-safe calls run between the fork and the exec.
    unsafe {
        own_group(command).pre_exec(|| {
            for descriptor in 3..256 {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    command.spawn()?.wait().map(drop)
}

pub(crate) fn pid(pid: u32) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(i32::try_from(pid).ok()?)
}

impl From<Signal> for rustix::process::Signal {
    fn from(signal: Signal) -> rustix::process::Signal {
        match signal {
            Signal::Terminate => rustix::process::Signal::TERM,
            Signal::Kill => rustix::process::Signal::KILL,
        }
    }
}
