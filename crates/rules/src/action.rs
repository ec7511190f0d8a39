//! Everything that a front end can ask for, and what comes back.
//!
//! The doc comments on [`Action`] are also the descriptions of the MCP tools, so they speak to a model.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::fleet::{Access, Agent, Changes};
use crate::history::{Change, Timeline};
use crate::notice::Button;
use crate::question::Question;
use crate::recent::Recent;
use crate::team::Todo;
use crate::{Fleet, Time};

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
#[ts(optional_fields)]
pub enum Action {
    /// Start a helper agent on one bounded job that writes files, by default in a git worktree of its own. Give
    /// read-only work to your own subagent instead, and related work to a helper that exists, with `say`. Returns at
    /// once; use `wait` for the report, then `take` and `finish`.
    Dispatch(Box<Dispatch>),
    /// Send a message to one of your helpers, to a helper of your own dispatcher, or to your dispatcher. It reaches a
    /// working helper within its turn, and revives one that is asleep. The reply comes to you.
    Say {
        agent: Target,
        text: String,
        /// To-dos to hand over with the message.
        todos: Option<Vec<u32>>,
    },
    /// Wait until one of your helpers replies, ends or asks, and collect your mail. Returns within 25 seconds; call it
    /// again while `timed_out` is true.
    Wait {
        /// The helpers to wait for; by default all of yours.
        agents: Option<Vec<Target>>,
        #[schemars(skip)]
        timeout: Option<String>,
    },
    /// End a helper's turn, its commands and every helper below it. Its work stays.
    Stop {
        agent: Target,
    },
    /// Stop all of your helpers.
    StopAll {},
    /// Bring a helper's work, committed or not, onto the branch it was cut from. Closes the to-dos it marked done.
    Take {
        agent: Target,
        /// After a conflict: merge the branch into the helper's worktree and ask the helper to resolve it.
        send_back: Option<bool>,
    },
    /// Pack a helper away once you have taken its work. All its work is first saved under a git ref.
    Finish {
        agent: Target,
        /// Finish although it has work that was not taken.
        drop: Option<bool>,
    },
    /// Keep an idle helper for later, which ends the reminders about it.
    Keep {
        agent: Target,
    },
    /// Tell a helper that died, was refused or ran out of strikes or budget to carry on.
    Resume {
        agent: Target,
    },
    /// Allow a helper's slow command 30 minutes from now on. With a budget given, raise that instead and resume.
    Extend {
        agent: Target,
        #[schemars(skip)]
        command: Option<String>,
        max_tokens: Option<u64>,
        /// Working time, such as "45m".
        max_time: Option<String>,
    },
    /// End the shell command that holds a helper up. Its turn goes on.
    EndCommand {
        agent: Target,
        #[schemars(skip)]
        command: Option<String>,
    },
    /// Give a helper's job, folder and to-dos to another runtime or model, in a new conversation.
    Retry {
        agent: Target,
        /// claude, codex or pi.
        runtime: String,
        model: Option<String>,
        /// Use a model that the runtime does not list.
        unlisted_model: Option<bool>,
    },
    /// Delete the record and report of a finished helper.
    Forget {
        agent: Target,
    },
    /// List your own helpers, and the other helpers of your dispatcher, with their state.
    Peers {},
    /// One helper in full: state, report, recent work and token use.
    Show {
        agent: Target,
    },
    /// A helper's work that has not been taken, as a patch.
    Diff {
        agent: Target,
    },
    /// List the models that a runtime offers, for `dispatch`.
    Models {
        /// claude, codex or pi.
        runtime: String,
    },
    /// List the open questions of your helpers.
    #[serde(rename = "question_list")]
    Questions {},
    /// Answer a question of one of your helpers. Only the person can answer a permission.
    #[serde(rename = "question_answer")]
    Answer {
        /// The question's id.
        question: Target,
        /// An option's label or number, or free text; one entry for each part of the question.
        answers: Vec<String>,
    },
    /// Add a to-do to the project, to hand to a helper with `dispatch` or `say`.
    TodoAdd {
        text: String,
        /// A folder of the project; by default your own.
        project: Option<PathBuf>,
    },
    /// List the project's open to-dos and who holds each.
    TodoList {
        /// A folder of the project; by default your own.
        project: Option<PathBuf>,
        /// Closed ones too.
        all: Option<bool>,
    },
    /// Close a to-do that is no longer wanted.
    TodoClose {
        todo: u32,
    },
    /// Report that a to-do handed to you is done.
    Done {
        todo: u32,
        /// What you did, in a line.
        text: String,
    },
    Status {
        all: Option<bool>,
    },
    Conversation {
        agent: Target,
    },
    Log {
        agent: Option<Target>,
    },
    Timelines {
        #[schemars(with = "String")]
        since: Time,
    },
    Focus {
        agent: Target,
    },
    /// The person has opened this agent.
    Seen {
        agent: Target,
    },
    /// Takes the row of a dead peer off the list.
    Dismiss {
        agent: Target,
    },
    Mute {
        agent: Target,
        muted: bool,
    },
    /// With no length, notifications go on again.
    Pause {
        length: Option<String>,
    },
    Connect {
        runtime: Option<String>,
    },
    Disconnect {
        runtime: Option<String>,
    },
    Choices {},
    Settings {},
    /// `value` is as typed, without TOML's quotes. With none, the default applies again.
    Set {
        key: String,
        value: Option<String>,
    },
    /// Runs an action on one of the `hosts`.
    #[schemars(skip)]
    On {
        host: String,
        inner: Box<Action>,
    },
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
#[ts(optional_fields)]
pub struct Dispatch {
    /// A short name that no other helper has.
    pub name: String,
    /// What to do. The helper sees nothing of your conversation.
    pub job: String,
    /// claude, codex or pi.
    #[serde(alias = "provider")]
    pub runtime: String,
    /// Required. One that `models` lists.
    pub model: Option<String>,
    /// Use a model that the runtime does not list.
    pub unlisted_model: Option<bool>,
    /// Background that follows the job.
    pub brief: Option<String>,
    /// A folder of the project; by default your own.
    pub project: Option<PathBuf>,
    /// Refuse, rather than work in place, where the project is not a git repository.
    #[schemars(skip)]
    pub worktree: Option<bool>,
    /// Work in the project's folder itself, not in a worktree.
    pub here: Option<bool>,
    /// Work in this existing git checkout of the project.
    pub checkout: Option<PathBuf>,
    /// Bring the project's uncommitted changes into the worktree.
    pub with_changes: Option<bool>,
    /// Ids of to-dos to hand over.
    pub todos: Option<Vec<u32>>,
    /// What sort of helper it is, such as "coder" or "reviewer".
    pub kind: Option<String>,
    /// ask: every edit and command needs the person. edit (default): free inside its own folder.
    pub access: Option<Access>,
    /// The limit for one shell command, such as "10m".
    pub bash_timeout: Option<String>,
    pub max_tokens: Option<u64>,
    /// Working time, such as "45m".
    pub max_time: Option<String>,
}

/// A helper's number or name, or an id.
#[derive(Clone, Debug, PartialEq, Serialize, TS, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "integer"]))]
pub struct Target(pub String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "reply", content = "value", rename_all = "snake_case")]
pub enum Reply {
    Done(Done),
    Dispatched(Box<Dispatched>),
    Waited(Waited),
    Fleet(Box<Fleet>),
    Agents(Vec<Agent>),
    Detail(Box<Detail>),
    Conversation(Vec<Line>),
    Diff(Diff),
    Models(Vec<String>),
    Questions(Vec<Question>),
    Todo(Todo),
    Todos(Vec<Todo>),
    Log(Vec<Change>),
    Timelines(Vec<Timeline>),
    Choices(Choices),
    Settings(SettingsView),
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Done {
    pub message: String,
    pub outcome: Option<Delivery>,
    pub commit: Option<String>,
    pub files: Option<Vec<String>>,
    /// The git ref that `finish` saved the work under.
    pub saved: Option<String>,
    /// The command that resumes a session which has no terminal.
    pub resume: Option<String>,
    /// Where a session is whose window `focus` could not raise.
    pub place: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    Delivered,
    Queued,
    Failed,
}

/// An action that was refused or failed, and perhaps the button that deals with the cause.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Failure {
    pub message: String,
    pub offer: Option<Button>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Dispatched {
    #[serde(flatten)]
    pub agent: Agent,
    /// The reuse hint, and the uncommitted files that stayed behind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Waited {
    pub timed_out: bool,
    /// Those of the awaited helpers that are not at work.
    pub agents: Vec<Agent>,
    pub questions: Vec<Question>,
    pub mail: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Detail {
    #[serde(flatten)]
    pub agent: Agent,
    pub why: String,
    pub recent: Recent,
    pub tokens: Option<u64>,
    pub transcript: Option<PathBuf>,
    pub questions: Vec<Question>,
    pub todos: Vec<Todo>,
    /// What could not be read.
    pub unreadable: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Line {
    pub at: Option<Time>,
    pub speaker: Speaker,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Speaker {
    Prompt,
    Agent,
    Tool,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Diff {
    pub changes: Changes,
    pub files: Vec<FileDiff>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct FileDiff {
    pub path: String,
    pub added: u64,
    pub removed: u64,
    pub binary: bool,
    /// Absent past the limit on a diff's size.
    pub patch: Option<String>,
}

/// What the dispatch form offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Choices {
    pub runtimes: Vec<RuntimeChoice>,
    pub projects: Vec<String>,
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct RuntimeChoice {
    pub name: String,
    pub title: String,
    pub installed: bool,
    pub connected: bool,
    /// What `connect` adds for it.
    pub connect_adds: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct SettingsView {
    pub path: PathBuf,
    pub settings: Vec<SettingView>,
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct SettingView {
    pub key: String,
    pub value: String,
    pub default: String,
    pub about: String,
}

impl Action {
    pub fn only_reads(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Peers {} | Show { .. } | Diff { .. } | Models { .. } | Questions {} | TodoList { .. } | Status { .. }
        ) || matches!(self, Conversation { .. } | Log { .. } | Timelines { .. } | Choices {} | Settings {})
    }

    /// The agent or question that this acts on, whose id says which machine it is for.
    pub fn target_mut(&mut self) -> Option<&mut Target> {
        use Action::*;
        match self {
            Say { agent, .. } | Stop { agent } | Take { agent, .. } | Finish { agent, .. } | Keep { agent } => {
                Some(agent)
            }
            Resume { agent } | Extend { agent, .. } | EndCommand { agent, .. } | Retry { agent, .. } => Some(agent),
            Forget { agent } | Show { agent } | Diff { agent } | Conversation { agent } | Focus { agent } => {
                Some(agent)
            }
            Seen { agent } | Dismiss { agent } | Mute { agent, .. } | Answer { question: agent, .. } => Some(agent),
            Log { agent } => agent.as_mut(),
            _ => None,
        }
    }
}

impl Reply {
    pub fn done(message: impl Into<String>) -> Reply {
        Reply::Done(Done { message: message.into(), ..Done::default() })
    }

    pub fn said(outcome: Delivery, message: impl Into<String>) -> Reply {
        Reply::Done(Done { message: message.into(), outcome: Some(outcome), ..Done::default() })
    }
}

impl From<&str> for Target {
    fn from(text: &str) -> Target {
        Target(text.to_owned())
    }
}

impl From<&Agent> for Target {
    fn from(agent: &Agent) -> Target {
        Target(agent.id.clone())
    }
}

/// Models send a helper's number as often as its name.
impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Target, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a name, an id or a number")]
        enum Either {
            Text(String),
            Number(u32),
        }
        Ok(match Either::deserialize(deserializer)? {
            Either::Text(text) => Target(text),
            Either::Number(number) => Target(number.to_string()),
        })
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
