//! The lines of `sessions/<date>/rollout-<time>-<thread>.jsonl`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, End, Entry, Fact, Work};
use turnminder_rules::question::Ask;

use super::requests;
use super::script::script_of;
use crate::json::{ValueExt, lazy_struct};
use crate::transcript::{Format, first_line};

pub const FORMAT: Format = Format { parse, parse_subagent: parse, needs_marker: true, subagent_folder: |_| None };

lazy_struct!("snake_case" Line { kind = "type", timestamp, payload });
lazy_struct!("snake_case" Payload {
    kind = "type", item, turn_id, role, name, namespace, call_id, input, arguments, error, info, cwd, model, thread_settings,
    sandbox_policy, model_context_window, id, session_id, usage, response_id, attached_thread, forked_from_id,
    content, output,
});
lazy_struct!("snake_case" Item {
    kind = "type", id, client_id, content, text, questions, command, status, aggregated_output, changes, server, tool, query,
    activity = "kind", agent_thread_id,
});

/// Whose rollout it is. The `root` of a subagent or a side conversation is the session that it belongs to.
pub struct Meta {
    pub id: String,
    pub root: String,
    pub cwd: PathBuf,
}

pub fn meta(path: &Path) -> Option<Meta> {
    let text = first_line(path)?;
    let payload: Payload = serde_json::from_str::<Line>(&text).ok()?.payload.get()?;
    let id = payload.id.string()?;
    let root = if payload.attached_thread.is_true() { payload.forked_from_id } else { payload.session_id };
    Some(Meta { root: root.string().unwrap_or(id.clone()), id, cwd: payload.cwd.string()?.into() })
}

fn parse(text: &str, entries: &mut Vec<Entry>) -> bool {
    let Ok(line) = serde_json::from_str::<Line>(text) else { return false };
    let at = line.timestamp.time();
    let mut add = |fact: Fact| entries.push(Entry { at, fact });
    add(Fact::Alive);
    if matches!(line.kind.word(), "world_state" | "compacted") {
        return true;
    }
    let payload: Payload = line.payload.get().unwrap_or_default();
    let mut settings = |settings: &Payload| {
        settings.cwd.string().into_iter().for_each(|cwd| add(Fact::Folder(cwd.into())));
        settings.model.string().into_iter().for_each(|model| add(Fact::Model(model)));
        settings
            .sandbox_policy
            .value()
            .some_text("type")
            .into_iter()
            .for_each(|mode| add(Fact::ReadOnly(mode == "read-only")));
    };
    match (line.kind.word(), payload.kind.word()) {
        ("session_meta" | "turn_context", _) => settings(&payload),
        ("event_msg", "thread_settings_applied") => settings(&payload.thread_settings.get().unwrap_or_default()),
        ("event_msg", "task_started") => add(Fact::TurnStarted),
        ("event_msg", "turn_aborted") => add(Fact::TurnEnded(End::Interrupted)),
        ("event_msg", "task_complete") => {
            add(Fact::TurnEnded(payload.error.value().some_text("message").map_or(End::Replied, End::Failed)));
        }
        ("event_msg", "item_completed") => item(&payload, &mut add),
        ("event_msg", "token_count") => {
            payload.info.value()["model_context_window"]
                .as_u64()
                .into_iter()
                .for_each(|size| add(Fact::ContextWindow(size)));
        }
        ("token_usage_record", _) => {
            let tokens = payload.usage.value().number("total_tokens");
            add(Fact::Usage { id: payload.response_id.string(), tokens, context: tokens });
        }
        ("response_item", "custom_tool_call" | "function_call") => {
            add(Fact::InTurn(None));
            call(&payload).into_iter().for_each(|call| add(Fact::Called(call)));
        }
        ("response_item", "custom_tool_call_output" | "function_call_output") => {
            // What a command printed is in its item, so only the answers to a question are wanted from here.
            let output = if text.contains(r#"\"answers\""#) {
                requests::answers_in(&payload.output.prose())
            } else {
                String::new()
            };
            add(Fact::Returned { id: payload.call_id.word().into(), failed: false, output });
        }
        ("response_item", "message") if payload.role.word() == "user" => {
            add(Fact::Input(payload.content.value()[0].text("text").to_owned()));
        }
        ("response_item", "reasoning") => add(Fact::InTurn(None)),
        _ => {}
    }
    true
}

