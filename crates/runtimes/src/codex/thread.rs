//! One loaded thread.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use turnminder_os::Process;
use turnminder_rules::Time;
use turnminder_rules::digest::Digest;
use turnminder_rules::peer::{SeenCommand, Sighting};
use turnminder_rules::question::Ask;

use super::{ABOUT, rollout};
use crate::conversation::Conversation;
use crate::files;
use crate::json::ValueExt;
use crate::look::{FollowUp, Look};

pub struct Thread {
    pub id: String,
    pub home: PathBuf,
    /// The process that holds its writer lock.
    pub holder: Process,
    /// A resume may unload a thread and load it again between two looks, which only its lock's time shows.
    pub locked_at: Option<Time>,
    pub loaded_at: Time,
    /// The session that it is part of, once that is known. For all but a subagent, its own id.
    pub root: Option<String>,
    /// It is new, and a thread of the same holder is at work and may just have started it.
    pub may_be_subagent: bool,
    pub conversation: Option<Conversation>,
    /// The daemon's description, for a thread that the daemon holds.
    pub described: Option<Value>,
    pub is_description_stale: bool,
    /// The loopback port of the screen that opened it.
    pub screen_port: Option<u16>,
    /// Who listened on that port, which is looked up once since that is slow.
    pub listener: OnceCell<Option<u32>>,
    pub screen: Option<Process>,
    /// Whether a screen has shown it and moved on.
    pub was_left: bool,
    /// Since when a screen has seemed to be back on it.
    pub regained_at: Option<Time>,
    pub is_subscribed: bool,
    /// The open requests, by key.
    pub requests: Vec<(String, Value, Ask)>,
    pub commands: Vec<SeenCommand>,
    /// When a command was last seen running.
    pub ran_at: Time,
    pub is_dirty: bool,
    pub follow_up: FollowUp,
    pub sighting: Option<Arc<Sighting>>,
}

pub fn lock_folder(home: &Path) -> PathBuf {
    home.join("thread-writer-locks")
}

impl Thread {
    pub fn new(lock: &Path, home: &Path, holder: &Process) -> Thread {
        let locked_at = files::modified(lock);
        Thread {
            id: files::stem(lock).to_owned(),
            home: home.to_owned(),
            holder: holder.clone(),
            locked_at,
            loaded_at: locked_at.unwrap_or_default().max(holder.started),
            root: None,
            may_be_subagent: false,
            conversation: None,
            described: None,
            is_description_stale: true,
            screen_port: None,
            listener: OnceCell::new(),
            screen: None,
            was_left: false,
            regained_at: None,
            is_subscribed: false,
            requests: Vec::new(),
            commands: Vec::new(),
            ran_at: Time(0),
            is_dirty: true,
            follow_up: FollowUp::default(),
            sighting: None,
        }
    }

    /// A rewind starts a second file, and the holder has the current one open.
    pub fn follow(&mut self, rollout: &Path, look: &Look) {
        if self.conversation.as_ref().is_some_and(|conversation| conversation.main.path == rollout) {
            return;
        }
        let meta = rollout::meta(rollout);
        let cwd = meta.as_ref().map(|meta| meta.cwd.clone()).unwrap_or_default();
        self.root = meta.map(|meta| meta.root).or(self.root.take());
        self.conversation = Some(Conversation::new(rollout.to_owned(), &cwd, ABOUT.format, look.depth));
        self.is_dirty = true;
    }

    pub fn read_rollout(&mut self, look: &mut Look) {
        let Some(Conversation { main, .. }) = &mut self.conversation else { return };
        if !self.is_dirty && !look.touched(&main.path) {
            return;
        }
        look.watch_file(&main.path);
        // A call may start a command, and so may a turn, which is all that a `!` line is.
        let starts = |digest: &Digest| {
            (digest.turn.as_ref().map(|turn| turn.started), digest.open_calls.last().map(|(at, _)| *at))
        };
        let before = starts(&main.digest);
        if main.catch_up() {
            self.is_dirty = true;
            let (turn, call) = starts(&main.digest);
            if main.digest.in_turn() && (turn != before.0 || call > before.1) {
                self.follow_up.begin(look);
            }
            self.root = self.root.take().or_else(|| rollout::meta(&main.path).map(|meta| meta.root));
        }
    }

    pub fn digest(&self) -> Option<&Digest> {
        self.conversation.as_ref().map(|conversation| &conversation.main.digest)
    }

    pub fn rollout(&self) -> Option<&PathBuf> {
        self.conversation.as_ref().map(|conversation| &conversation.main.path)
    }

    /// A text of the daemon's description.
    pub fn told(&self, key: &str) -> Option<String> {
        self.described.as_ref()?.some_text(key)
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        let written = || self.digest()?.folder.clone();
        self.told("cwd").map(PathBuf::from).or_else(written).filter(|cwd| !cwd.as_os_str().is_empty())
    }

    pub fn show_on(&mut self, screen: Option<&Process>) {
        if screen != self.screen.as_ref() {
            (self.screen, self.was_left, self.is_dirty) = (screen.cloned(), screen.is_none(), true);
        }
        self.regained_at = None;
    }

    /// A thread that the daemon holds for an editor has no port, and is loaded for as long as that editor wants it.
    pub fn is_for_editor(&self) -> bool {
        self.screen_port.is_none() && self.described.as_ref().is_some_and(|thread| thread["originator"] != "codex-tui")
    }

    /// A title's thread, or a side conversation.
    pub fn is_ephemeral(&self) -> bool {
        self.described.as_ref().is_some_and(|thread| thread["ephemeral"] == true)
    }

    pub fn is_subagent(&self) -> bool {
        self.root.as_ref().is_some_and(|root| *root != self.id)
    }

    /// The subagents that its last turn has started, and when.
    pub fn spawned(&self) -> impl Iterator<Item = &(Time, String)> {
        self.digest().into_iter().flat_map(|digest| &digest.spawned)
    }

    /// Whether a turn has ended since it was loaded.
    pub fn has_had_turn(&self) -> bool {
        let ended = self.digest().and_then(|digest| digest.turn.as_ref()?.ended.as_ref());
        ended.is_some_and(|(at, _)| self.is_since_loading(*at))
    }

    pub fn status(&self) -> Option<&Value> {
        self.described.as_ref().map(|thread| &thread["status"])
    }

    pub fn flags(&self) -> Vec<String> {
        self.status().map(|status| status.strings("activeFlags")).unwrap_or_default()
    }

    /// Whether the rollout has an open turn that this holder began. A killed holder's stays open for good.
    pub fn has_open_turn(&self) -> bool {
        let turn = self.digest().and_then(|digest| digest.turn.as_ref());
        turn.is_some_and(|turn| {
            turn.ended.is_none() && turn.started.is_some_and(|started| self.is_since_loading(started))
        })
    }

    pub fn is_since_loading(&self, at: Time) -> bool {
        at + Duration::from_millis(50) >= self.loaded_at
    }

    pub fn is_active(&self) -> bool {
        self.status().map_or_else(|| self.has_open_turn(), |status| status["type"] == "active")
    }

    /// Of two threads that one screen has opened, it shows the one that was last loaded or prompted.
    pub fn last_chosen(&self) -> Time {
        let prompted = self.digest().and_then(|digest| digest.turn.as_ref()?.started);
        prompted.unwrap_or_default().max(self.loaded_at)
    }
}
