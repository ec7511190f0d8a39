//! Claude Code.

mod driver;
mod hook;
mod peer;
mod record;
mod tools;
mod transcript;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use turnminder_os::{Environment, Machine};
use turnminder_rules::Time;
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::Sighting;

use crate::drive::{Driver, Job};
use crate::look::Watch;
use crate::{About, Prompt, Runtime, Site, added, files};

pub struct Claude;

const ABOUT: About = About {
    name: "claude",
    title: "Claude Code",
    tested_version: "2.1.358",
    format: transcript::FORMAT,
    is_process: |name| matches!(name, "claude" | "claude.exe"),
    home_variable: "CLAUDE_CONFIG_DIR",
    default_home: ".claude",
    is_sign_in_variable: |name| {
        matches!(name, "ANTHROPIC_API_KEY" | "ANTHROPIC_AUTH_TOKEN" | "ANTHROPIC_BASE_URL" | "CLAUDE_CODE_OAUTH_TOKEN")
            || matches!(name, "CLAUDE_CODE_USE_BEDROCK" | "CLAUDE_CODE_USE_VERTEX" | "CLAUDE_CODE_USE_FOUNDRY")
    },
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_PLUGIN_ROOT",
        "CLAUDE_PLUGIN_DATA",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_SSE_PORT",
        "AI_AGENT",
    ],
    sign_in_hint: "run `claude` and sign in, or set ANTHROPIC_API_KEY",
    instruction_files: &["CLAUDE.md", ".claude/CLAUDE.md"],
    resume_flag: "--resume",
    connect_adds: "a plugin folder with one hook, so that you can answer its prompts here, and turnminder's tools",
    say_caveat: Some("Claude Code presents it as a message from another agent, not from you."),
};

impl Runtime for Claude {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn watch(&self) -> Box<dyn Watch> {
        Box::<watch::Sessions>::default()
    }

    fn transcripts_since(&self, home: &Path, since: Time) -> Vec<(String, PathBuf)> {
        let paths = files::transcripts_since(&home.join("projects"), 1, since);
        paths.into_iter().map(|path| (files::stem(&path).to_owned(), path)).collect()
    }

    // `/exit` and a closed terminal both remove the session file.
    fn died(&self, peer: &Sighting, _: &Site) -> bool {
        let left_behind = |process: turnminder_rules::ProcessId| {
            !turnminder_os::Local.is_alive(process) && record::path(&peer.home, process.pid).exists()
        };
        peer.process.is_some_and(left_behind)
    }

    fn say(&self, peer: &Sighting, text: &str, _: &Site) -> Result<Delivery> {
        peer::say(peer, text)
    }

    fn hook(&self, input: Value, site: &Site) -> Option<Box<dyn Prompt>> {
        Some(Box::new(hook::PermissionRequest::read(input, site)?))
    }

    fn is_sandbox(&self, environment: &Environment, _: &dyn Machine) -> bool {
        environment.contains_key("SANDBOX_RUNTIME") && environment.contains_key("CLAUDECODE")
    }

    fn driver(&self, job: Job) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Headless::new(job)))
    }

    fn locate(&self, home: &Path, session: &str, cwd: &Path) -> Option<PathBuf> {
        transcript::locate(home, session, cwd)
    }

    fn connect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        added::install(&hook::plugin(site))
    }

    fn disconnect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        added::uninstall(&hook::plugin(site), &ABOUT.own_home(site))
    }

    fn is_connected(&self, site: &Site) -> bool {
        hook::plugin(site).first().is_some_and(|(manifest, _)| added::is_marked(manifest))
    }
}
