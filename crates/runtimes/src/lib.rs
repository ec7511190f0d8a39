//! One folder for each agent CLI, with the same two halves: watch a peer, and drive a helper.
//!
//! This crate alone knows the runtimes' files and protocols. It knows nothing of the store or the window.

mod added;
mod claude;
mod codex;
pub mod conversation;
pub mod drive;
pub mod files;
mod json;
pub mod look;
mod pi;
pub mod transcript;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;
use turnminder_os::{Environment, Machine};
use turnminder_rules::Time;
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::Sighting;
use turnminder_rules::question::{Answer, Ask};

use crate::drive::{Driver, Job};
pub use crate::json::parse_line;
use crate::look::Watch;
use crate::transcript::Format;

pub const RUNTIMES: [&dyn Runtime; 3] = [&claude::Claude, &codex::Codex, &pi::Pi];

pub trait Runtime: Sync {
    fn about(&self) -> &'static About;

    fn watch(&self) -> Box<dyn Watch>;
    /// The transcripts written since `since`, each with its session id.
    fn transcripts_since(&self, home: &Path, since: Time) -> Vec<(String, PathBuf)>;
    /// The folder that a transcript names in its first line, for a runtime that does not repeat it.
    fn starting_folder(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }
    /// Whether a peer that was in mid-turn and is now gone died, rather than being closed by the person.
    fn died(&self, peer: &Sighting, site: &Site) -> bool;
    /// Sends a message to a peer, and reports what the runtime itself confirms.
    fn say(&self, peer: &Sighting, text: &str, site: &Site) -> Result<Delivery>;
    /// Answers a prompt whose reach is direct, if it is still the one that `peer` shows.
    fn answer(&self, _peer: &Sighting, _answer: &Answer) -> Result<()> {
        bail!("{} takes that answer only in its own terminal", self.about().title)
    }
    /// Reads what the runtime gave a hook process. `None` leaves the prompt to the terminal.
    fn hook(&self, _input: Value, _site: &Site) -> Option<Box<dyn Prompt>> {
        None
    }
    /// The session that a caller's environment or its MCP call names, and whether that session is read-only.
    fn calling_session(&self, _environment: &Environment, _meta: &Value) -> Option<(String, bool)> {
        None
    }
    /// Whether this process runs in the runtime's sandbox, from which no helper can be kept.
    fn is_sandbox(&self, environment: &Environment, machine: &dyn Machine) -> bool;

    fn driver(&self, job: Job) -> Result<Box<dyn Driver>>;
    /// A session's transcript, for a runtime that does not tell its driver.
    fn locate(&self, _home: &Path, _session: &str, _cwd: &Path) -> Option<PathBuf> {
        None
    }

    /// Returns the files that it changed.
    fn connect(&self, site: &Site) -> Result<Vec<PathBuf>>;
    fn disconnect(&self, site: &Site) -> Result<Vec<PathBuf>>;
    fn is_connected(&self, site: &Site) -> bool;
}

pub struct About {
    /// Also the program's name.
    pub name: &'static str,
    pub title: &'static str,
    pub tested_version: &'static str,
    pub format: Format,
    pub is_process: fn(&str) -> bool,
    pub home_variable: &'static str,
    pub default_home: &'static str,
    /// Whether a variable decides which account pays.
    pub is_sign_in_variable: fn(&str) -> bool,
    /// Variables that tie a process to one session, which a helper must not inherit.
    pub session_variables: &'static [&'static str],
    pub sign_in_hint: &'static str,
    /// Project instructions that the runtime skips in a folder which it does not trust.
    pub instruction_files: &'static [&'static str],
    pub resume_flag: &'static str,
    pub connect_adds: &'static str,
    /// What the person should know of a message that they send to a peer.
    pub say_caveat: Option<&'static str>,
}

/// A peer's prompt that a hook process holds open.
pub trait Prompt {
    fn peer(&self) -> String;
    fn ask(&self) -> Ask;
    /// The folders in which a change may mean that the prompt has ended.
    fn folders(&self) -> Vec<PathBuf>;
    fn is_open(&mut self, machine: &dyn Machine) -> bool;
    /// What the hook prints.
    fn output(&self, answer: &Answer) -> Value;
}

/// Where this program runs.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub user_home: PathBuf,
    pub environment: Environment,
    /// A folder of ours that a runtime's extension may write to.
    pub exchange: PathBuf,
    /// The `turnminder` program.
    pub program: PathBuf,
}

pub fn named(name: &str) -> Result<&'static dyn Runtime> {
    let found = RUNTIMES.into_iter().find(|runtime| runtime.about().name.eq_ignore_ascii_case(name.trim()));
    let names = || RUNTIMES.map(|runtime| runtime.about().name).join(", ");
    found.ok_or_else(|| anyhow::anyhow!("there is no runtime called \"{name}\"; choose one of {}", names()))
}

/// The runtime whose processes have this name.
pub fn of_process(name: &str) -> Option<&'static dyn Runtime> {
    RUNTIMES.into_iter().find(|runtime| (runtime.about().is_process)(name))
}

impl About {
    /// The runtime's home for a process with this environment, with links resolved.
    pub fn home(&self, environment: &Environment, site: &Site) -> PathBuf {
        let user_home = environment.get("HOME").map_or(site.user_home.as_path(), Path::new);
        let home = match environment.get(self.home_variable).filter(|named| !named.is_empty()) {
            Some(named) => named.strip_prefix("~/").map_or_else(|| named.into(), |below| user_home.join(below)),
            None => user_home.join(self.default_home),
        };
        dunce::canonicalize(&home).unwrap_or(home)
    }

    pub fn own_home(&self, site: &Site) -> PathBuf {
        self.home(&site.environment, site)
    }

    /// The shell command that opens a session again.
    pub fn resume_command(&self, session: &str, cwd: &Path, home: &Path, site: &Site) -> String {
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let elsewhere = home != self.home(&Environment::new(), site);
        let variable = elsewhere.then(|| format!("{}={} ", self.home_variable, quote(&home.to_string_lossy())));
        let (folder, variable) = (quote(&cwd.to_string_lossy()), variable.unwrap_or_default());
        format!("cd {folder} && {variable}{} {} {}", self.name, self.resume_flag, quote(session))
    }
}

/// Whether a peer's transcript, read anew, stops in the middle of a turn.
fn ends_in_turn(peer: &Sighting, format: Format) -> bool {
    peer.transcript.clone().is_some_and(|path| {
        let mut transcript = transcript::Transcript::new(path, format, transcript::Depth::Glance);
        transcript.catch_up();
        transcript.digest.in_turn()
    })
}
