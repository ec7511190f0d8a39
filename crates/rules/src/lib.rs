//! turnminder's model, and every rule as a pure function of state and a given time.
//!
//! One [`Fleet`] comes out and one [`Action`] goes in. This crate knows nothing of files, processes or threads.

pub mod action;
pub mod delta;
pub mod digest;
pub mod fleet;
pub mod heard;
pub mod history;
pub mod notice;
pub mod paths;
pub mod peer;
pub mod question;
pub mod recent;
pub mod screen;
pub mod settings;
pub mod shell;
pub mod team;
pub mod telling;
pub mod text;
pub mod time;
pub mod watchdog;

pub use action::{Action, Reply};
pub use fleet::{Activity, Agent, Fleet, Status};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use time::{Clock, Time};

/// One process for good: a pid alone can be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// The start time, in the system's own unit.
    pub start: u64,
}

/// Why a rule said no, with the way out, in words for whoever asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

macro_rules! refuse {
    ($($words:tt)*) => { return Err($crate::Refusal(format!($($words)*))) };
}
pub(crate) use refuse;

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}
