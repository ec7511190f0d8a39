//! What the lines of a transcript tell, in the same terms for every runtime.

use std::path::PathBuf;

use super::TARGET_LIMIT;
use crate::question::Ask;
use crate::recent::CallView;
use crate::{Time, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Option<Time>,
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    TurnStarted,
    /// Something that only happens within a turn, with the turn's start where the line tells it.
    InTurn(Option<Time>),
    TurnEnded(End),
    /// Takes back an ending on an error, which the runtime will try again.
    Retrying,
    /// It has started the subagent with this id.
    Spawned(String),
    /// `key` is the sender's own id for the message.
    Prompt {
        text: String,
        key: Option<String>,
    },
    /// A message that the model will read, where a runtime writes that a moment before its `Prompt`.
    Input(String),
    Speech(String),
    Called(Call),
    Returned {
        id: String,
        failed: bool,
        output: String,
    },
    /// A call that the runtime writes down only once it is over.
    Did {
        call: Call,
        failed: bool,
        output: String,
    },
    /// A question or plan that does not hold up a call.
    Offered {
        id: String,
        ask: Ask,
    },
    /// `id` is the response, which several lines may repeat.
    Usage {
        id: Option<String>,
        tokens: u64,
        context: u64,
    },
    ContextWindow(u64),
    Model(String),
    Title(String),
    Folder(PathBuf),
    /// Whether the session is in a mode that edits nothing.
    ReadOnly(bool),
    /// A line with nothing to tell but its time.
    Alive,
}

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Replied,
    Interrupted,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The command, path or pattern.
    pub target: String,
    pub work: Work,
    /// What the person would be asked, if this call turns out to wait for them.
    pub ask: Option<Ask>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Shell,
    Read,
    Search,
    Edit,
    /// Waits for an earlier command, which is not moving on from it.
    Poll,
    /// A wrapper whose real work is written down separately.
    Script,
    /// A wrapper around another program's tool, which may need an approval that is never written down.
    Foreign,
    Other,
}

impl Call {
    pub fn new(id: impl Into<String>, name: impl Into<String>, target: impl Into<String>, work: Work) -> Call {
        Call { id: id.into(), name: name.into(), target: target.into(), work, ask: None }
    }

    /// Whether it tells the person anything that another entry does not.
    pub fn is_shown(&self) -> bool {
        !matches!(self.work, Work::Poll | Work::Script | Work::Foreign)
    }

    pub fn view(&self) -> CallView {
        CallView { name: text::cut(&self.name, TARGET_LIMIT), target: text::cut(&self.target, TARGET_LIMIT) }
    }
}
