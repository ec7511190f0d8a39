//! One `pi` process, and the evidence about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use turnminder_os::{Environment, Process};
use turnminder_rules::Time;
use turnminder_rules::digest::Digest;
use turnminder_rules::peer::{SeenCommand, Sighting, State};

use super::verdict;
use crate::conversation::Conversation;
use crate::files;
use crate::json::ValueExt;
use crate::look::{FollowUp, Look, command_text, seen_command};
use crate::pi::link::{Claimant, Link};
use crate::pi::{ABOUT, extension, session};

/// Files and the process table are not read at one instant, so they may disagree for a while.
const DOUBT: Duration = Duration::from_secs(1);

pub struct Terminal {
    pub process: Process,
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// Where its session files go.
    pub folder: PathBuf,
    /// What our extension says.
    pub report: Option<Value>,
    proven: Option<(PathBuf, Time)>,
    pub link: Link,
    /// Files in its folder that may be its own, but do not say whose they are.
    pub spoiled: Vec<PathBuf>,
    session: Option<String>,
    pub conversation: Option<Conversation>,
    pub commands: Vec<SeenCommand>,
    /// When its newest command started.
    pub ran_at: Time,
    pub is_dirty: bool,
    /// Since when the evidence has not borne out the state that is shown.
    doubted: Option<Time>,
    pub follow_up: FollowUp,
    pub sighting: Option<Arc<Sighting>>,
}

impl Terminal {
    pub fn new(process: &Process, look: &Look) -> Option<Terminal> {
        let (cwd, environment) = (look.machine.folder(process.id.pid)?, look.machine.environment(process.id.pid));
        let home = cwd.join(ABOUT.home(&environment, look.site));
        let configured = || setting(&home, &cwd, "/sessionDir")?.as_str().map(String::from);
        let named = environment.get("PI_CODING_AGENT_SESSION_DIR").cloned().or_else(configured);
        let expand = |named: String| {
            named.strip_prefix("~/").map_or_else(|| cwd.join(&named), |below| look.site.user_home.join(below))
        };
        let folder = named.map_or_else(|| home.join("sessions").join(session::folder_name(&cwd)), expand);
        Some(Terminal {
            process: process.clone(),
            folder: folder.components().collect(),
            cwd,
            home,
            report: None,
            proven: None,
            link: Link::default(),
            spoiled: Vec::new(),
            session: None,
            conversation: None,
            commands: Vec::new(),
            ran_at: Time(0),
            is_dirty: true,
            doubted: None,
            follow_up: FollowUp::default(),
            sighting: None,
        })
    }

    /// Both paths are in their plain form, so their bytes can be compared, which is quick.
    pub fn is_in(&self, folder: &Path, cwd: &Path) -> bool {
        (self.folder.as_os_str(), self.cwd.as_os_str()) == (folder.as_os_str(), cwd.as_os_str())
    }

    pub fn digest(&self) -> Option<&Digest> {
        self.conversation.as_ref().map(|conversation| &conversation.main.digest)
    }

    pub fn claimant(&self) -> Claimant {
        let is_in_command = self.proven.is_some() && !self.commands.is_empty();
        Claimant { id: self.process.id, started: self.process.started, proven: self.proven.clone(), is_in_command }
    }

    pub fn take_link(&mut self, mut link: Link, look: &Look) {
        if let Some(report) = &self.report {
            link = Link { file: report.some_text("file").map(PathBuf::from), ..Link::default() };
        }
        // A file that is written before our eyes is not that of a process which has exited.
        let is_written = |file: &PathBuf| look.changes.paths.contains(file);
        if link.is_inferred && self.sighting.is_some() {
            self.proven = link.file.clone().filter(is_written).map(|file| (file, look.now)).or(self.proven.take());
        }
        if link.file != self.link.file {
            let open = |file| Conversation::new(file, &self.cwd, ABOUT.format, look.depth);
            (self.conversation, self.session) = (link.file.clone().map(open), None);
        }
        self.is_dirty |= link != self.link;
        self.link = link;
    }

    /// Reads the extension's report and the child processes, where they may have changed.
    pub fn gather(&mut self, look: &Look) {
        let state_file = extension::state_file(look.site, self.process.id.pid);
        let due = self.follow_up.is_due(look) || self.commands.iter().any(|command| look.exited(command.process));
        if self.is_dirty || look.touched(&state_file) {
            self.report = extension::report(&state_file, &self.process);
            self.is_dirty = true;
        }
        if self.is_dirty || due {
            self.find_commands(look);
        }
        let elsewhere = self.link.file.as_ref().is_some_and(|file| look.touched(file));
        self.is_dirty |= due || elsewhere || look.touched(&self.folder);
    }