fn item(payload: &Payload, add: &mut impl FnMut(Fact)) {
    let item: Item = payload.item.get().unwrap_or_default();
    let id = item.id.word();
    let did = |name: &str, target: &str, work, failed| Fact::Did {
        call: Call::new(id, name, target, work),
        failed,
        output: item.aggregated_output.string().unwrap_or_default(),
    };
    // A command can end long after its turn, but talk only happens within one.
    if matches!(item.kind.word(), "UserMessage" | "AgentMessage" | "Plan") {
        add(Fact::InTurn(time_of_id(payload.turn_id.word())));
    }
    match item.kind.word() {
        "UserMessage" => add(Fact::Prompt { text: item.content.prose(), key: item.client_id.string() }),
        "AgentMessage" => {
            add(Fact::Speech(item.content.prose()));
            let questions = requests::open_questions(&item.questions.value());
            questions.into_iter().for_each(|ask| add(Fact::Offered { id: id.into(), ask }));
        }
        "Plan" => add(Fact::Offered { id: id.into(), ask: Ask::plan(item.text.string()) }),
        "CommandExecution" => {
            let words: Vec<String> = item.command.get().unwrap_or_default();
            add(did("exec_command", &script_of(&words), Work::Shell, item.status.word() == "declined"));
        }
        "FileChange" => {
            let changes = item.changes.value();
            let paths = changes.as_object().into_iter().flat_map(|changes| changes.keys());
            paths.for_each(|path| add(did("apply_patch", path, Work::Edit, item.status.word() != "completed")));
        }
        "McpToolCall" => add(did(item.tool.word(), item.server.word(), Work::Other, false)),
        "SubAgentActivity" if item.activity.word() == "started" => {
            add(Fact::Spawned(item.agent_thread_id.word().into()))
        }
        "WebSearch" => add(did("web_search", &item.query.string().unwrap_or_default(), Work::Other, false)),
        _ => {}
    }
}

/// Most models call tools from a script, so what a call is about has to be read out of the script's text.
fn call(payload: &Payload) -> Option<Call> {
    let (id, name) = (payload.call_id.word(), payload.name.word());
    let text = payload.input.string().or(payload.arguments.string()).unwrap_or_default();
    let uses = |tool: &str| name == tool || (name == "exec" && text.contains(&format!("{tool}(")));
    let arguments = |tool: &str| {
        let source = text.split_once(&format!("{tool}(")).map_or(text.as_str(), |(_, rest)| rest);
        first_value(source).unwrap_or_default()
    };
    let script = |target: &str, ask| Call { ask: Some(ask), ..Call::new(id, name, target, Work::Script) };
    Some(if name == "request_user_input_async" {
        return None;
    } else if uses("request_user_input") {
        script("", requests::blocking_questions(&arguments("request_user_input")))
    } else if uses("exec_command") {
        let command = text
            .split_once("cmd")
            .and_then(|(_, rest)| first_value(rest.trim_start_matches(['"', '\'']).trim_start().strip_prefix(':')?));
        let command = command.and_then(|command| command.as_str().map(String::from));
        let mut ask =
            command.as_deref().map_or_else(|| Ask::permission("Run a command", Some(text.clone())), Ask::command);
        ask.reason = text.contains("require_escalated").then(|| ESCALATION.into());
        script(&command.unwrap_or_default(), ask)
    } else if uses("apply_patch") {
        let patch = arguments("apply_patch").as_str().map_or(text.clone(), String::from);
        let file = patch
            .lines()
            .find_map(|line| line.strip_prefix("*** ")?.split_once(" File: "))
            .map_or("files", |(_, path)| path);
        script(file, Ask::permission(format!("Edit {file}"), Some(patch.clone())))
    } else if uses("write_stdin") || name == "wait" {
        Call::new(id, name, "", Work::Poll)
    } else if [name, payload.namespace.word()].iter().any(|word| word.starts_with("mcp__"))
        || text.contains("tools.mcp__")
    {
        Call::new(id, name, "", Work::Foreign)
    } else {
        Call::new(id, name, "", if name == "exec" { Work::Script } else { Work::Other })
    })
}

pub const ESCALATION: &str = "It wants to run this outside the sandbox.";

fn first_value(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

/// Ids of threads and turns are version 7 UUIDs, which begin with their time.
pub fn time_of_id(id: &str) -> Option<Time> {
    let (seconds, nanoseconds) = uuid::Uuid::parse_str(id).ok()?.get_timestamp()?.to_unix();
    Some(Time(0) + std::time::Duration::new(seconds, nanoseconds))
}
