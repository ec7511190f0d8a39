//! The plugin folder that `connect` adds, and the `PermissionRequest` hook in it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use turnminder_os::Machine;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, Fact};
use turnminder_rules::question::{Answer, Ask};

use super::{ABOUT, record, tools, watch};
use crate::added::MARK;
use crate::drive::MCP_NAME;
use crate::json::{ValueExt, pretty};
use crate::transcript::{Depth, Transcript};
use crate::{Prompt, Site};

/// A dialog that has not appeared by then was settled by another hook or rule.
const DIALOG_PATIENCE: Duration = Duration::from_secs(5);

pub fn plugin(site: &Site) -> Vec<(PathBuf, String)> {
    let folder = ABOUT.own_home(site).join("skills/turnminder");
    let program = site.program.to_string_lossy();
    let quoted = shlex::try_quote(&program).unwrap_or_default();
    // Once turnminder is uninstalled the hook has no opinion, rather than an error.
    let hook = json!({"type": "command", "command": format!("[ -x {quoted} ] || exit 0; exec {quoted} hook claude"), "timeout": 86400});
    let files = [
        (".claude-plugin/plugin.json", json!({"name": "turnminder", "description": MARK})),
        ("hooks/hooks.json", json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}})),
        (".mcp.json", json!({"mcpServers": {MCP_NAME: {"command": program, "args": ["mcp"]}}})),
    ];
    files.into_iter().map(|(name, content)| (folder.join(name), pretty(&content) + "\n")).collect()
}

/// Claude Code tells a hook nothing of an answer in the terminal, so it watches for its prompt's end itself.
pub struct PermissionRequest {
    input: Value,
    pid: u32,
    session_file: PathBuf,
    transcript: Transcript,
    began: Instant,
    asked_at: Time,
    /// The call that this prompt is about, once the transcript has it.
    call: Option<String>,
    has_waited: bool,
}

impl PermissionRequest {
    pub fn read(input: Value, site: &Site) -> Option<PermissionRequest> {
        let variable = |name: &str| site.environment.get(name).map(String::as_str);
        // Nobody attends `claude -p`, and a background subagent's dialog is held back for as long as a hook runs.
        if variable("CLAUDE_CODE_SESSION_ATTENDED") == Some("0")
            || !input["agent_id"].is_null()
            || input.text("tool_name").is_empty()
        {
            return None;
        }
        let pid = variable("CLAUDE_PID")?.parse().ok()?;
        Some(PermissionRequest {
            session_file: record::path(&ABOUT.own_home(site), pid),
            transcript: Transcript::new(input.text("transcript_path").into(), ABOUT.format, Depth::Recent),
            began: Instant::now(),
            asked_at: turnminder_os::now(),
            call: None,
            has_waited: false,
            input,
            pid,
        })
    }

    fn call_has_moved_on(&mut self, machine: &dyn Machine) -> bool {
        // The transcript lags, so the call first taken for ours may be the same command from the step before.
        self.transcript.catch_up_with(&mut |entry| {
            if let Fact::Returned { id, .. } = &entry.fact {
                self.call.take_if(|call| call == id && entry.at <= Some(self.asked_at));
            }
        });
        let (ask, mut open) = (self.ask(), self.transcript.digest.open_calls.iter().map(|(_, call)| call));
        let is_ours = |call: &&Call| {
            call.name == self.input.text("tool_name") && call.ask.as_ref().is_some_and(|asked| asked.first == ask.first)
        };
        self.call = self.call.clone().or_else(|| Some(open.clone().find(is_ours)?.id.clone()));
        let returned = self.call.as_ref().is_some_and(|id| open.all(|call| call.id != *id));
        let own_start = machine.process(std::process::id()).map(|process| process.started);
        let runs = |child: &turnminder_os::Process| {
            let text = machine.arguments(child.id.pid).last().and_then(|script| watch::unwrap_command(script));
            Some(child.started) >= own_start && text.is_some() && text == ask.command
        };
        returned || machine.children(self.pid).iter().any(runs)
    }
}

impl Prompt for PermissionRequest {
    fn peer(&self) -> String {
        format!("claude:{}", self.input.text("session_id"))
    }

    fn ask(&self) -> Ask {
        tools::ask(self.input.text("tool_name"), &self.input["tool_input"])
    }

    fn folders(&self) -> Vec<PathBuf> {
        [&self.session_file, &self.transcript.path]
            .into_iter()
            .filter_map(|file| file.parent())
            .map(Path::to_owned)
            .collect()
    }

    fn is_open(&mut self, machine: &dyn Machine) -> bool {
        if machine.process(self.pid).is_none() || !self.session_file.exists() || self.call_has_moved_on(machine) {
            return false;
        }
        let Some(record) = record::read(&self.session_file) else { return true };
        let waits = record.status == "waiting" && record.session == self.input.some_text("session_id");
        // The file may still be telling of the prompt before this one.
        self.has_waited |= waits && self.began.elapsed() > Duration::from_millis(150);
        waits || (!self.has_waited && self.began.elapsed() < DIALOG_PATIENCE)
    }

    fn output(&self, answer: &Answer) -> Value {
        let decision = tools::decision(&self.input["tool_input"], answer);
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
    }
}
