//! The command line. Its help is also the manual.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use turnminder_rules::fleet::Access;

/// See which coding agents need you, and run helpers.
///
/// With no command, starts the tray app or shows its window. AGENT is an id, a session id, a unique name or a
/// helper's number. TEXT may be `-` for standard input.
#[derive(Parser)]
#[command(name = "turnminder", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Do it on one of the `hosts` in the settings
    #[arg(long, global = true)]
    pub host: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Act(Verb),
    /// Print a line for each change and notice, until ended
    Watch,
    /// Serve the helper, question and to-do actions as MCP tools, on standard input and output
    Mcp,
    /// Check everything that turnminder depends on
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Manual { folder: PathBuf },
    #[command(hide = true)]
    Keeper { number: u32 },
    #[command(hide = true)]
    Hook { runtime: String },
    #[command(hide = true)]
    Serve,
}

#[derive(Subcommand)]
pub enum Verb {
    /// List the agents and their state
    Status {
        /// Also those that ended in the last 48 hours
        #[arg(long)]
        all: bool,
    },
    /// Show one agent in full, and why it has its state
    Show { agent: String },
    /// Print the end of an agent's conversation
    Conversation { agent: String },
    /// Print the history of turns
    Log { agent: Option<String> },
    /// Print how long each agent worked and waited in the last 24 hours
    Day,
    /// Send a message to an agent
    Say(Say),
    /// Go to a session's terminal
    Focus { agent: String },
    /// End the command that holds an agent up; its turn goes on
    EndCommand(Which),
    /// Allow an agent's command 30 minutes in its project from now on
    AllowLonger(Which),
    /// Start, steer and finish helpers
    #[command(subcommand)]
    Helper(Helper),
    /// List and answer what agents ask
    #[command(subcommand)]
    Question(Question),
    /// Keep a project's to-dos
    #[command(subcommand)]
    Todo(Todo),
    /// List the models that a runtime offers
    Models { runtime: String },
    /// Raise no notifications for an agent
    Mute { agent: String },
    /// Raise notifications for an agent again
    Unmute { agent: String },
    /// Take a session that died off the list
    Dismiss { agent: String },
    /// Pause all notifications
    Pause {
        /// For how long; 0 ends the pause
        #[arg(default_value = "1h", value_parser = duration)]
        length: String,
    },
    /// Let turnminder answer your own sessions, and give them its tools
    Connect { runtime: Option<String> },
    /// Remove what `connect` added
    Disconnect { runtime: Option<String> },
    /// Print the settings, or change one
    Config {
        #[command(subcommand)]
        change: Option<Config>,
    },
}

