//! Which session file is which process's. pi itself leaves no link between the two.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use turnminder_rules::{ProcessId, Time};

/// A process begins its first session this soon after it starts.
const START_UP: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(20);

pub struct Claimant {
    pub id: ProcessId,
    pub started: Time,
    /// A file that it is known to have, by our extension or by a command's environment, and when that was known.
    pub proven: Option<(PathBuf, Time)>,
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
    /// It is the only process that could have the file, but one that has exited since could have written it.
    pub is_inferred: bool,
    /// Files that were written lately by this process or by another in the folder.
    pub contested: Vec<PathBuf>,
}

/// Links the processes of one folder to the files that were written while they ran.
pub fn link(claimants: &[Claimant], files: &[File]) -> BTreeMap<ProcessId, Link> {
    let mut links: BTreeMap<ProcessId, Link> =
        claimants.iter().map(|claimant| (claimant.id, Link::default())).collect();
    let mut files: Vec<&File> =
        files.iter().filter(|file| file.abandoned.is_none_or(|at| file.modified > at)).collect();
    files.sort_by_key(|file| file.began);
    let mut newest: BTreeMap<ProcessId, Time> = BTreeMap::new();
    let mut give = |id: ProcessId, path: &PathBuf, at: Time, is_inferred: bool| {
        if newest.get(&id).is_none_or(|&known| known < at) {
            newest.insert(id, at);
            links.insert(id, Link { file: Some(path.clone()), is_inferred, contested: Vec::new() });
        }
    };
    for (claimant, (path, at)) in claimants.iter().filter_map(|claimant| Some((claimant, claimant.proven.as_ref()?))) {
        let written = files.extract_if(.., |file| file.path == *path).next().map(|file| file.modified);
        give(claimant.id, path, written.unwrap_or_default().max(*at), false);
    }
    // Processes that start together begin their sessions in the same order. One that has begun none has no file.
    let mut by_start: Vec<&Claimant> = claimants.iter().filter(|claimant| claimant.proven.is_none()).collect();
    by_start.sort_by_key(|claimant| std::cmp::Reverse(claimant.started));
    for claimant in by_start {
        let born_with =
            |file: &&File| file.began + TICK >= claimant.started && file.began - claimant.started < START_UP;
        let together = claimants
            .iter()
            .filter(|other| {
                other.started <= claimant.started && claimant.started - other.started < Duration::from_millis(300)
            })
            .count();
        let candidates: Vec<usize> =
            (0..files.len()).filter(|&index| born_with(&files[index])).take(together).collect();
        if let Some(file) = candidates.last().map(|&index| files.remove(index)) {
            give(claimant.id, &file.path, file.modified, false);
        }
    }
    // What is left came from `/new`, `/resume` or `--continue`.
    files.sort_by_key(|file| file.modified);
    let mut contested = Vec::new();
    for file in files {
        let possible: Vec<&Claimant> = claimants.iter().filter(|claimant| claimant.started <= file.modified).collect();
        match possible[..] {
            [only] => give(only.id, &file.path, file.modified, true),
            _ => contested.push((file, possible)),
        }
    }
    for (file, possible) in contested {
        // A process that has written its own file since cannot be on this one now.
        let possible: Vec<_> = possible
            .into_iter()
            .filter(|claimant| newest.get(&claimant.id).is_none_or(|&own| own < file.modified))
            .collect();
        let fileless: Vec<_> = possible.iter().filter(|claimant| !newest.contains_key(&claimant.id)).collect();
        match fileless[..] {
            // An old session that is being written is most likely that of the process which was started to continue it.
            [only] if file.began < only.started => {
                links.insert(only.id, Link { file: Some(file.path.clone()), is_inferred: true, contested: Vec::new() });
            }
            _ => possible
                .iter()
                .for_each(|claimant| links.entry(claimant.id).or_default().contested.push(file.path.clone())),
        }
    }
    links
}
