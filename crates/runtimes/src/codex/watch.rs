//! Loaded threads: whoever has a thread's writer lock open holds it, and has its rollout open too.

mod commands;
mod consult;
mod screens;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use turnminder_os::Process;
use turnminder_rules::peer::Sighting;
use turnminder_rules::{ProcessId, Time};

use self::consult::Consultant;
use super::program::Program;
use super::thread::{Thread, lock_folder};
use super::{ABOUT, verdict};
use crate::files;
use crate::look::{Look, Watch, is_within};

/// How long a new thread may take to be described and to get its screen.
const OPENING: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Threads {
    homes: BTreeMap<PathBuf, Consultant>,
    programs: Vec<Program>,
    threads: BTreeMap<String, Thread>,
    /// The sightings of threads that have just unloaded, and when they did.
    unloaded: Vec<(Arc<Sighting>, Time)>,
}

impl Watch for Threads {
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>) {
        let mut is_opening = false;
        for thread in self.threads.values_mut() {
            let exited = thread.commands.iter().any(|command| look.exited(command.process));
            if thread.follow_up.is_due(look) || exited {
                thread.is_dirty = true;
                is_opening |= thread.sighting.is_none();
            }
        }
        if is_opening || self.may_have_others(look) {
            self.scan(look);
        }
        self.consult_daemons(look);
        let was_dirty = self.threads.values().any(|thread| thread.is_dirty);
        look.each(self.threads.values_mut(), Thread::read_rollout);
        if was_dirty {
            self.place_new_threads(look);
            self.promote_orphans();
            commands::find(&mut self.threads, look);
            screens::assign(&mut self.threads, &self.programs, look);
        }
        self.publish(look);
        self.forget_unloaded(look);
        found.extend(self.threads.values().filter_map(|thread| thread.sighting.clone()));
        found.extend(self.unloaded.iter().map(|(sighting, _)| sighting.clone()));
    }
}

impl Threads {
    /// Whether a process, a lock or a rollout may have come or gone.
    fn may_have_others(&self, look: &Look) -> bool {
        let is_new_rollout = |path: &PathBuf| {
            self.threads.values().all(|thread| thread.rollout() != Some(path))
                && self.homes.keys().any(|home| is_within(path, &home.join("sessions")))
        };
        look.changes.sweep
            || self.homes.keys().any(|home| look.touched(&lock_folder(home)))
            || self.programs.iter().any(|program| look.exited(program.process.id))
            || (!self.threads.is_empty() && look.changes.paths.iter().any(is_new_rollout))
    }

    fn scan(&mut self, look: &mut Look) {
        for home in [ABOUT.own_home(look.site), ABOUT.home(&Default::default(), look.site)] {
            self.homes.entry(home).or_default();
        }
        let (mut old, old_programs) = (std::mem::take(&mut self.threads), std::mem::take(&mut self.programs));
        let inspected = look.each(look.processes(&ABOUT), |process, look| {
            if look.is_ours(&process) {
                return None;
            }
            let known = old_programs.iter().find(|program| program.process.id == process.id);
            let arguments =
                known.map_or_else(|| look.machine.arguments(process.id.pid), |known| known.arguments.clone());
            Some((open_files(&process, look), Program { process, arguments }))
        });
        let mut rollouts = BTreeMap::new();
        for (open, program) in inspected.into_iter().flatten() {
            rollouts.extend(self.take_threads_of(&program.process, &open, &mut old));
            look.wants.exits.push(program.process.id);
            self.programs.push(program);
        }
        let written = self.threads.iter_mut().filter_map(|(id, thread)| Some((thread, rollouts.remove(id)??)));
        look.each(written, |(thread, rollout), look| thread.follow(&rollout, look));
        self.unloaded
            .extend(old.into_values().filter_map(|thread| Some((thread.screen.and(thread.sighting)?, look.now))));
        for home in self.homes.keys() {
            look.watch_folder(lock_folder(home));
            // The first prompt makes the rollout, in a folder for the day that may not exist yet.
            if self.threads.values().any(|thread| thread.home == *home) {
                let mut folder = home.join("sessions");
                for _year_month_day in 0..3 {
                    let Some(latest) = files::list(&folder).filter(|path| path.is_dir()).max() else { break };
                    look.watch_folder(std::mem::replace(&mut folder, latest));
                }
                look.watch_folder(folder);
            }
        }
    }

    /// Returns each one's id, with the rollout that it now has.
    fn take_threads_of(
        &mut self,
        holder: &Process,
        open: &[PathBuf],
        old: &mut BTreeMap<String, Thread>,
    ) -> Vec<(String, Option<PathBuf>)> {
        let mut rollouts = Vec::new();
        for (lock, home) in open.iter().filter_map(|file| Some((file, home_of_lock(file)?))) {
            let id = files::stem(lock);
            self.homes.entry(home.to_owned()).or_default();
            let is_same = |thread: &Thread| thread.holder.id == holder.id && thread.locked_at >= files::modified(lock);
            let held = old.get(id).is_some_and(is_same).then(|| old.remove(id)).flatten();
            // A resume that is about to be refused has the lock open for a moment.
            if held.is_none() && self.threads.contains_key(id) {
                continue;
            }
            let mut thread = held.unwrap_or_else(|| Thread::new(lock, home, holder));
            let is_rollout = |file: &&PathBuf| files::has_extension(file, "jsonl") && files::stem(file).contains(id);
            let rollout = open.iter().filter(is_rollout).max().cloned().or_else(|| rollout_on_disk(&thread));
            rollouts.push((id.to_owned(), rollout));
            // Setting the clock back moves the holder's start, and the lines to come, back with it.
            thread.loaded_at = thread.loaded_at - (thread.holder.started - holder.started);
            (thread.holder, thread.is_dirty) = (holder.clone(), true);
            self.threads.insert(id.to_owned(), thread);
        }
        rollouts
    }

