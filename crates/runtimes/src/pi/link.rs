//! Which session file is which process's. pi itself leaves no link between the two.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use turnminder_rules::{ProcessId, Time};

/// A process begins its first session this soon after it starts, even on a busy machine.
const START_UP: Duration = Duration::from_secs(15);
/// A session that begins this soon leaves no time for another process to have started and begun it.
const QUICK_START_UP: Duration = Duration::from_secs(1);
const TOGETHER: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(20);

pub struct Claimant {
    pub id: ProcessId,
    pub started: Time,
    /// A file that it is known to have, as by a command's environment, and when that was known.
    pub proven: Option<(PathBuf, Time)>,
    /// A command of that session is running, so it cannot have moved to another.
    pub is_in_command: bool,
}

pub struct File {
    pub path: PathBuf,
    pub began: Time,
    pub modified: Time,
    /// When the last process that was known to have it exited.
    pub abandoned: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    pub file: Option<PathBuf>,
    /// No other process could have the file now, but one that has exited since could have written it.
    pub is_inferred: bool,
    /// The file is one that this process would open as it starts, rather than by `/new`.
    pub is_from_start: bool,
    /// Files that were written lately by this process or by another in the folder.
    pub contested: Vec<PathBuf>,
}

/// Each process's file so far, and when that was last written.
struct Links(BTreeMap<ProcessId, (Link, Time)>);

/// Links the processes of one folder to the files that were written while they ran.
///
/// `awaits_model` tells whether a file's turn waits for the model while a process has a connection open.
pub fn link(
    claimants: &[Claimant],
    files: &[File],
    awaits_model: &dyn Fn(ProcessId, &Path) -> bool,
) -> BTreeMap<ProcessId, Link> {
    let mut links = Links(BTreeMap::new());
    let mut left: Vec<&File> = files.iter().filter(|file| file.abandoned.is_none_or(|at| file.modified > at)).collect();
    links.by_birth(claimants, &mut left);
    links.by_proof(claimants, files);
    left.retain(|file| !claimants.iter().any(|claimant| claimant.is_proven_on(file)));
    links.by_elimination(claimants, left, awaits_model);
    links.0.into_iter().map(|(id, (link, _))| (id, link)).collect()
}

impl Claimant {
    fn is_proven_on(&self, file: &File) -> bool {
        self.proven.as_ref().is_some_and(|(path, _)| *path == file.path)
    }
}

impl Links {
    /// Processes that start together begin their sessions in the same order. One never prompted has no file.
    fn by_birth(&mut self, claimants: &[Claimant], files: &mut Vec<&File>) {
        files.sort_by_key(|file| file.began);
        let mut newest_first: Vec<&Claimant> = claimants.iter().collect();
        newest_first.sort_by_key(|claimant| std::cmp::Reverse(claimant.started));
        for claimant in newest_first {
            let started = claimant.started;
            let together = claimants.iter().filter(|other| (started - TOGETHER..=started).contains(&other.started));
            let is_born_with = |file: &File| {
                (started - TICK..started + START_UP).contains(&file.began)
                    && claimants.iter().all(|other| other.id == claimant.id || !other.is_proven_on(file))
            };
            let born = (0..files.len()).filter(|&index| is_born_with(files[index]));
            if let Some(index) = born.take(together.count()).last() {
                let file = files.remove(index);
                self.give(claimant, file, file.began - started > QUICK_START_UP);
            }
        }
    }

    fn by_proof(&mut self, claimants: &[Claimant], files: &[File]) {
        for claimant in claimants {
            let Some((path, at)) = &claimant.proven else { continue };
            let written = files.iter().find(|file| claimant.is_proven_on(file)).map(|file| file.modified);
            let link = Link { file: Some(path.clone()), ..Link::default() };
            let last_used = written.unwrap_or_default().max(*at);
            if claimant.is_in_command || self.0.get(&claimant.id).is_none_or(|(_, first)| *first <= last_used) {
                self.0.insert(claimant.id, (link, last_used));
            }
        }
    }

    /// What is left came from `/new`, `/resume` or `--continue`.
    fn by_elimination(
        &mut self,
        claimants: &[Claimant],
        mut files: Vec<&File>,
        awaits_model: &dyn Fn(ProcessId, &Path) -> bool,
    ) {
        files.sort_by_key(|file| file.modified);
        for file in files {
            // A process that has written its own file since cannot be on this one now.
            let is_possible = |claimant: &&Claimant| {
                claimant.started <= file.modified
                    && !claimant.is_in_command
                    && self.0.get(&claimant.id).is_none_or(|(_, own)| *own < file.modified)
            };
            let possible: Vec<&Claimant> = claimants.iter().filter(is_possible).collect();
            let only = |fits: &dyn Fn(&Claimant) -> bool| {
                let mut fitting = possible.iter().filter(|claimant| fits(claimant));
                fitting.next().filter(|_| fitting.next().is_none()).copied()
            };
            let has_file = |claimant: &Claimant| self.0.get(&claimant.id).is_some_and(|(link, _)| link.file.is_some());
            let owner = only(&|_| true)
                .or_else(|| only(&|claimant| file.began < claimant.started && !has_file(claimant)))
                .or_else(|| only(&|claimant| awaits_model(claimant.id, &file.path)));
            match owner {
                Some(owner) => self.give(owner, file, true),
                None => possible.iter().for_each(|claimant| {
                    self.0.entry(claimant.id).or_default().0.contested.push(file.path.clone());
                }),
            }
        }
    }

    fn give(&mut self, claimant: &Claimant, file: &File, is_inferred: bool) {
        let is_from_start = file.began < claimant.started + START_UP;
        let link = Link { file: Some(file.path.clone()), is_inferred, is_from_start, contested: Vec::new() };
        self.0.insert(claimant.id, (link, file.modified));
    }
}
