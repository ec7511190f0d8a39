//! Everything that a front end can ask for.
//!
//! The doc comments on [`Action`] are also the descriptions of the MCP tools, so they speak to a model.

mod reply;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

pub use self::reply::*;
use crate::Time;
use crate::fleet::{Access, Agent};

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
    /// Allow a helper's slow command 30 minutes. With a budget given, raise that instead and resume.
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