    fn consult_daemons(&mut self, look: &mut Look) {
        let daemons: Vec<ProcessId> =
            self.programs.iter().filter(|program| program.is_daemon()).map(|program| program.process.id).collect();
        for (home, consultant) in &mut self.homes {
            let is_held = |thread: &&mut Thread| thread.home == *home && daemons.contains(&thread.holder.id);
            consultant.consult(home, &mut self.threads.values_mut().filter(is_held).collect::<Vec<_>>(), look);
        }
    }

    /// Before its rollout exists, a subagent looks like a session of its own, unless its parent's names it.
    fn place_new_threads(&mut self, look: &mut Look) {
        let is_unplaced = |thread: &&Thread| thread.root.is_none() || thread.may_be_subagent;
        for id in self.threads.values().filter(is_unplaced).map(|thread| thread.id.clone()).collect::<Vec<_>>() {
            let Some(mut thread) = self.threads.remove(&id) else { continue };
            let mut siblings = self.threads.values().filter(|other| other.holder.id == thread.holder.id);
            let parent = siblings.clone().find(|other| other.spawned().any(|(_, child)| *child == id));
            thread.root = thread.root.or_else(|| parent?.root.clone());
            thread.may_be_subagent = thread.root.is_none()
                && siblings.any(Thread::is_active)
                && look.is_settling(thread.loaded_at, OPENING, &mut thread.follow_up);
            self.threads.insert(id, thread);
        }
    }

    /// A subagent that works on after its session has unloaded would otherwise have no row.
    fn promote_orphans(&mut self) {
        let is_orphan = |thread: &&Thread| thread.root.as_ref().is_some_and(|root| !self.threads.contains_key(root));
        let orphans = self.threads.values().filter(is_orphan).filter(|thread| thread.is_active());
        for id in orphans.map(|thread| thread.id.clone()).collect::<Vec<_>>() {
            self.threads.entry(id.clone()).and_modify(|thread| (thread.root, thread.is_dirty) = (Some(id), true));
        }
    }

    fn publish(&mut self, look: &mut Look) {
        let dirty = self.threads.values().filter(|thread| thread.is_dirty);
        let roots: BTreeSet<String> = dirty.map(|thread| thread.root.as_ref().unwrap_or(&thread.id).clone()).collect();
        for id in roots {
            if let Some(mut thread) = self.threads.remove(&id) {
                self.publish_session(&mut thread, look);
                self.threads.insert(id, thread);
            }
        }
        for thread in self.threads.values_mut() {
            thread.is_dirty = false;
            if thread.is_subagent() {
                thread.sighting = None;
            }
            thread.follow_up.set_alarm(look);
        }
    }

    /// A rewind unloads a thread and loads it again, so its row stands while its screen shows no other.
    fn forget_unloaded(&mut self, look: &mut Look) {
        let runs = |id: Option<ProcessId>| self.programs.iter().any(|program| Some(program.process.id) == id);
        self.unloaded.retain(|(old, at)| {
            let mut current = self.threads.values().filter_map(|thread| thread.sighting.as_ref());
            (*at..*at + OPENING).contains(&look.now)
                && runs(old.process)
                && runs(old.engine)
                && !current.any(|new| new.id == old.id || new.process == old.process)
        });
        self.unloaded.iter().for_each(|(_, at)| look.wants.alarm.set(*at + OPENING - look.now));
    }

    /// `thread` is out of the map meanwhile.
    fn publish_session(&self, thread: &mut Thread, look: &mut Look) {
        let subagents: Vec<&Thread> =
            self.threads.values().filter(|other| other.root.as_ref() == Some(&thread.id)).collect();
        let program = |process: &Process| self.programs.iter().find(|program| program.process.id == process.id);
        let holder = program(&thread.holder);
        let needs_screen = holder.is_some_and(|holder| holder.is_screen() || holder.is_daemon());
        let is_live = thread.screen.is_some()
            || !needs_screen
            || thread.is_for_editor()
            || thread.is_active()
            || subagents.iter().any(|subagent| subagent.is_active());
        if !is_live {
            // A new thread may be about to get its screen.
            look.is_settling(thread.loaded_at, OPENING, &mut thread.follow_up);
        }
        if !is_live || thread.may_be_subagent || thread.is_ephemeral() {
            thread.sighting = None;
        } else {
            let shown_by = thread.screen.as_ref().and_then(program).or(holder);
            verdict::publish(thread, &subagents, shown_by, look);
        }
    }
}

fn open_files(holder: &Process, look: &Look) -> Vec<PathBuf> {
    let home = match turnminder_os::EXACT_START {
        true => PathBuf::new(),
        false => ABOUT.home(&look.machine.environment(holder.id.pid), look.site),
    };
    look.machine.open_files(holder.id.pid, &lock_folder(&home))
}

fn home_of_lock(file: &Path) -> Option<&Path> {
    let is_lock = files::has_extension(file, "lock") && !files::stem(file).starts_with('.');
    file.parent()?.parent().filter(|home| is_lock && file.starts_with(lock_folder(home)))
}

/// Where the system cannot say which files a process has open.
fn rollout_on_disk(thread: &Thread) -> Option<PathBuf> {
    let written = (!turnminder_os::EXACT_START && thread.conversation.is_none())
        .then(|| files::transcripts_since(&thread.home.join("sessions"), 3, thread.loaded_at));
    written?.into_iter().filter(|path| files::stem(path).contains(&thread.id)).max()
}
