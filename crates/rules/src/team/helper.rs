//! What is stored about one helper. These types are the store's format, so a field is only ever added.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Party;
use crate::fleet::{Access, Changes, Command, Ending};
use crate::telling::Told;
use crate::{ProcessId, Time, text};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Helper {
    pub number: u32,
    /// Random, so that it marks this helper's processes and messages and no other store's.
    pub token: String,
    pub name: String,
    pub job: String,
    pub brief: Option<String>,
    pub kind: Option<String>,
    pub access: Access,
    pub created: Time,
    pub project: PathBuf,
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    pub engine: Engine,
    /// What a retry goes back to if the new runtime cannot start.
    pub former_engine: Option<Box<Engine>>,
    pub bash_timeout: Option<Duration>,
    pub budget: Option<Budget>,
    /// By this helper and every helper that has been below it.
    pub spent_tokens: u64,
    pub spent_time: Duration,

    pub dispatched_by: Party,
    pub dispatcher_process: Option<ProcessId>,
    /// The peer that dispatched it has exited.
    pub orphaned: bool,

    pub phase: Phase,
    pub since: Time,
    pub keeper: Option<ProcessId>,
    /// Keepers that died in a row before their agent had started.
    pub false_starts: u32,
    /// Why the last start failed.
    pub start_failure: Option<String>,
    pub live: Live,
    pub outcome: Option<Outcome>,
    pub report: Option<String>,
    pub not_looked_at: Vec<String>,
    /// Every file that it has read or edited, relative to its folder.
    pub touched: Vec<PathBuf>,
    pub snapshot: Option<Snapshot>,
    /// The last command that the watchdog ended in this turn: when, its text, and the reason.
    pub overrun: Option<(Time, String, String)>,
    /// Commands that the person wants ended.
    pub commands_to_end: Vec<String>,
    /// Commands that its lead has allowed longer. The person's are in the settings.
    pub allowed_longer: Vec<String>,
    pub grants: Vec<String>,
    /// Allowed while the agent was gone, and so good for one request.
    pub single_grants: Vec<String>,
    pub todos: Vec<u32>,

    pub last_prompter: Option<Party>,
    /// Who has prompted it since its last reply.
    pub prompters: Vec<Party>,
    pub owes_reply: bool,
    pub unattended_turns: u32,
    /// The person wants no reminders while it stays idle.
    pub kept: bool,
    /// What an agent that leads it has been told, by notice key.
    pub reminded: BTreeMap<String, Told>,
    pub saved: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Dispatched or retried, and its agent has not started yet.
    #[default]
    Starting,
    Working,
    Idle,
    Asleep,
    Stopped,
    Finished,
    /// It never started, and is about to be deleted.
    Failed,
}

/// The conversation, and how to open it again.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Engine {
    pub runtime: String,
    pub model: Option<String>,
    pub unlisted_model: bool,
    pub launch: Launch,
    pub session: Option<String>,
    pub transcript: Option<PathBuf>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub program: PathBuf,
    pub path: String,
    pub home: PathBuf,
    /// Whether a variable named the home. Some runtimes lay their files out differently then.
    pub home_is_named: bool,
    /// The names, never the values, of the sign-in variables that were set.
    pub sign_in: Vec<String>,
}

/// What the keeper sees of a running agent.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    pub pid: Option<u32>,
    pub model: Option<String>,
    pub doing: Option<String>,
    pub last_words: Option<String>,
    pub commands: Vec<Command>,
    pub edited: Vec<PathBuf>,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub quiet_since: Option<Time>,
    /// The provider has been failing for a while, and the runtime keeps trying.
    pub unreachable: Option<(Time, String)>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    pub at: Time,
    pub cause: Option<String>,
    /// Who stopped it.
    pub by: Option<Party>,
    /// The person is to be told.
    pub for_person: bool,
    /// Its reply or obituary has been posted.
    pub announced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: String,
    pub changes: Changes,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
}

/// A checkout with its git folder named outright, since a helper can rewrite the `.git` file in its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub git_dir: PathBuf,
    pub work_tree: PathBuf,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    /// The checkout that it was cut from, and where its work is taken to.
    pub origin: Repository,
    /// Absent if that checkout was on no branch.
    pub origin_branch: Option<String>,
    /// The commit that it starts from. With `--with-changes`, one that holds the uncommitted changes.
    pub base: String,
    /// The ignored files to copy in, as git pathspecs.
    pub copy: Vec<String>,
    pub setup: Option<String>,
    pub branch: String,
    /// Absent until it has been made and set up.
    pub own: Option<Repository>,
    /// For each take, the helper's commit and the branch's commit that it became part of.
    pub takes: Vec<(String, String)>,
    /// The files of a conflict that was sent back, until the next take.
    pub conflicted: Vec<String>,
}

impl Helper {
    pub fn dispatcher(&self) -> Party {
        if self.orphaned { Party::Person } else { self.dispatched_by.clone() }
    }

    pub fn label(&self) -> String {
        format!("#{} {}", self.number, text::line(&self.name, 60))
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.phase, Phase::Finished | Phase::Failed)
    }

    pub fn is_at_work(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Working)
    }

    pub fn is_resting(&self) -> bool {
        matches!(self.phase, Phase::Idle | Phase::Asleep)
    }

    pub fn ending(&self) -> Option<Ending> {
        self.outcome.as_ref().map(|outcome| outcome.ending)
    }

    /// Whether it works in `folder`, or takes its work there.
    pub fn uses(&self, folder: &Path) -> bool {
        self.cwd.starts_with(folder)
            || self.worktree.as_ref().is_some_and(|worktree| worktree.origin.work_tree == folder)
    }

    /// Which budget is used up, in words.
    pub fn exhausted(&self) -> Option<String> {
        let budget = self.budget?;
        let tokens = budget.tokens.filter(|&limit| self.spent_tokens >= limit).map(|limit| format!("{limit} tokens"));
        let time = budget.time.filter(|&limit| self.spent_time >= limit).map(crate::time::show_duration);
        tokens.or(time).map(|limit| format!("{} has used its budget of {limit}", self.label()))
    }

    /// The job and the brief, as typed.
    pub fn first_message(&self) -> String {
        self.brief.as_ref().map_or_else(|| self.job.clone(), |brief| format!("{}\n\n{brief}", self.job))
    }

    pub(super) fn enter(&mut self, phase: Phase, now: Time) {
        // Falling asleep is no news: it has been idle since the same moment.
        if self.phase != phase && (self.phase, phase) != (Phase::Idle, Phase::Asleep) {
            self.since = now;
        }
        self.phase = phase;
        if phase != Phase::Working {
            (self.live.doing, self.live.quiet_since, self.live.unreachable) = (None, None, None);
        }
    }
}
