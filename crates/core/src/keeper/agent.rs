//! An agent's process, its pipes, and the driver that speaks its protocol.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use turnminder_os::{Environment, ExitWatch, Local, Machine};
use turnminder_rules::team::Helper;
use turnminder_rules::text;
use turnminder_runtimes::drive::{Driver, Event, Out};

use super::{Wake, processes};
use crate::{locked, pipe};

const STDERR_KEPT: usize = 2000;

pub struct Agent {
    pub driver: Box<dyn Driver>,
    child: Child,
    /// A frozen agent must not block the keeper, so a thread does the writing.
    input: Option<Sender<String>>,
    stderr: Arc<Mutex<Vec<u8>>>,
    _exits: ExitWatch,
}

impl Agent {
    pub fn spawn(
        helper: &Helper,
        driver: Box<dyn Driver>,
        environment: Environment,
        wakes: &Sender<Wake>,
    ) -> Result<Agent> {
        let program = &helper.engine.launch.program;
        let mut command = Command::new(program);
        turnminder_os::die_with_parent(command.args(driver.arguments()));
        command.env_clear().envs(environment).envs(driver.variables()).current_dir(&helper.cwd);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            spawned.with_context(|| format!("cannot run {} in {}", program.display(), helper.cwd.display()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), mut errors) = pipes.context("the agent has no pipes")?;

        let (input, lines) = channel::<String>();
        std::thread::spawn(move || lines.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        let heard = wakes.clone();
        std::thread::spawn(move || {
            let mut messages = pipe::lines(stdout).filter_map(|line| turnminder_runtimes::parse_line(&line));
            messages.try_for_each(|message| heard.send(Wake::Line(message)).ok())
        });
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let kept = stderr.clone();
        std::thread::spawn(move || {
            let mut chunk = [0; 1024];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                let mut kept = locked(&kept);
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(STDERR_KEPT);
                kept.drain(..excess);
            }
        });
        // Its pipes do not tell of its exit, since a command that it started may hold them.
        let exited = wakes.clone();
        let mut exits = ExitWatch::new(move |pid| {
            // Its last lines may still be in the pipe.
            std::thread::sleep(Duration::from_millis(50));
            let _ = exited.send(Wake::Exit(pid));
        })?;
        if !Local.process(child.id()).is_some_and(|process| exits.watch(process.id)) {
            let _ = wakes.send(Wake::Exit(child.id()));
        }
        Ok(Agent { driver, child, input: Some(input), stderr, _exits: exits })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Lets the driver act, writes what it wants written, and returns what it has learnt.
    pub fn drive(&mut self, act: impl FnOnce(&mut dyn Driver, &mut Out)) -> Vec<Event> {
        let mut out = Out { now: turnminder_os::now(), ..Out::default() };
        act(self.driver.as_mut(), &mut out);
        for line in out.lines {
            let _ = self.input.as_ref().map(|input| input.send(format!("{line}\n")));
        }
        out.events
    }

    /// How it came to exit, in its own last words.
    pub fn cause_of_exit(&mut self) -> String {
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let stderr = String::from_utf8_lossy(&locked(&self.stderr)).into_owned();
        let last = stderr
            .lines()
            .rfind(|line| line.to_lowercase().contains("error"))
            .or(stderr.lines().rfind(|line| !line.trim().is_empty()));
        format!(
            "its process ended ({status}){}",
            last.map(|line| format!(": {}", text::line(line, 300))).unwrap_or_default()
        )
    }
}

/// The agent goes first, so that it ends its own commands and does not react to their ending.
impl Drop for Agent {
    fn drop(&mut self) {
        self.input = None;
        let process = (!self.has_exited()).then(|| Local.process(self.child.id())).flatten();
        turnminder_os::end_processes(processes::GRACE, || {
            process.iter().map(|process| process.id).filter(|&id| Local.is_alive(id)).collect()
        });
        let _ = self.child.try_wait();
    }
}
