//! Driving a helper. A [`Driver`] speaks one runtime's protocol and does no input or output of its own.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use turnminder_rules::Time;
use turnminder_rules::fleet::Access;
use turnminder_rules::question::{Answer, Ask};

use crate::conversation::Conversation;

/// The name under which helpers and connected peers have turnminder's tools.
pub const MCP_NAME: &str = "turnminder";

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub cwd: PathBuf,
    /// The person's own checkout, whose deny rules hold for the helper too.
    pub project: PathBuf,
    pub home: PathBuf,
    pub model: Option<String>,
    /// The model is to be checked against [`Event::Offers`] before it is used.
    pub checks_model: bool,
    pub access: Access,
    /// The conversation to resume.
    pub session: Option<String>,
    pub instructions: String,
    /// The `turnminder` program, which serves the helper's tools.
    pub program: PathBuf,
    /// The names of the agent's variables, for a runtime that passes its MCP servers only those that it is told to.
    pub variables: Vec<String>,
    /// A folder of ours, which the helper cannot write to unasked.
    pub own_folder: PathBuf,
}

pub trait Driver {
    fn arguments(&self) -> Vec<String>;
    fn variables(&self) -> Vec<(&'static str, String)>;
    /// Leads to [`Event::Offers`].
    fn open(&mut self, out: &mut Out);
    /// Leads to [`Event::Ready`].
    fn start(&mut self, out: &mut Out);
    fn hear(&mut self, message: &Value, out: &mut Out);
    /// `key` is a UUID that stays the same if the message has to be sent again.
    fn say(&mut self, key: &str, text: &str, out: &mut Out);
    fn answer(&mut self, request: &str, answer: &Answer, out: &mut Out);
    /// Ends one command and its children, and tells the model `why`. The turn goes on.
    fn end_command(&mut self, id: &str, why: Option<&str>, out: &mut Out);
    fn interrupt(&mut self, out: &mut Out);
    fn commands(&self, conversation: Option<&Conversation>) -> Vec<Running>;
}

/// What a driver wants written to the agent, and what it has learnt.
#[derive(Debug, Default)]
pub struct Out {
    pub now: Time,
    pub lines: Vec<Value>,
    pub events: Vec<Event>,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    Offers(Offers),
    Ready {
        session: String,
        transcript: Option<PathBuf>,
    },
    /// The runtime will not start or resume, in its own words.
    Failed(String),
    /// The runtime has the message with this key.
    Accepted(String),
    /// The message with this key has become part of the conversation.
    Heard(String),
    /// The runtime turned the message with this key away.
    Rejected {
        key: String,
        cause: String,
    },
    TurnStarted,
    /// The report, or the provider's refusal.
    TurnEnded(Result<String, String>),
    /// With no `request`, nothing waits for the answer, which then goes as a message.
    Asked {
        request: Option<String>,
        ask: Ask,
    },
    Withdrawn(String),
    /// The model has moved on from this request, so its answer has to go as a message.
    Released(String),
    Tokens(u64),
    /// A request to the provider failed, and the runtime is trying again.
    Retrying(String),
    /// The model or a tool has produced something.
    Progress,
    Subagent(PathBuf),
    /// The runtime does not end all of a command's processes, or not at once, but they can be known by this.
    EndMarked(Mark),
}

#[derive(Debug, PartialEq)]
pub enum Mark {
    /// A variable of their environment, and its value.
    Variable(&'static str, String),
    /// The name of the file that their output goes to.
    Output(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Offers {
    pub signed_in: bool,
    pub models: Vec<String>,
    /// Other names that it takes: full ids, hidden models, and those in the person's settings.
    pub also: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Running {
    pub id: String,
    pub text: String,
    pub started: Time,
    pub background: bool,
    pub own_limit: Option<Duration>,
}

impl Out {
    pub fn send(&mut self, line: Value) {
        self.lines.push(line);
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push(event);
    }
}
