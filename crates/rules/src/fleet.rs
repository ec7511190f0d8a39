//! What every front end draws. The JSON form of these types is the public interface.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::notice::Notice;
use crate::question::{AskKind, Question};
use crate::team::Todo;
use crate::{Refusal, Time, is_false, refuse, text};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Fleet {
    pub summary: Summary,
    /// Shared, so that a change to one agent copies no other.
    pub agents: Vec<Arc<Agent>>,
    pub questions: Vec<Question>,
    pub notices: Vec<Notice>,
    pub todos: Vec<Todo>,
    /// What is wrong with the settings, the store or a host.
    pub problems: Vec<String>,
    pub paused_until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Summary {
    pub waiting: usize,
    pub working: usize,
    pub idle: usize,
    pub unknown: usize,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Agent {
    pub id: String,
    pub kind: AgentKind,
    pub name: String,
    /// Absent only for a named folder where nothing runs.
    pub runtime: Option<String>,
    pub session: Option<String>,
    pub host: Option<String>,
    pub cwd: String,
    pub project: String,
    pub pid: Option<u32>,
    pub status: Status,
    pub activity: Option<Activity>,
    pub waiting_for: Option<AskKind>,
    pub since: Option<Time>,
    pub started: Option<Time>,
    pub last_words: Option<String>,
    /// The tool call under way.
    pub doing: Option<String>,
    /// What failed: the provider's words, the way it died, or the link to its host.
    pub trouble: Option<String>,
    pub title: Option<String>,
    pub branch: Option<String>,
    pub model: Option<String>,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub commands: Vec<Command>,
    pub helper: Option<HelperView>,
    /// A shell command that opens this conversation again, for an agent with no process.
    pub resume: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    #[ts(as = "Option<_>", optional)]
    pub muted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    #[default]
    Peer,
    Helper,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Live,
    Asleep,
    #[default]
    Stopped,
}

/// In order of urgency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Waiting,
    Working,
    Unknown,
    Idle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Command {
    /// Names this run of the command, so that a button pressed late cannot end a later one.
    pub id: String,
    pub text: String,
    pub since: Time,
    pub background: bool,
    pub overdue: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct HelperView {
    pub number: u32,
    pub job: String,
    pub kind: Option<String>,
    /// `user`, or the id of an agent.
    pub dispatcher: String,
    pub access: Access,
    pub ending: Option<Ending>,
    pub report: Option<String>,
    /// Paths that the report names but that the helper never read, surfaced or edited.
    pub not_looked_at: Option<Vec<String>>,
    pub worktree: Option<String>,
    /// The work not yet taken, as of the last turn's end.
    pub changes: Option<Changes>,
    pub tokens: u64,
    pub max_tokens: Option<u64>,
    pub max_seconds: Option<u64>,
    /// Messages that the helper has not been given yet.
    pub queued: Option<usize>,
    pub finished: Option<Time>,
    /// The git ref that holds a finished helper's work.
    pub saved: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Changes {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
}

/// What a helper may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum Access {
    Ask,
    #[default]
    Edit,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Replied,
    Stopped,
    BudgetExhausted,
    TimedOut,
    Refused,
    Died,
}

/// The word that stands for a plain enum value in JSON, such as `timed-out`.
pub fn word(value: impl Serialize) -> String {
    serde_plain::to_string(&value).unwrap_or_default()
}

impl Fleet {
    /// Sorts the agents by urgency and counts them. Call it after any change to `agents`.
    pub fn settle(&mut self) {
        let rank = |agent: &Agent| (agent.activity.is_none(), agent.activity, agent.status == Status::Stopped);
        self.agents.sort_by(|a, b| (rank(a), &a.name, &a.id).cmp(&(rank(b), &b.name, &b.id)));
        let count = |activity| self.agents.iter().filter(|agent| agent.activity == Some(activity)).count();
        self.summary = Summary {
            waiting: count(Activity::Waiting),
            working: count(Activity::Working),
            idle: count(Activity::Idle),
            unknown: count(Activity::Unknown),
        };
    }

    pub fn agent(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().map(Arc::as_ref).find(|agent| agent.id == id)
    }

    /// The agent that a person means by an id, a helper's number, a session id or a unique name.
    pub fn find(&self, wanted: &str) -> Result<&Agent, Refusal> {
        let wanted = wanted.trim();
        let number = helper_number(wanted).map(helper_id);
        let tests: [&dyn Fn(&Agent) -> bool; 4] = [
            &|agent| agent.id == wanted || Some(&agent.id) == number.as_ref(),
            &|agent| agent.session.as_deref() == Some(wanted),
            &|agent| agent.name == wanted && agent.status != Status::Stopped,
            &|agent| agent.name == wanted,
        ];
        for test in tests {
            match self.agents.iter().map(Arc::as_ref).filter(|agent| test(agent)).collect::<Vec<_>>()[..] {
                [] => {}
                [agent] => return Ok(agent),
                ref several => {
                    let ids: Vec<_> = several.iter().map(|agent| &agent.id).collect();
                    refuse!("\"{wanted}\" names {} agents; use one of {}", ids.len(), text::list(&ids, 10));
                }
            }
        }
        refuse!("no agent is called \"{}\"; `turnminder status --all` lists them", text::line(wanted, 80))
    }

    /// The ids of the agents that cannot go on without the person.
    pub fn needing_person(&self) -> Vec<&str> {
        let blocked =
            |agent: &Agent| self.notices.iter().any(|notice| notice.agent == agent.id && notice.kind.blocks());
        let needy = self.agents.iter().filter(|agent| agent.activity == Some(Activity::Waiting) || blocked(agent));
        needy.map(|agent| agent.id.as_str()).collect()
    }
}

impl Agent {
    /// `#3 ada`, `web` or `web on devbox`.
    pub fn label(&self) -> String {
        let number = self.helper.as_ref().map(|helper| format!("#{} ", helper.number)).unwrap_or_default();
        let host = self.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        format!("{number}{}{host}", text::line(&self.name, 60))
    }

    /// `working`, `waiting (plan)`, `asleep` or `stopped (died)`.
    pub fn state(&self) -> String {
        let state = self.activity.map_or_else(|| word(self.status), word);
        let ending = self.helper.as_ref().and_then(|helper| helper.ending).filter(|_| self.status == Status::Stopped);
        match (self.waiting_for, ending) {
            _ if self.helper.as_ref().is_some_and(|helper| helper.finished.is_some()) => "finished".into(),
            (Some(kind), _) => format!("{state} ({})", word(kind)),
            (_, Some(ending)) if ending != Ending::Stopped => format!("{state} ({})", word(ending)),
            _ => state,
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts =
            [(self.waiting, "waiting"), (self.working, "working"), (self.idle, "idle"), (self.unknown, "unknown")];
        let parts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, state)| format!("{count} {state}")).collect();
        formatter.write_str(&if parts.is_empty() { "No agents running".into() } else { parts.join(" · ") })
    }
}

impl std::fmt::Display for Changes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} +{} −{}", text::count(self.files, "file"), self.added, self.removed)
    }
}

pub fn helper_id(number: u32) -> String {
    format!("helper:{number}")
}

/// Reads `3`, `#3` or `helper:3`.
pub fn helper_number(text: &str) -> Option<u32> {
    text.strip_prefix("helper:").or(text.strip_prefix('#')).unwrap_or(text).parse().ok()
}