#[derive(Subcommand)]
pub enum Helper {
    /// Start a helper on one bounded job
    Dispatch(Box<Dispatch>),
    /// Send a message; it revives a helper that is asleep or stopped
    Say(Say),
    /// End a helper's turn, its commands and every helper below it
    Stop {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        helper: Option<String>,
        /// Stop all of your helpers
        #[arg(long)]
        all: bool,
    },
    /// Print a helper's work that has not been taken
    Diff { helper: String },
    /// Bring a helper's work onto the branch that it was cut from
    Take {
        helper: String,
        /// After a conflict, have the helper resolve it
        #[arg(long)]
        send_back: bool,
    },
    /// Save a helper's work under a git ref, and pack it away
    Finish {
        helper: String,
        /// Even if it has work that was not taken
        #[arg(long)]
        drop: bool,
    },
    /// Return when one of these helpers replies, ends or asks
    Wait {
        /// By default, all of yours that are at work
        helpers: Vec<String>,
        /// Fail after this long
        #[arg(long, value_parser = duration)]
        timeout: Option<String>,
    },
    /// List your helpers, and those of your dispatcher
    Peers,
    /// Mark a to-do that was handed to you as done
    Done {
        todo: u32,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// End the reminders about an idle helper
    Keep { helper: String },
    /// Tell a helper whose turn was cut short to carry on
    Resume { helper: String },
    /// Allow its slow command 30 minutes from now on; or raise its budget and resume it
    Extend {
        helper: String,
        #[command(flatten)]
        budget: Budget,
    },
    /// Give a helper's job, folder and to-dos to another runtime or model
    Retry {
        helper: String,
        #[command(flatten)]
        engine: Engine,
    },
    /// Delete the record of a finished helper
    Forget { helper: String },
}

#[derive(Args)]
pub struct Dispatch {
    pub name: String,
    /// What to do, or `-` for standard input
    #[arg(allow_hyphen_values = true)]
    pub job: String,
    #[command(flatten)]
    pub engine: Engine,
    /// Background that follows the job
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub brief: Option<String>,
    /// A folder of the project; by default the current one
    #[arg(long, value_name = "PATH")]
    pub project: Option<PathBuf>,
    /// Work in a git worktree of its own, as it does by default in a repository
    #[arg(long, group = "place")]
    pub worktree: bool,
    /// Work in the project's folder itself
    #[arg(long, group = "place")]
    pub here: bool,
    /// Work in this existing checkout of the project
    #[arg(long, group = "place", value_name = "PATH")]
    pub checkout: Option<PathBuf>,
    /// Bring uncommitted changes into the worktree
    #[arg(long, conflicts_with_all = ["here", "checkout"])]
    pub with_changes: bool,
    /// To-dos to hand over
    #[arg(long, value_delimiter = ',', value_name = "1,2")]
    pub todos: Option<Vec<u32>>,
    /// What sort of helper it is, for the limit `kept`
    #[arg(long)]
    pub kind: Option<String>,
    /// What it may do unasked: nothing, edit its own folder (the default), or anything
    #[arg(long, value_name = "ask|edit|full", value_parser = access)]
    pub access: Option<Access>,
    /// The limit for one shell command
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    pub bash_timeout: Option<String>,
    #[command(flatten)]
    pub budget: Budget,
}

#[derive(Args)]
pub struct Engine {
    /// claude, codex or pi
    #[arg(long, visible_alias = "provider")]
    pub runtime: String,
    /// By default, the runtime's own choice
    #[arg(long)]
    pub model: Option<String>,
    /// Use a model that the runtime does not list
    #[arg(long)]
    pub unlisted_model: bool,
}

#[derive(Args)]
pub struct Budget {
    /// Tokens for the helper and all below it
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// Working time for the helper and all below it
    #[arg(long, value_name = "D", value_parser = duration)]
    pub max_time: Option<String>,
}

#[derive(Args)]
pub struct Say {
    pub agent: String,
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// To-dos to hand over
    #[arg(long, value_delimiter = ',', value_name = "1,2")]
    pub todos: Option<Vec<u32>>,
}

#[derive(Args)]
pub struct Which {
    pub agent: String,
    /// The command's id, where there are several
    #[arg(long, value_name = "ID")]
    pub command: Option<String>,
}

#[derive(Subcommand)]
pub enum Question {
    /// List the open questions
    List,
    /// Answer with an option's label or number, free text, `allow`, or `deny` and a reason
    Answer {
        id: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The answers to the further parts, where it has several
        more: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Todo {
    /// Add a to-do
    Add {
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A folder of the project; by default the current one
        #[arg(long, value_name = "PATH")]
        project: Option<PathBuf>,
    },
    /// List the open to-dos
    List {
        /// A folder of the project; by default the current one
        #[arg(long, value_name = "PATH")]
        project: Option<PathBuf>,
        /// Closed ones too
        #[arg(long)]
        all: bool,
    },
    /// Close a to-do
    Close { id: u32 },
}

#[derive(Subcommand)]
pub enum Config {
    /// Change a setting, keeping the file's comments
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Go back to a setting's default
    Reset { key: String },
}

fn access(word: &str) -> Result<Access, String> {
    serde_json::from_value(word.into()).map_err(|_| "choose ask, edit or full".into())
}

fn duration(text: &str) -> Result<String, turnminder_rules::Refusal> {
    turnminder_rules::time::parse_length(text).map(|_| text.to_owned())
}
