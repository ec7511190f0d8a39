//! One pass of watching: what has changed since the last, and what a runtime wants to hear of next.

mod commands;
mod parallel;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use turnminder_os::{Machine, Process};
use turnminder_rules::peer::{Sighting, State};
use turnminder_rules::time::Alarm;
use turnminder_rules::{ProcessId, Time};

pub use self::commands::{command_text, seen_command};
use crate::transcript::Depth;
use crate::{About, Site};

/// One runtime's memory of its live sessions.
pub trait Watch: Send {
    /// Adds every live session to `found`. One that has not changed is the same `Arc` as last time.
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>);
}

/// Asks for another pass, from any thread.
pub type Ring = Arc<dyn Fn() + Send + Sync>;

#[derive(Debug, Default)]
pub struct Changes {
    /// Anything may have changed.
    pub sweep: bool,
    pub paths: Vec<PathBuf>,
    pub exits: Vec<u32>,
}

/// A sweep states all of these anew, so what it leaves out is no longer wanted.
#[derive(Debug, Default)]
pub struct Wants {
    pub folders: Vec<PathBuf>,
    pub exits: Vec<ProcessId>,
    pub alarm: Alarm,
    /// Some verdict would be a guess for a moment yet, so a single look, which heeds no other want, is repeated.
    pub unsettled: bool,
}

pub struct Look<'a> {
    pub machine: &'a dyn Machine,
    pub site: &'a Site,
    pub now: Time,
    pub depth: Depth,
    pub changes: &'a Changes,
    /// Absent for a single look.
    pub ring: Option<Ring>,
    pub wants: Wants,
    agents: OnceCell<Vec<Process>>,
}

/// Nothing announces a new child process, so a change that may lead to one is followed by a few more looks.
#[derive(Default)]
pub struct FollowUp {
    next: Option<Time>,
    gap: Duration,
}

/// A session's state, when the evidence says that it began, and the reason that `show` prints.
pub struct Verdict {
    pub state: State,
    pub since: Time,
    pub why: &'static str,
}

const FIRST_GAP: Duration = Duration::from_millis(60);
const LAST_GAP: Duration = Duration::from_secs(2);

