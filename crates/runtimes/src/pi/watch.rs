//! Running `pi` processes: exact with our extension, and otherwise read from session files and child processes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use turnminder_os::Process;
use turnminder_rules::digest::{Call, End, Work};
use turnminder_rules::peer::{Reach, SeenCommand, Sighting, State};
use turnminder_rules::question::AskKind;
use turnminder_rules::{ProcessId, Time};

use super::link::{Claimant, File, Link, link};
use super::session::{self, Header};
use super::{ABOUT, dialog, extension};
use crate::conversation::Conversation;
use crate::files;
use crate::json::ValueExt;
use crate::look::{FollowUp, Look, Watch, command_text, seen_command};
use crate::transcript::{Depth, Transcript};

/// A call that no extension holds up has started its command, or ended, by then.
const CALL_DELAY: Duration = Duration::from_millis(700);
/// The entry that announces a retry follows the error by a few milliseconds.
const RETRY_DELAY: Duration = Duration::from_millis(80);

#[derive(Default)]
pub struct Terminals {
    homes: BTreeSet<PathBuf>,
    terminals: BTreeMap<ProcessId, Terminal>,
    /// The session files that were written while a process of their folder ran.
    written: BTreeMap<PathBuf, (Header, Time)>,
    abandoned: BTreeMap<PathBuf, Time>,
    /// pi touches its home before it takes its name.
    follow_up: FollowUp,
}

struct Terminal {
    process: Process,
    parent: Option<ProcessId>,
    cwd: PathBuf,
    home: PathBuf,
    folder: PathBuf,
    /// What our extension says.
    report: Option<Value>,
    proven: Option<(PathBuf, Time)>,
    link: Link,
    conversation: Option<Conversation>,
    commands: Vec<SeenCommand>,
    ran_at: Time,
    is_dirty: bool,
    follow_up: FollowUp,
    sighting: Option<Arc<Sighting>>,
}

impl Watch for Terminals {
    fn look(&mut self, look: &mut Look, found: &mut Vec<Arc<Sighting>>) {
        let in_home = |path: &PathBuf| {
            self.homes.iter().any(|home| path.parent() == Some(home) || path.parent() == Some(&home.join("sessions")))
        };
        let stirred = look.changes.paths.iter().any(in_home)
            || (!look.changes.sweep && self.homes.iter().any(|home| look.remade(home)));
        let is_stranger = |path: &PathBuf| {
            path.parent() == Some(&look.site.exchange)
                && self.terminals.keys().all(|id| *path != extension::state_file(look.site, id.pid))
        };
        if stirred {
            self.follow_up.begin(look);
        }
        if look.changes.sweep || self.follow_up.is_due(look) || look.changes.paths.iter().any(is_stranger) {
            self.scan(look);
        }
        self.follow_up.set_alarm(look);
        for (_, gone) in self.terminals.extract_if(.., |id, _| look.exited(*id)) {
            self.abandoned.extend(gone.link.file.map(|file| (file, look.now)));
        }
        let mut folders = BTreeSet::new();
        for terminal in self.terminals.values_mut() {
            terminal.gather(look);
            if terminal.is_dirty {
                folders.insert((terminal.folder.clone(), terminal.cwd.clone()));
            }
        }
        for (folder, cwd) in folders {
            self.relink(&folder, &cwd, look);
        }
        for terminal in self.terminals.values_mut() {
            if std::mem::take(&mut terminal.is_dirty) {
                terminal.publish(&self.written, look);
            }
            terminal.follow_up.set_alarm(look);
        }
        found.extend(self.terminals.values().filter_map(|terminal| terminal.sighting.clone()));
    }
}

impl Terminals {
    fn scan(&mut self, look: &mut Look) {
        self.homes.insert(ABOUT.own_home(look.site));
        let mut old = std::mem::take(&mut self.terminals);
        let mut processes = look.processes(&ABOUT);
        processes.extend(extension::reporting(look.site, look.machine));
        for process in &processes {
            // One that another pi started is that one's subagent.
            let is_part = || look.is_ours(process) || processes.iter().any(|other| other.id.pid == process.parent);
            let Some(mut terminal) =
                old.remove(&process.id).or_else(|| (!is_part()).then(|| Terminal::new(process, look))?)
            else {
                continue;
            };
            terminal.process = process.clone();
            self.homes.insert(terminal.home.clone());
            self.terminals.entry(process.id).or_insert(terminal);
        }
        self.abandoned.extend(old.into_values().filter_map(|gone| Some((gone.link.file?, look.now))));
        let is_relevant = |path: &PathBuf| self.terminals.values().any(|terminal| path.starts_with(&terminal.folder));
        self.written.retain(|path, _| is_relevant(path));
        self.abandoned.retain(|path, _| is_relevant(path));
        for home in &self.homes {
            look.watch_folder(home);
            look.watch_folder(home.join("sessions"));
        }
        look.watch_folder(&look.site.exchange);
    }

