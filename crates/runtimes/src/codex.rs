//! Codex.

mod connect;
mod daemon;
mod driver;
mod peer;
mod program;
mod requests;
mod rollout;
mod script;
mod thread;
mod verdict;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use turnminder_os::{Environment, Local, Machine};
use turnminder_rules::Time;
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::Sighting;
use turnminder_rules::question::Answer;

use crate::drive::{Driver, Job};
use crate::json::ValueExt;
use crate::look::Watch;
use crate::{About, Runtime, Site, added, files};

pub struct Codex;

const ABOUT: About = About {
    name: "codex",
    title: "Codex",
    tested_version: "0.177.4",
    format: rollout::FORMAT,
    // Its release archives name the program after the platform, as in `codex-x86_64-unknown-linux-musl`.
    is_process: |name| {
        name == "codex" || ["codex-x86", "codex-aarch", "codex-app"].iter().any(|start| name.starts_with(start))
    },
    home_variable: "CODEX_HOME",
    default_home: ".codex",
    is_sign_in_variable: |name| matches!(name, "OPENAI_API_KEY" | "CODEX_API_KEY" | "OPENAI_BASE_URL"),
    session_variables: &[
        "CODEX_THREAD_ID",
        "CODEX_SESSION_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
    ],
    sign_in_hint: "run `codex login`",
    instruction_files: &["AGENTS.md"],
    resume_flag: "resume",
    connect_adds: "one table in its config.toml, for turnminder's tools",
    say_caveat: None,
};

impl Runtime for Codex {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn watch(&self) -> Box<dyn Watch> {
        Box::<watch::Threads>::default()
    }

    fn transcripts_since(&self, home: &Path, since: Time) -> Vec<(String, PathBuf)> {
        let own = |path: PathBuf| rollout::meta(&path).filter(|meta| meta.root == meta.id).map(|meta| (meta.id, path));
        files::transcripts_since(&home.join("sessions"), 3, since).into_iter().filter_map(own).collect()
    }

    fn starting_folder(&self, transcript: &Path) -> Option<PathBuf> {
        rollout::meta(transcript).map(|meta| meta.cwd)
    }

    // A clean exit removes the lock file, or at least writes the turn's end.
    fn died(&self, peer: &Sighting, _: &Site) -> bool {
        let lock =
            thread::lock_folder(&peer.home).join(format!("{}.lock", peer.session.as_deref().unwrap_or_default()));
        // Closing a terminal leaves no such trace, but takes the terminal from the shell before the shell exits.
        let has_terminal = |id| Local.find(id).is_some_and(|process| process.has_terminal);
        let terminal_is_open = peer.process.is_some_and(has_terminal) || peer.terminal_parent.is_none_or(has_terminal);
        peer.engine.is_some_and(|engine| !Local.is_alive(engine))
            && lock.exists()
            && terminal_is_open
            && crate::ends_in_turn(peer, ABOUT.format)
    }

    fn say(&self, peer: &Sighting, text: &str, _: &Site) -> Result<Delivery> {
        peer::say(peer, text)
    }

    fn answer(&self, peer: &Sighting, answer: &Answer) -> Result<()> {
        peer::answer(peer, answer)
    }

    fn calling_session(&self, environment: &Environment, meta: &Value) -> Option<(String, bool)> {
        let named = ["CODEX_SESSION_ID", "CODEX_THREAD_ID"].into_iter().find_map(|name| environment.get(name).cloned());
        let session = meta.some_text("sessionId").or(meta.some_text("threadId")).or(named)?;
        Some((session, meta["x-codex-turn-metadata"]["sandbox_mode"] == "read-only"))
    }

    fn is_sandbox(&self, environment: &Environment, machine: &dyn Machine) -> bool {
        let is_launcher =
            || machine.arguments(1).first().is_some_and(|program| program.ends_with("codex-linux-sandbox"));
        environment.contains_key("CODEX_SANDBOX") || (environment.contains_key("CODEX_THREAD_ID") && is_launcher())
    }

    fn driver(&self, job: Job) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::AppServer::new(job)))
    }

    fn connect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        connect::add(site)
    }

    fn disconnect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        connect::remove(site)
    }

    fn is_connected(&self, site: &Site) -> bool {
        added::is_marked(&connect::config_file(&ABOUT.own_home(site)))
    }
}
