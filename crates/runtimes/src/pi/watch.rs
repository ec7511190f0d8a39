//! Running `pi` processes: exact with our extension, and otherwise read from session files and child processes.

mod terminal;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnminder_os::Process;
use turnminder_rules::peer::Sighting;
use turnminder_rules::{ProcessId, Time};

use self::terminal::Terminal;
pub use self::verdict::glance;
use super::link::{File, link};
use super::session::Header;
use super::{ABOUT, extension};
use crate::files;
use crate::look::{FollowUp, Look, Watch, is_within};
use crate::transcript::first_line;

#[derive(Default)]
pub struct Terminals {
    homes: BTreeSet<PathBuf>,
    terminals: BTreeMap<ProcessId, Terminal>,
    /// The session files that were written while a process of their folder ran.
    written: BTreeMap<PathBuf, (Header, Time)>,
    /// Those of them whose first line is not a session's.
    spoiled: BTreeSet<PathBuf>,
    /// When the process that had each of these files exited.
    abandoned: BTreeMap<PathBuf, Time>,
    /// pi touches its home before it takes its name.
    follow_up: FollowUp,
}

impl Watch for Terminals {
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>) {
        if self.is_home_stirred(look) {
            self.follow_up.begin(look);
        }
        if look.changes.sweep || self.follow_up.is_due(look) || self.has_new_reporter(look) || self.has_new_file(look) {
            self.scan(look);
        }
        self.follow_up.set_alarm(look);
        let mut folders = BTreeSet::new();
        for (_, gone) in self.terminals.extract_if(.., |id, _| look.exited(*id)) {
            self.abandoned.extend(gone.link.file.map(|file| (file, look.now)));
            folders.insert((gone.folder, gone.cwd));
        }
        look.each(self.terminals.values_mut(), |terminal, look| terminal.gather(look));
        let dirty = self.terminals.values().filter(|terminal| terminal.is_dirty);
        folders.extend(dirty.map(|terminal| (terminal.folder.clone(), terminal.cwd.clone())));
        let changed = look.each(&folders, |(folder, cwd), look| self.changed_files(folder, cwd, look));
        for ((folder, cwd), changed) in folders.iter().zip(changed) {
            changed.into_iter().for_each(|changed| self.relink(folder, cwd, changed, look));
        }
        look.each(self.terminals.values_mut(), |terminal, look| {
            if std::mem::take(&mut terminal.is_dirty) {
                terminal.publish(look);
            }
            terminal.follow_up.set_alarm(look);
        });
        found.extend(self.terminals.values().filter_map(|terminal| terminal.sighting.clone()));
    }
}

impl Terminals {
    fn is_home_stirred(&self, look: &Look) -> bool {
        let is_stirred = |home: &PathBuf| {
            let mut parents = look.changes.paths.iter().filter_map(|path| path.parent());
            parents.any(|parent| parent == home || parent == home.join("sessions")) || look.remade(home)
        };
        !look.changes.sweep && self.homes.iter().any(is_stirred)
    }

    fn has_new_reporter(&self, look: &Look) -> bool {
        let is_known =
            |path: &PathBuf| self.terminals.keys().any(|id| *path == extension::state_file(look.site, id.pid));
        look.changes.paths.iter().any(|path| path.parent() == Some(&look.site.exchange) && !is_known(path))
    }

    /// It may be that of a process which has only just started.
    fn has_new_file(&self, look: &Look) -> bool {
        let is_watched = |path: &Path| self.terminals.values().any(|terminal| path.parent() == Some(&terminal.folder));
        look.changes.paths.iter().any(|path| !self.written.contains_key(path) && is_watched(path))
    }