    fn relink(&mut self, folder: &Path, cwd: &Path, look: &Look) {
        let mut here: Vec<&mut Terminal> =
            self.terminals.values_mut().filter(|terminal| terminal.folder == folder && terminal.cwd == cwd).collect();
        let earliest = here.iter().map(|terminal| terminal.process.started).min().unwrap_or_default();
        let is_new = look.remade(folder) || here.iter().any(|terminal| terminal.sighting.is_none());
        let changed = look.changes.paths.iter().filter(|path| path.parent() == Some(folder)).cloned();
        for path in if is_new { files::transcripts_since(folder, 0, earliest) } else { changed.collect() } {
            let header = self.written.remove(&path).map(|(header, _)| header).or_else(|| session::header(&path));
            self.written.extend(header.zip(files::modified(&path)).map(|known| (path, known)));
        }
        let file = |(path, (header, modified)): (&PathBuf, &(Header, Time))| {
            let abandoned = self.abandoned.get(path).copied();
            (path.parent() == Some(folder) && header.cwd == cwd).then(|| File {
                path: path.clone(),
                began: header.began,
                modified: *modified,
                abandoned,
            })
        };
        let files: Vec<File> = self.written.iter().filter_map(file).collect();
        let claimant = |terminal: &&mut Terminal| Claimant {
            id: terminal.process.id,
            started: terminal.process.started,
            proven: terminal.proven.clone(),
        };
        let mut links = link(&here.iter().map(claimant).collect::<Vec<_>>(), &files);
        for terminal in &mut here {
            let mut link = links.remove(&terminal.process.id).unwrap_or_default();
            if let Some(report) = &terminal.report {
                link = Link { file: report.some_text("file").map(PathBuf::from), ..Link::default() };
            }
            if link.file != terminal.link.file {
                terminal.conversation =
                    link.file.clone().map(|file| Conversation::new(file, cwd, ABOUT.format, look.depth));
            }
            terminal.is_dirty |= link != terminal.link;
            terminal.link = link;
        }
    }
}

impl Terminal {
    fn new(process: &Process, look: &Look) -> Option<Terminal> {
        let (cwd, environment) = (look.machine.folder(process.id.pid)?, look.machine.environment(process.id.pid));
        let home = cwd.join(ABOUT.home(&environment, look.site));
        let configured = || files::read_json(&home.join("settings.json"))?.some_text("sessionDir");
        let named = environment.get("PI_CODING_AGENT_SESSION_DIR").cloned().or_else(configured);
        let expand = |named: String| {
            named.strip_prefix("~/").map_or_else(|| cwd.join(&named), |below| look.site.user_home.join(below))
        };
        Some(Terminal {
            process: process.clone(),
            parent: look.machine.process(process.parent).map(|parent| parent.id),
            folder: named.map_or_else(|| home.join("sessions").join(session::folder_name(&cwd)), expand),
            cwd,
            home,
            report: None,
            proven: None,
            link: Link::default(),
            conversation: None,
            commands: Vec::new(),
            ran_at: Time(0),
            is_dirty: true,
            follow_up: FollowUp::default(),
            sighting: None,
        })
    }

