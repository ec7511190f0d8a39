//! The lines of `sessions/--<folder>--/<time>_<id>.jsonl`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use turnminder_rules::Time;
use turnminder_rules::digest::{Call, End, Entry, Fact, Work};
use turnminder_rules::question::{Ask, Part};

use crate::json::{ValueExt, diff, lazy_struct, pretty};
use crate::transcript::{Format, first_line};

pub const FORMAT: Format = Format { parse, parse_subagent: parse, needs_marker: true, subagent_folder: |_| None };

lazy_struct!("camelCase" Line { kind = "type", timestamp, message, id, cwd, name, model_id });
lazy_struct!("camelCase" Message { role, content, stop_reason, error_message, model, usage, tool_call_id, is_error, command, output });
lazy_struct!("camelCase" Block { kind = "type", text, id, name, arguments });

#[derive(Clone)]
pub struct Header {
    pub id: String,
    pub cwd: PathBuf,
    /// When the session began, which is before its file was made.
    pub began: Time,
}

pub fn header(path: &Path) -> Option<Header> {
    let text = first_line(path)?;
    let line: Line = serde_json::from_str(&text).ok()?;
    Some(Header { id: line.id.string()?, cwd: line.cwd.string()?.into(), began: line.timestamp.time()? })
}

pub fn folder_name(cwd: &Path) -> String {
    format!("--{}--", cwd.to_string_lossy().trim_start_matches(['/', '\\']).replace(['/', '\\', ':'], "-"))
}

fn parse(text: &str, entries: &mut Vec<Entry>) -> bool {
    let Ok(line) = serde_json::from_str::<Line>(text) else { return false };
    let at = line.timestamp.time();
    let mut add = |fact: Fact| entries.push(Entry { at, fact });
    match line.kind.word() {
        "message" => message(&line.message.get().unwrap_or_default(), &mut add),
        "session" => add(line.cwd.string().map_or(Fact::Alive, |cwd| Fact::Folder(cwd.into()))),
        "session_info" => add(line.name.string().map_or(Fact::Alive, Fact::Title)),
        "model_change" => add(line.model_id.string().map_or(Fact::Alive, Fact::Model)),
        "context_edit" => add(Fact::Retrying),
        _ => add(Fact::Alive),
    }
    true
}

fn message(message: &Message, add: &mut impl FnMut(Fact)) {
    match message.role.word() {
        "user" => {
            add(Fact::TurnStarted);
            add(Fact::Prompt { text: message.content.prose(), key: None });
        }
        "toolResult" => {
            add(Fact::InTurn(None));
            add(Fact::Returned {
                id: message.tool_call_id.word().into(),
                failed: message.is_error.is_true(),
                output: message.content.prose(),
            });
        }
        "bashExecution" => {
            let call = Call::new("", "bash", message.command.string().unwrap_or_default(), Work::Shell);
            add(Fact::Did { call, failed: false, output: message.output.string().unwrap_or_default() });
        }
        "assistant" => {
            let tokens = message.usage.value().number("totalTokens");
            add(Fact::Usage { id: None, tokens, context: tokens });
            message.model.string().into_iter().for_each(|model| add(Fact::Model(model)));
            for block in message.content.get::<Vec<Block>>().unwrap_or_default() {
                match block.kind.word() {
                    "text" => add(Fact::Speech(block.text.string().unwrap_or_default())),
                    "toolCall" => add(Fact::Called(call(block.id.word(), block.name.word(), &block.arguments.value()))),
                    _ => {}
                }
            }
            add(match message.stop_reason.word() {
                "toolUse" => Fact::InTurn(None),
                "aborted" => Fact::TurnEnded(End::Interrupted),
                "error" => Fact::TurnEnded(End::Failed(message.error_message.string().unwrap_or_default())),
                _ => Fact::TurnEnded(End::Replied),
            });
        }
        _ => add(Fact::Alive),
    }
}

pub fn call(id: &str, name: &str, input: &Value) -> Call {
    let (work, key) = match name {
        "bash" | "powershell" => (Work::Shell, "command"),
        "read" => (Work::Read, "path"),
        "edit" | "write" => (Work::Edit, "path"),
        "grep" | "find" => (Work::Search, "pattern"),
        "ls" => (Work::Search, "path"),
        _ => (Work::Other, "question"),
    };
    Call { ask: Some(ask(name, work, input)), ..Call::new(id, name, input.text(key), work) }
}

fn ask(name: &str, work: Work, input: &Value) -> Ask {
    let part = |question: &Value| Part {
        text: question
            .some_text("question")
            .or(question.some_text("prompt"))
            .unwrap_or_else(|| format!("It asks through {name}.")),
        options: question
            .items("options")
            .iter()
            .map(|option| option.as_str().unwrap_or(option.text("label")).to_owned())
            .collect(),
        multiple: question["multiple"] == true,
        ..Part::default()
    };
    // pi has no question tool of its own, so an extension's is known by its name.
    let asks = name
        .to_lowercase()
        .split(['_', '-'])
        .any(|word| word == "ask" || word.starts_with("question") || word.starts_with("askuser"));
    match work {
        Work::Shell => Ask::command(input.text("command")),
        Work::Edit => {
            let edits = std::iter::once(input)
                .chain(input.items("edits"))
                .map(|edit| diff(edit.text("oldText"), edit.text("newText")));
            Ask::permission(
                format!("Edit {}", input.text("path")),
                Some(diff("", input.text("content")) + &edits.collect::<String>()),
            )
        }
        _ if asks && input["questions"].is_array() => {
            Ask::question(input.items("questions").iter().map(part).collect())
        }
        _ if asks => Ask::question(vec![part(input)]),
        _ => Ask::permission(format!("Use {name}"), Some(pretty(input))),
    }
}
