//! Watches folders for changes, including those that do not exist yet.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use turnminder_runtimes::look::is_within;

pub enum Stirred {
    Paths(Vec<PathBuf>),
    /// The system dropped events, so anything may have changed.
    Overflow,
}

pub struct Folders {
    watcher: Option<RecommendedWatcher>,
    /// Each wanted folder, and the nearest folder at or above it that exists and is watched in its place.
    wanted: HashMap<PathBuf, Option<PathBuf>>,
    watched: HashSet<PathBuf>,
}

impl Folders {
    pub fn new(on_change: impl Fn(Stirred) + Send + 'static) -> Folders {
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => on_change(Stirred::Paths(event.paths)),
            _ => on_change(Stirred::Overflow),
        };
        // Without the mask, our own reading would be an event.
        let watcher = RecommendedWatcher::new(handler, Config::default().with_event_kinds(EventKindMask::CORE)).ok();
        Folders { watcher, wanted: HashMap::new(), watched: HashSet::new() }
    }

    /// Whether the system has refused a watch, as it does at its limits. The caller must then poll.
    pub fn is_deaf(&self) -> bool {
        self.watcher.is_none() || self.wanted.values().any(Option::is_none)
    }

    /// Returns true if the folder is watched from now on, so that what happened in it just before was missed.
    pub fn want(&mut self, folder: &Path) -> bool {
        if self.wanted.get(folder).is_some_and(|anchor| anchor.as_deref() == Some(folder)) {
            return false;
        }
        let anchor = folder.ancestors().find(|above| above.is_dir()).filter(|anchor| {
            let mut watch = || {
                self.watcher.as_mut().is_some_and(|watcher| watcher.watch(anchor, RecursiveMode::NonRecursive).is_ok())
            };
            self.watched.contains(*anchor) || (watch() && self.watched.insert(anchor.to_path_buf()))
        });
        let before = self.wanted.insert(folder.to_owned(), anchor.map(Path::to_owned)).flatten();
        anchor.is_some() && before.as_deref() != anchor
    }

    pub fn want_only(&mut self, folders: &[PathBuf]) {
        let kept: HashSet<&PathBuf> = folders.iter().collect();
        self.wanted.retain(|folder, _| kept.contains(folder));
        let needed: HashSet<&PathBuf> = self.wanted.values().flatten().collect();
        for unneeded in self.watched.extract_if(|anchor| !needed.contains(anchor)) {
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(&unneeded));
        }
    }

    /// Whether a changed path concerns a wanted folder. Also follows a folder that has come or gone.
    pub fn concerns(&mut self, path: &Path) -> bool {
        if path.parent().is_some_and(|parent| self.wanted.contains_key(parent))
            && path.extension().is_some()
            && !self.wanted.contains_key(path)
        {
            return true;
        }
        let below: Vec<PathBuf> = self.wanted.keys().filter(|folder| is_within(folder, path)).cloned().collect();
        for stale in self.watched.extract_if(|anchor| !below.is_empty() && is_within(anchor, path)) {
            let _ = self.watcher.as_mut().map(|watcher| watcher.unwatch(&stale));
        }
        for folder in &below {
            self.wanted.remove(folder);
            self.want(folder);
        }
        !below.is_empty() || path.parent().is_some_and(|parent| self.wanted.contains_key(parent))
    }
}
