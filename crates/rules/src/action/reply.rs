//! What comes back from an action.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::fleet::{Agent, Changes};
use crate::history::{Change, Timeline};
use crate::notice::Button;
use crate::question::Question;
use crate::recent::Recent;
use crate::team::Todo;
use crate::{Fleet, Time};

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

impl Reply {
    /// Why a message could not be delivered.
    pub fn failure(&self) -> Option<&str> {
        match self {
            Reply::Done(Done { outcome: Some(Delivery::Failed), message, .. }) => Some(message),
            _ => None,
        }
    }

    pub fn unless_failed(self) -> Result<Reply, Failure> {
        self.failure().map(String::from).map_or(Ok(self), |message| Err(Failure { message, offer: None }))
    }

    pub fn done(message: impl Into<String>) -> Reply {
        Reply::Done(Done { message: message.into(), ..Done::default() })
    }

    pub fn said(outcome: Delivery, message: impl Into<String>) -> Reply {
        Reply::Done(Done { message: message.into(), outcome: Some(outcome), ..Done::default() })
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
