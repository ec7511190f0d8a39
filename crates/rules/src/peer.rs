//! Turns what a runtime's reader saw of a session into a row of the fleet.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::digest::{Digest, End};
use crate::fleet::{Activity, Agent, Command, Status};
use crate::question::{Ask, Question};
use crate::time::{Alarm, show_duration};
use crate::{Clock, ProcessId, Settings, Time, text};

/// The evidence about one session.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    pub id: String,
    pub runtime: &'static str,
    pub session: Option<String>,
    /// The process on the person's terminal.
    pub process: Option<ProcessId>,
    /// What started that process, which goes too when the person closes the terminal.
    pub terminal_parent: Option<ProcessId>,
    /// The process that runs the session's commands, which for Codex is usually its daemon.
    pub engine: Option<ProcessId>,
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub transcript: Option<PathBuf>,
    pub subagent_transcripts: Vec<PathBuf>,
    pub state: State,
    pub why: String,
    pub since: Time,
    pub started: Option<Time>,
    pub sign_of_life: Time,
    /// A name that the person gave the session.
    pub given_name: Option<String>,
    pub title: Option<String>,
    pub model: Option<String>,
    pub last_words: Option<String>,
    pub doing: Option<String>,
    pub failure: Option<String>,
    /// Whether the person cut the last turn short.
    pub interrupted: bool,
    pub read_only: bool,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub commands: Vec<SeenCommand>,
    pub edited: Vec<PathBuf>,
    pub unreadable: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    Working,
    Waiting(Box<Wait>),
    Idle,
    Unknown,
    #[default]
    Ended,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub ask: Ask,
    /// The runtime's name for this one prompt.
    pub key: String,
    pub reach: Reach,
}

/// How an answer can get to a prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Through the runtime's own channel.
    Direct,
    /// Through the hook that `connect` installs.
    Hook,
    TerminalOnly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SeenCommand {
    pub process: ProcessId,
    pub text: String,
    pub since: Time,
    pub background: bool,
}

/// What the disk says of a session's folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// The folder with links resolved.
    pub folder: PathBuf,
    pub project: PathBuf,
    pub branch: Option<String>,
}

impl State {
    pub fn waiting(ask: Ask, key: impl Into<String>, reach: Reach) -> State {
        State::Waiting(Box::new(Wait { ask, key: key.into(), reach }))
    }

    pub fn in_turn(&self) -> bool {
        matches!(self, State::Working | State::Waiting(_))
    }
}

impl SeenCommand {
    pub fn id(&self) -> String {
        format!("{}-{}", self.process.pid, self.process.start)
    }
}

impl Sighting {
    /// The part of a sighting that the transcripts tell. `subagents` count as the agent's own work.
    pub fn from_digests<'a>(main: &'a Digest, subagents: impl Iterator<Item = &'a Digest> + Clone) -> Sighting {
        let all = || std::iter::once(main).chain(subagents.clone());
        let ended = main.turn.as_ref().and_then(|turn| turn.ended.as_ref());
        Sighting {
            sign_of_life: all().filter_map(|digest| digest.last_sign).max().unwrap_or_default(),
            title: main.title.clone(),
            model: main.model.clone(),
            last_words: main.last_words.clone(),
            doing: all().filter_map(Digest::doing).last(),
            failure: main.failure().map(|message| text::cut(message, 400)),
            interrupted: !matches!(ended, Some((_, End::Replied | End::Failed(_)))),
            read_only: main.read_only,
            context_tokens: main.context_tokens,
            context_window: main.context_window,
            edited: all().flat_map(|digest| digest.edited.entries().cloned()).collect(),
            ..Sighting::default()
        }
    }

    /// The activity once the stale bound is applied, and its reason.
    pub fn verdict(&self, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> (Option<Activity>, String) {
        let activity = match self.state {
            State::Working if self.is_stale(settings.stale_after, clock, alarm) => {
                let bound = show_duration(settings.stale_after);
                return (
                    Some(Activity::Unknown),
                    format!("{}, but it has shown no sign of life for {bound}", self.why),
                );
            }
            State::Working => Some(Activity::Working),
            State::Waiting(_) => Some(Activity::Waiting),
            State::Idle => Some(Activity::Idle),
            State::Unknown => Some(Activity::Unknown),
            State::Ended => None,
        };
        (activity, self.why.clone())
    }

    fn is_stale(&self, bound: Duration, clock: &Clock, alarm: &mut Alarm) -> bool {
        let held = self.commands.iter().any(|command| !command.background);
        !held && !bound.is_zero() && alarm.passed(clock, self.sign_of_life.max(self.since), bound)
    }

    pub fn agent(&self, place: &Place, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> Agent {
        let (activity, _) = self.verdict(settings, clock, alarm);
        let name = settings.name_of(&place.folder).or(self.given_name.as_deref());
        let mut command = |seen: &SeenCommand| Command {
            id: seen.id(),
            text: seen.text.clone(),
            since: seen.since,
            background: seen.background,
            overdue: !seen.background
                && alarm.passed(clock, seen.since, settings.command_limit(&place.project, &seen.text, None)),
        };
        Agent {
            id: self.id.clone(),
            name: name.map_or_else(|| folder_name(&self.cwd), String::from),
            runtime: Some(self.runtime.to_owned()),
            session: self.session.clone(),
            cwd: self.cwd.display().to_string(),
            project: place.project.display().to_string(),
            pid: self.process.map(|process| process.pid),
            status: if activity.is_some() { Status::Live } else { Status::Stopped },
            activity,
            waiting_for: self.wait().map(|wait| wait.ask.kind),
            since: Some(self.since),
            started: self.started,
            last_words: self.last_words.clone(),
            doing: self.doing.clone().filter(|_| self.state == State::Working),
            trouble: self.failure.clone().filter(|_| self.state == State::Idle),
            title: self.title.clone(),
            branch: place.branch.clone(),
            model: self.model.clone(),
            context_tokens: self.context_tokens,
            context_window: self.context_window,
            commands: self.commands.iter().map(&mut command).collect(),
            ..Agent::default()
        }
    }

    pub fn wait(&self) -> Option<&Wait> {
        match &self.state {
            State::Waiting(wait) => Some(wait),
            _ => None,
        }
    }

    /// The id comes from the prompt itself, so an answer can never land on a later one.
    pub fn question(&self) -> Option<Question> {
        let wait = self.wait()?;
        Some(Question {
            id: format!("p{}", text::fingerprint(&format!("{} {}", self.id, wait.key))),
            agent: self.id.clone(),
            since: self.since,
            answerable: wait.reach == Reach::Direct,
            connect_would_help: wait.reach == Reach::Hook,
            ask: wait.ask.clone(),
        })
    }
}

/// One session can be open in two processes. The one that is in a turn speaks for it.
pub fn one_for_each_session(mut found: Vec<Arc<Sighting>>) -> Vec<Arc<Sighting>> {
    found.sort_by(|a, b| (&a.id, !a.state.in_turn()).cmp(&(&b.id, !b.state.in_turn())));
    found.dedup_by(|a, b| a.id == b.id);
    found
}

pub fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
}

/// The row for a named folder where nothing runs.
pub fn vacant(name: &str, folder: &Path) -> Agent {
    let cwd = folder.display().to_string();
    Agent { id: format!("folder:{name}"), name: name.to_owned(), project: cwd.clone(), cwd, ..Agent::default() }
}
