//! pi.

mod dialog;
mod driver;
mod extension;
mod gate;
mod link;
mod session;
mod tools;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use turnminder_os::{Environment, Local, Machine};
use turnminder_rules::Time;
use turnminder_rules::action::Delivery;
use turnminder_rules::digest::Digest;
use turnminder_rules::peer::Sighting;

use crate::drive::{Driver, Job};
use crate::look::Watch;
use crate::{About, Prompt, Runtime, Site, added, files};

pub struct Pi;

const ABOUT: About = About {
    name: "pi",
    title: "pi",
    tested_version: "1.11.0",
    format: session::FORMAT,
    is_process: |name| name == "pi",
    home_variable: "PI_CODING_AGENT_DIR",
    default_home: ".pi/agent",
    is_sign_in_variable: |name| name.ends_with("_API_KEY") || matches!(name, "ANTHROPIC_OAUTH_TOKEN" | "AWS_PROFILE"),
    session_variables: &[
        "PI_SESSION_ID",
        "PI_SESSION_FILE",
        "PI_PROVIDER",
        "PI_MODEL",
        "PI_REASONING_LEVEL",
        "PI_CODING_AGENT",
    ],
    sign_in_hint: "run `pi` and use /login, or set a provider's API key",
    instruction_files: &[],
    resume_flag: "--session",
    connect_adds: "one extension, for its exact state, for answers and messages from here, and for turnminder's tools",
    say_caveat: None,
};

impl Runtime for Pi {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn watch(&self) -> Box<dyn Watch> {
        Box::<watch::Terminals>::default()
    }

    fn transcripts_since(&self, home: &Path, since: Time) -> Vec<(String, PathBuf)> {
        let with_id = |path: PathBuf| Some((session::header(&path)?.id, path));
        files::transcripts_since(&home.join("sessions"), 1, since).into_iter().filter_map(with_id).collect()
    }

    fn starting_folder(&self, transcript: &Path) -> Option<PathBuf> {
        session::header(transcript).map(|header| header.cwd)
    }

    // `/quit` and a closed terminal both write the turn's end, and our extension then removes its report.
    fn died(&self, peer: &Sighting, site: &Site) -> bool {
        // Leaving in the pause before a retry writes nothing.
        let is_cut_off = |digest: Digest| digest.in_turn() && digest.retries == 0;
        let left_behind = |pid| {
            extension::state_file(site, pid).exists()
                || peer.transcript.as_deref().map(watch::glance).is_some_and(is_cut_off)
        };
        peer.process.is_some_and(|process| !Local.is_alive(process) && left_behind(process.pid))
    }

    fn say(&self, peer: &Sighting, text: &str, site: &Site) -> Result<Delivery> {
        extension::say(peer, text, site)
    }

    fn hook(&self, input: Value, _: &Site) -> Option<Box<dyn Prompt>> {
        Some(Box::new(extension::Dialog::read(input)?))
    }

    fn is_sandbox(&self, _: &Environment, _: &dyn Machine) -> bool {
        false
    }

    fn driver(&self, job: Job) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Rpc::new(job)?))
    }

    fn connect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        added::install(&extension::files(site))
    }

    fn disconnect(&self, site: &Site) -> Result<Vec<PathBuf>> {
        added::uninstall(&extension::files(site), &ABOUT.own_home(site))
    }

    fn is_connected(&self, site: &Site) -> bool {
        extension::files(site).iter().all(|(path, _)| added::is_marked(path))
    }
}
