//! Writes to and answers a session in a terminal, through the daemon.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use turnminder_os::{Local, Machine};
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::Sighting;
use turnminder_rules::question::Answer;

use super::daemon::{Daemon, request_key};
use super::program::Program;
use super::verdict::OPEN_QUESTION;
use super::{ABOUT, requests};
use crate::json::ValueExt;

const PATIENCE: Duration = Duration::from_secs(5);

pub fn say(peer: &Sighting, text: &str) -> Result<Delivery> {
    let thread = peer.session.as_deref().unwrap_or_default();
    let process = peer.engine.and_then(|engine| Local.find(engine)).context("its process has gone")?;
    let holder = Program { arguments: Local.arguments(process.id.pid), process };
    if holder.is_daemon() {
        let mut daemon = Daemon::connect(&peer.home, PATIENCE, None)?;
        daemon.call("turn/start", json!({"threadId": thread, "input": requests::input(text)}))?;
        return Ok(Delivery::Delivered);
    }
    // A session that runs in its own process only looks at Codex's queue, between its turns.
    let mut queue = Command::new(holder.arguments.first().context("its program is not known")?);
    queue.args(["queue", "--thread", thread, &format!("--message={text}")]).env(ABOUT.home_variable, &peer.home);
    let output = turnminder_os::output_within(&mut queue, b"", 4 * PATIENCE).context("cannot run `codex queue`")?;
    if !output.status.success() {
        bail!("`codex queue` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(Delivery::Queued)
}

pub fn answer(peer: &Sighting, answer: &Answer) -> Result<()> {
    let wait = peer.wait().context("it is no longer waiting")?;
    if let (Some(item), Answer::Chosen(chosen)) = (wait.key.strip_prefix(OPEN_QUESTION), answer) {
        return say(peer, &requests::open_questions_reply(item, &wait.ask, chosen)).map(drop);
    }
    let thread = wait.key.split(' ').next().unwrap_or_default();
    let mut daemon = Daemon::connect(&peer.home, PATIENCE, None)?;
    daemon.subscribe(thread)?;
    let request = daemon
        .wait_for(Duration::from_secs(1), |message| message["method"].is_string() && request_key(message) == wait.key);
    let request = request.context("that prompt has already been answered or withdrawn")?;
    if let Some(reason) = requests::reason(answer) {
        let _ = daemon.call("turn/steer", requests::steer(thread, request["params"].text("turnId"), &reason));
    }
    daemon.send(&requests::reply(&request, answer))?;
    let resolves = |message: &Value| {
        message["method"] == "serverRequest/resolved" && message["params"]["requestId"] == request["id"]
    };
    daemon.wait_for(PATIENCE, resolves).map(drop).context("Codex did not confirm the answer")
}