    /// Reads the extension's report and the child processes, where they may have changed.
    fn gather(&mut self, look: &mut Look) {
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

    /// A command is a direct child in a session of its own, with nothing on its input. MCP servers have a pipe there.
    fn find_commands(&mut self, look: &Look) {
        let mut commands = Vec::new();
        for child in
            look.machine.children(self.process.id.pid).iter().filter(|child| !child.has_terminal || cfg!(windows))
        {
            if let Some(known) = self.commands.iter().find(|known| known.process == child.id) {
                commands.push(known.clone());
                continue;
            }
            let environment = look.machine.environment(child.id.pid);
            let has_no_input = || {
                look.machine.open_files(child.id.pid, Path::new("")).iter().any(|file| file == Path::new("/dev/null"))
            };
            if child.name != self.process.name
                && (environment.contains_key("PI_SESSION_ID") || (self.process.has_terminal && has_no_input()))
            {
                self.proven =
                    environment.get("PI_SESSION_FILE").map(|file| (file.into(), child.started)).or(self.proven.take());
                self.ran_at = self.ran_at.max(child.started);
                commands.push(seen_command(child, String::new()));
            }
        }
        self.commands = commands;
    }

    fn publish(&mut self, written: &BTreeMap<PathBuf, (Header, Time)>, look: &mut Look) {
        look.watch_folder(&self.folder);
        if let Some(conversation) = &mut self.conversation {
            look.watch_file(&conversation.main.path);
            if conversation.main.catch_up() && !conversation.main.digest.open_calls.is_empty() {
                self.follow_up.begin(look);
            }
        }
        for command in self.commands.iter_mut().filter(|command| command.text.is_empty()) {
            command.text = command_text(
                &look.machine.arguments(command.process.pid),
                self.conversation.iter().flat_map(Conversation::open_calls),
            );
        }
        let Some((state, since, why)) = self.state(look) else { return };
        let seen = self.conversation.as_ref().map(Conversation::sighting).unwrap_or_default();
        let header_id = |file: &PathBuf| {
            written.get(file).map(|(header, _)| header.id.clone()).or_else(|| Some(session::header(file)?.id))
        };
        let new = Sighting {
            id: format!("pi:{}-{}", self.process.id.pid, self.process.id.start),
            runtime: ABOUT.name,
            session: self
                .report
                .as_ref()
                .and_then(|report| report.some_text("session"))
                .or_else(|| header_id(self.link.file.as_ref()?)),
            process: Some(self.process.id),
            terminal_parent: self.parent,
            engine: Some(self.process.id),
            home: self.home.clone(),
            cwd: self.cwd.clone(),
            started: Some(self.process.started),
            given_name: seen.title.clone(),
            commands: self.commands.clone(),
            state,
            since: since.max(self.process.started),
            why: why.into(),
            ..seen
        };
        look.publish(&mut self.sighting, new);
    }

    /// `None` while the evidence is too fresh to tell.
    fn state(&mut self, look: &mut Look) -> Option<(State, Time, &'static str)> {
        let digest = self.conversation.as_ref().map(|conversation| &conversation.main.digest);
        let last_sign = digest.and_then(|digest| digest.last_sign).unwrap_or_default();
        let turn = digest
            .and_then(|digest| digest.turn.clone())
            .filter(|_| last_sign >= self.process.started)
            .unwrap_or_default();
        let in_turn = digest.is_some_and(|digest| digest.in_turn())
            && turn.started.is_some_and(|started| started >= self.process.started);
        if self.process.suspended {
            return Some((State::Idle, last_sign, "its process is suspended, as by Ctrl-Z"));
        }
        if let Some(report) = &self.report {
            let (since, why) =
                (Time(report["since"].as_i64().unwrap_or_default()), "turnminder's extension in it says so");
            let state = match report.text("state") {
                "waiting" => State::waiting(dialog::ask(&report["dialog"]), since.0.to_string(), Reach::TerminalOnly),
                "idle" if self.commands.is_empty() => State::Idle,
                _ => State::Working,
            };
            return Some((state, since, why));
        }
        if let Some(command) = self.commands.first() {
            return Some((
                State::Working,
                turn.started.filter(|_| in_turn).unwrap_or(command.since),
                "it has a command running",
            ));
        }
        let is_connected = |look: &Look| look.machine.is_connected(self.process.id.pid);
        let is_open = |file: &PathBuf| {
            let mut transcript = Transcript::new(file.clone(), ABOUT.format, Depth::Glance);
            transcript.catch_up() && transcript.digest.in_turn()
        };
        if !in_turn && self.link.contested.iter().any(is_open) {
            return Some((
                State::Unknown,
                last_sign,
                "a session in its folder is in mid-turn, and more than one pi there could have it",
            ));
        }
        if self.conversation.as_ref().is_some_and(|conversation| conversation.main.is_unreadable()) {
            return Some((State::Unknown, last_sign, "its session file cannot be read"));
        }
        if !in_turn {
            return match turn.ended {
                Some((at, End::Failed(_))) if look.is_settling(at, RETRY_DELAY, &mut self.follow_up) => None,
                Some((at, _)) => Some((State::Idle, at, "its session's last message ends the turn")),
                None if self.link.file.is_none() && is_connected(look) => {
                    Some((State::Unknown, look.now, "it has a connection open, but no session file"))
                }
                None => Some((State::Idle, last_sign, "it has written no turn since it started")),
            };
        }
        let working = (State::Working, turn.started.unwrap_or_default(), "its session has a turn that has not ended");
        let waits =
            |(at, call): &&(Time, Call)| call.work != Work::Shell || self.ran_at + Duration::from_millis(40) < *at;
        let Some((at, call)) = digest.and_then(|digest| digest.open_calls.iter().find(waits)) else {
            let is_proven = !self.link.is_inferred
                || look.is_settling(last_sign, CALL_DELAY, &mut self.follow_up)
                || is_connected(look);
            return Some(if is_proven {
                working
            } else {
                (State::Unknown, last_sign, "the open turn in its folder may be that of a pi which has exited")
            });
        };
        let ask = call.ask.clone()?;
        Some(match call.work {
            _ if ask.kind == AskKind::Question => {
                (State::waiting(ask, &call.id, Reach::Hook), *at, "its session ends with a call to a question tool")
            }
            _ if look.is_settling(*at, CALL_DELAY, &mut self.follow_up) => working,
            Work::Shell | Work::Edit | Work::Read => {
                (State::waiting(ask, &call.id, Reach::Hook), *at, "its session ends with a call that has not started")
            }
            _ if is_connected(look) || !look.machine.children(self.process.id.pid).is_empty() => working,
            _ => (
                State::Unknown,
                *at,
                "an extension's tool is open, which may be at work or asking; `turnminder connect` would tell",
            ),
        })
    }
}