    fn scan(&mut self, look: &mut Look) {
        self.homes.insert(ABOUT.own_home(look.site));
        let mut old = std::mem::take(&mut self.terminals);
        let processes = candidates(old.keys(), look);
        let terminals =
            look.each(processes.iter().map(|process| (process, old.remove(&process.id))), |(process, known), look| {
                // One that another pi started is that one's subagent.
                let is_part = || look.is_ours(process) || processes.iter().any(|other| other.id.pid == process.parent);
                let mut terminal = known.or_else(|| if is_part() { None } else { Terminal::new(process, look) })?;
                // Setting the clock forward moves a process's start past the entries that it has written.
                terminal.process =
                    Process { started: process.started.min(terminal.process.started), ..process.clone() };
                Some(terminal)
            });
        for terminal in terminals.into_iter().flatten() {
            self.homes.insert(terminal.home.clone());
            self.terminals.insert(terminal.process.id, terminal);
        }
        self.abandoned.extend(old.into_values().filter_map(|gone| Some((gone.link.file?, look.now))));
        let is_relevant = |path: &PathBuf| self.terminals.values().any(|terminal| is_within(path, &terminal.folder));
        self.written.retain(|path, _| is_relevant(path));
        self.spoiled.retain(|path| is_relevant(path) && path.exists());
        self.abandoned.retain(|path, _| is_relevant(path));
        for home in &self.homes {
            look.watch_folder(home);
            look.watch_folder(home.join("sessions"));
        }
        look.watch_folder(&look.site.exchange);
    }

    /// The session files of a folder that may have been written. `None` if it has no process left.
    fn changed_files(&self, folder: &Path, cwd: &Path, look: &Look) -> Option<Vec<PathBuf>> {
        let here: Vec<&Terminal> = self.terminals.values().filter(|terminal| terminal.is_in(folder, cwd)).collect();
        let earliest = here.iter().map(|terminal| terminal.process.started).min()?;
        Some(if look.remade(folder) || here.iter().any(|terminal| terminal.sighting.is_none()) {
            files::transcripts_since(folder, 0, earliest)
        } else {
            look.changes.paths.iter().filter(|path| path.parent() == Some(folder)).cloned().collect()
        })
    }

    /// Shares out the session files of one folder among its processes.
    fn relink(&mut self, folder: &Path, cwd: &Path, changed: Vec<PathBuf>, look: &Look) {
        let files = self.files_of(folder, cwd, changed);
        let mut here: Vec<&mut Terminal> =
            self.terminals.values_mut().filter(|terminal| terminal.is_in(folder, cwd)).collect();
        let claimants: Vec<_> = here.iter().map(|terminal| terminal.claimant()).collect();
        let awaits_model =
            |id: ProcessId, file: &Path| glance(file).is_awaiting_model() && look.machine.is_connected(id.pid);
        let mut links = link(&claimants, &files, &awaits_model);
        for terminal in &mut here {
            terminal.spoiled = self.spoiled.iter().filter(|path| path.parent() == Some(folder)).cloned().collect();
            terminal.take_link(links.remove(&terminal.process.id).unwrap_or_default(), look);
        }
    }

    fn files_of(&mut self, folder: &Path, cwd: &Path, changed: Vec<PathBuf>) -> Vec<File> {
        for path in changed {
            let known = self.written.remove(&path).map(|(header, _)| header);
            // Read once: a new file may be empty at one read and whole at the next.
            let line = known.is_none().then(|| first_line(&path)).flatten().unwrap_or_default();
            let header = known.or_else(|| Header::parse(&line));
            match header.is_none() && files::has_extension(&path, "jsonl") && line.ends_with('\n') {
                true => self.spoiled.insert(path.clone()),
                false => self.spoiled.remove(&path),
            };
            self.written.extend(header.zip(files::modified(&path)).map(|known| (path, known)));
        }
        let here = self.written.iter().filter(|(path, (header, _))| {
            is_within(path, folder) && path.parent() == Some(folder) && header.cwd == cwd
        });
        here.map(|(path, (header, modified))| File {
            path: path.clone(),
            began: header.began,
            modified: *modified,
            abandoned: self.abandoned.get(path).copied(),
        })
        .collect()
    }
}

fn candidates<'a>(known: impl Iterator<Item = &'a ProcessId>, look: &Look) -> Vec<Process> {
    let mut found = look.processes(&ABOUT);
    found.extend(extension::reporting(look.site, look.machine));
    // As it starts, pi goes by node's name for a moment.
    let renamed: Vec<_> = known.filter(|id| found.iter().all(|process| process.id != **id)).collect();
    found.extend(renamed.into_iter().filter_map(|id| look.machine.find(*id)));
    // A script called `pi` that starts the real one is no second agent.
    let parents: BTreeSet<u32> = found.iter().map(|process| process.parent).collect();
    let is_shell = |pid| look.machine.arguments(pid).first().is_some_and(|program| program.ends_with("sh"));
    found.retain(|process| !(parents.contains(&process.id.pid) && is_shell(process.id.pid)));
    found
}