    /// A command is a direct child in a session of its own.
    fn find_commands(&mut self, look: &Look) {
        let known = std::mem::take(&mut self.commands);
        for child in look.machine.children(self.process.id.pid) {
            if let Some(command) = known.iter().find(|command| command.process == child.id) {
                self.commands.push(command.clone());
            } else if !child.has_terminal || cfg!(windows) {
                let environment = look.machine.environment(child.id.pid);
                if environment.contains_key("PI_SESSION_ID") || self.is_typed(&child, &environment, look) {
                    let file = environment.get("PI_SESSION_FILE");
                    self.proven = file.map(|file| (file.into(), child.started)).or(self.proven.take());
                    self.ran_at = self.ran_at.max(child.started);
                    self.commands.push(seen_command(&child, String::new()));
                }
            }
        }
    }

    /// Unlike an MCP server, a `!` line gets pi's own `bin` on its PATH, and nothing on its input.
    fn is_typed(&self, child: &Process, environment: &Environment, look: &Look) -> bool {
        let is_own_bin =
            |folder: PathBuf| dunce::canonicalize(folder.with_file_name("")).is_ok_and(|at| at == self.home);
        self.process.has_terminal
            && environment.get("PATH").is_some_and(|path| std::env::split_paths(path).any(is_own_bin))
            && look.machine.open_files(child.id.pid, Path::new("")).iter().any(|file| file == Path::new("/dev/null"))
    }

    pub fn publish(&mut self, look: &mut Look) {
        self.catch_up(look);
        let mut follow_up = std::mem::take(&mut self.follow_up);
        let verdict = verdict::of(self, look, &mut follow_up);
        self.follow_up = follow_up;
        let Some((verdict, is_own_file)) = verdict else { return };
        if self.is_fresh_doubt(&verdict.state, look) {
            return;
        }
        let mut seen =
            self.conversation.as_ref().filter(|_| is_own_file).map(Conversation::sighting).unwrap_or_default();
        seen.unreadable.extend(self.spoiled.iter().map(|file| format!("{}: no session header", file.display())));
        let reported = self.report.as_ref().and_then(|report| report.some_text("session"));
        let new = Sighting {
            id: format!("pi:{}-{}", self.process.id.pid, self.process.id.start),
            runtime: ABOUT.name,
            session: reported.or(self.session.clone().filter(|_| is_own_file)),
            process: Some(self.process.id),
            engine: Some(self.process.id),
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            started: Some(self.process.started),
            given_name: seen.title.clone(),
            commands: self.commands.clone(),
            state: verdict.state,
            since: verdict.since.max(self.process.started),
            why: verdict.why.into(),
            ..seen
        };
        look.publish(&mut self.sighting, new);
    }

    fn is_fresh_doubt(&mut self, state: &State, look: &mut Look) -> bool {
        let is_doubt = *state == State::Unknown && self.sighting.as_ref().is_some_and(|shown| shown.state != *state);
        self.doubted = is_doubt.then(|| self.doubted.unwrap_or(look.now));
        self.doubted.is_some_and(|at| look.is_settling(at, DOUBT, &mut self.follow_up))
    }

    fn catch_up(&mut self, look: &mut Look) {
        look.watch_folder(&self.folder);
        if let Some(Conversation { main, .. }) = &mut self.conversation {
            look.watch_file(&main.path);
            if main.catch_up() && !main.digest.open_calls.is_empty() {
                self.follow_up.begin(look);
            }
            self.session = self.session.take().or_else(|| Some(session::header(&main.path)?.id));
        }
        for command in self.commands.iter_mut().filter(|command| command.text.is_empty()) {
            let calls = self.conversation.iter().flat_map(Conversation::open_calls);
            command.text = command_text(&look.machine.arguments(command.process.pid), calls);
        }
    }
}

/// A project's own settings come before the person's.
pub fn setting(home: &Path, cwd: &Path, pointer: &str) -> Option<Value> {
    let read = |file: PathBuf| files::read_json(&file)?.pointer(pointer).cloned();
    read(cwd.join(".pi/settings.json")).or_else(|| read(home.join("settings.json")))
}