impl<'a> Look<'a> {
    pub fn new(machine: &'a dyn Machine, site: &'a Site, now: Time, depth: Depth, changes: &'a Changes) -> Look<'a> {
        Look { machine, site, now, depth, changes, ring: None, wants: Wants::default(), agents: OnceCell::new() }
    }

    /// This runtime's processes. The process table is read once a pass at most.
    pub fn processes(&self, about: &About) -> Vec<Process> {
        self.other_processes(about, &BTreeSet::new())
    }

    /// Those of them that are not `known`, which is quicker.
    pub fn other_processes(&self, about: &About, known: &BTreeSet<u32>) -> Vec<Process> {
        let is_agent = |name: &str| crate::of_process(name).is_some();
        let all = self.agents.get_or_init(|| self.machine.named(&is_agent, known));
        let is_other = |process: &&Process| (about.is_process)(&process.name) && !known.contains(&process.id.pid);
        all.iter().filter(is_other).cloned().collect()
    }

    /// What `work` makes of each item, in order. Somebody waits for a single look, so it uses several cores for many.
    pub fn each<T: Send, R: Send>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T, &mut Look) -> R + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        if self.ring.is_some() || items.len() < parallel::WORTHWHILE {
            return items.into_iter().map(|item| work(item, self)).collect();
        }
        let (machine, site, now, depth, changes) = (self.machine, self.site, self.now, self.depth, self.changes);
        let done = parallel::map(items, |item| {
            let mut look = Look::new(machine, site, now, depth, changes);
            (work(item, &mut look), look.wants.unsettled)
        });
        self.wants.unsettled |= done.iter().any(|(_, unsettled)| *unsettled);
        done.into_iter().map(|(result, _)| result).collect()
    }

    /// Whether this is a helper's agent, which the store speaks for.
    pub fn is_ours(&self, process: &Process) -> bool {
        // A keeper gives its agent no terminal, which only Windows cannot tell.
        if process.has_terminal && !cfg!(windows) {
            return false;
        }
        let mut above = turnminder_os::ancestors(self.machine, process.parent).take(3).skip_while(is_launcher);
        above.next().is_some_and(|parent| parent.name.starts_with("turnminder"))
    }

    /// Whether `path`, something below it, or a folder on the way to it has changed.
    pub fn touched(&self, path: &Path) -> bool {
        self.changes.sweep
            || self.changes.paths.iter().any(|changed| is_within(changed, path) || is_within(path, changed))
    }

    /// Whether `folder` itself may have come or gone, so that it must be listed again.
    pub fn remade(&self, folder: &Path) -> bool {
        self.changes.sweep || self.changes.paths.iter().any(|changed| is_within(folder, changed))
    }

    pub fn exited(&self, process: ProcessId) -> bool {
        self.changes.exits.contains(&process.pid)
    }

    pub fn watch_folder(&mut self, folder: impl Into<PathBuf>) {
        if self.ring.is_some() {
            self.wants.folders.push(folder.into());
        }
    }

    pub fn watch_file(&mut self, file: &Path) {
        file.parent().into_iter().for_each(|folder| self.watch_folder(folder));
    }

    /// Whether evidence from `at` is so fresh that the rest of it may still be on its way. If so, looks again soon.
    pub fn is_settling(&mut self, at: Time, length: Duration, follow_up: &mut FollowUp) -> bool {
        let settling = at <= self.now + length && self.now - at < length;
        if settling {
            *follow_up = FollowUp { next: Some(self.now + Duration::from_millis(25)), gap: FIRST_GAP };
            self.wants.unsettled = true;
        }
        settling
    }

    /// Replaces `slot` if anything differs. A state keeps the time at which it began, and time never runs back.
    pub fn publish(&mut self, slot: &mut Option<Arc<Sighting>>, mut new: Sighting) {
        self.wants
            .exits
            .extend(new.process.iter().chain(&new.engine).chain(new.commands.iter().map(|command| &command.process)));
        if let Some(old) = slot.as_ref().filter(|old| old.id == new.id) {
            let same_prompt = old.wait().map(|wait| &wait.key) == new.wait().map(|wait| &wait.key);
            if discriminant(&old.state) == discriminant(&new.state) && same_prompt {
                new.since = old.since;
            } else if new.since <= old.since {
                new.since = self.now;
            }
        }
        new.since = new.since.min(self.now);
        if slot.as_deref() != Some(&new) {
            *slot = Some(Arc::new(new));
        }
    }
}

impl Verdict {
    pub fn new(state: State, since: Time, why: &'static str) -> Verdict {
        Verdict { state, since, why }
    }

    pub fn suspended(since: Time) -> Verdict {
        Verdict::new(State::Idle, since, "its process is suspended, as by Ctrl-Z")
    }
}

impl FollowUp {
    pub fn begin(&mut self, look: &Look) {
        let soon = look.now + FIRST_GAP;
        *self = FollowUp { next: Some(self.next.map_or(soon, |next| next.min(soon))), gap: FIRST_GAP };
    }

    pub fn is_due(&mut self, look: &Look) -> bool {
        let due = self.next.is_some_and(|next| next <= look.now || next - look.now > LAST_GAP);
        if due {
            self.gap *= 2;
            self.next = (self.gap <= LAST_GAP).then(|| look.now + self.gap);
        }
        due
    }

    pub fn set_alarm(&self, look: &mut Look) {
        self.next.into_iter().for_each(|next| look.wants.alarm.set(next - look.now));
    }
}

/// npm's launchers put a process between a CLI and whoever started it.
pub fn is_launcher(process: &Process) -> bool {
    process.name.starts_with("node") || process.name == "MainThread"
}

pub fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.first().is_none_or(|&byte| std::path::is_separator(byte.into())))
}
