//! Walking and ending process trees, the same on every system.

use std::io::{self, Read, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use turnminder_rules::ProcessId;

use crate::{Local, Machine, Process, Signal, own_group, signal};

const OUTPUT_LIMIT: u64 = 4 << 20;

/// The process itself, then its parent, and so on up.
pub fn ancestors(machine: &dyn Machine, pid: u32) -> impl Iterator<Item = Process> {
    let mut next = pid;
    std::iter::from_fn(move || machine.process(next).inspect(|process| next = process.parent)).take(64)
}

/// Everything below `pid`, but for what `spared` accepts and all that is below that.
pub fn descendants(machine: &dyn Machine, pid: u32, spared: &dyn Fn(&Process) -> bool) -> Vec<Process> {
    let mut found = Vec::new();
    let mut parents = vec![pid];
    while let Some(parent) = parents.pop() {
        for child in machine.children(parent).into_iter().filter(|child| !spared(child)) {
            parents.push(child.id.pid);
            found.push(child);
        }
    }
    found
}

/// Asks the processes that `find` lists to end, and after `grace` kills them, with any that they have started since.
pub fn end_processes(grace: Duration, find: impl Fn() -> Vec<ProcessId>) {
    let began = Instant::now();
    let mut doomed = find();
    doomed.iter().for_each(|&process| signal(process, Signal::Terminate));
    // A process stuck in the kernel cannot be killed, and must not hold us for ever.
    while !doomed.is_empty() && began.elapsed() < grace + Duration::from_secs(3) {
        if began.elapsed() >= grace {
            doomed.iter().for_each(|&process| signal(process, Signal::Kill));
        }
        thread::sleep(Duration::from_millis(10));
        let new: Vec<_> = find().into_iter().filter(|process| !doomed.contains(process)).collect();
        doomed.extend(new);
        doomed.retain(|&process| Local.is_alive(process));
    }
}

/// Like [`Command::output`], with `input` on its standard input, but ends the program after `limit`.
pub fn output_within(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Output> {
    let mut child = own_group(command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, input) = (child.stdin.take(), input.to_vec());
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    let (stdout, stderr) = (read_aside(child.stdout.take()), read_aside(child.stderr.take()));
    let (sender, exited) = mpsc::channel();
    let process = Local.process(child.id());
    thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = exited.recv_timeout(limit) else {
        let below = |process: &Process| descendants(&Local, process.id.pid, &|_| false);
        let doomed: Vec<_> = process.iter().flat_map(below).chain(process.clone()).map(|each| each.id).collect();
        doomed.into_iter().for_each(|each| signal(each, Signal::Kill));
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("it did not end within {}s", limit.as_secs())));
    };
    // Something that it left running may hold the pipes open.
    let collect = |chunks: mpsc::Receiver<Vec<u8>>| {
        let deadline = Instant::now() + Duration::from_millis(200);
        std::iter::from_fn(|| chunks.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok())
            .flatten()
            .collect()
    };
    Ok(Output { status: status?, stdout: collect(stdout), stderr: collect(stderr) })
}

fn read_aside(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let Some(mut pipe) = pipe else { return };
        let (mut buffer, mut total) = ([0; 8192], 0);
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            total += length as u64;
            if total <= OUTPUT_LIMIT {
                let _ = sender.send(buffer[..length].to_vec());
            }
        }
    });
    chunks
}
