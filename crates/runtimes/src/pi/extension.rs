//! Our side of `peer.ts`, the extension that `connect` adds to the person's own sessions.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use turnminder_os::{Local, Machine, Process};
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::{Sighting, State};
use turnminder_rules::question::{Answer, Ask};
use turnminder_rules::{ProcessId, Time};

use super::{ABOUT, dialog};
use crate::{Prompt, Site, files};

const RECEIPT_PATIENCE: Duration = Duration::from_secs(3);

pub fn files(site: &Site) -> Vec<(PathBuf, String)> {
    let source = include_str!("peer.ts")
        .replace("\"<program>\"", &json!(site.program).to_string())
        .replace("\"<exchange>\"", &json!(site.exchange).to_string());
    vec![(ABOUT.own_home(site).join("extensions/turnminder.ts"), source)]
}

pub fn state_file(site: &Site, pid: u32) -> PathBuf {
    site.exchange.join(format!("pi-{pid}.json"))
}

/// The report, unless an earlier process with this pid left it.
pub fn report(state_file: &Path, process: &Process) -> Option<Value> {
    files::read_json(state_file)
        .filter(|report| process.could_have_written(Time(report["since"].as_i64().unwrap_or_default())))
}

/// The processes that have a report, whatever the system calls them.
pub fn reporting(site: &Site, machine: &dyn Machine) -> Vec<Process> {
    let process = |file: PathBuf| {
        let process = machine.process(files::stem(&file).strip_prefix("pi-")?.parse().ok()?)?;
        report(&file, &process).map(|_| process)
    };
    files::list(&site.exchange).filter_map(process).filter(|process| !(ABOUT.is_process)(&process.name)).collect()
}

/// The extension takes a message by deleting its file, so whoever deletes it knows whether it was sent.
pub fn say(peer: &Sighting, text: &str, site: &Site) -> Result<Delivery> {
    let process = peer.process.and_then(|process| Local.find(process)).context("its process has gone")?;
    if report(&state_file(site, process.id.pid), &process).is_none() {
        bail!(
            "pi takes messages only through turnminder's extension; run `turnminder connect`, then /reload in that session"
        );
    }
    let file =
        site.exchange.join(format!("pi-{}.{}-{}.say", process.id.pid, turnminder_os::now().0, std::process::id()));
    files::replace(&file, text)?;
    let began = Instant::now();
    while file.exists() && began.elapsed() < RECEIPT_PATIENCE {
        std::thread::sleep(Duration::from_millis(10));
    }
    if std::fs::remove_file(&file).is_ok() {
        bail!("pi did not take the message");
    }
    Ok(if peer.state == State::Idle { Delivery::Delivered } else { Delivery::Queued })
}

/// The extension ends the hook process when the terminal answers first.
pub struct Dialog {
    input: Value,
    pi: ProcessId,
}

impl Dialog {
    pub fn read(input: Value) -> Option<Dialog> {
        Some(Dialog { pi: Local.process(input["pid"].as_u64()?.try_into().ok()?)?.id, input })
    }
}

impl Prompt for Dialog {
    fn peer(&self) -> String {
        format!("pi:{}-{}", self.pi.pid, self.pi.start)
    }

    fn ask(&self) -> Ask {
        dialog::ask(&self.input)
    }

    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_open(&mut self, machine: &dyn Machine) -> bool {
        machine.is_alive(self.pi)
    }

    fn output(&self, answer: &Answer) -> Value {
        dialog::response(answer)
    }
}
