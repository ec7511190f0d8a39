//! The lines of `sessions/--<folder>--/<time>_<id>.jsonl`.

use std::path::{Path, PathBuf};

use turnminder_rules::Time;
use turnminder_rules::digest::{Call, End, Entry, Fact, Work};

use super::tools::call;
use crate::json::{ValueExt, lazy_struct};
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

impl Header {
    pub fn parse(text: &str) -> Option<Header> {
        let line: Line = serde_json::from_str(text).ok()?;
        Some(Header { id: line.id.string()?, cwd: line.cwd.string()?.into(), began: line.timestamp.time()? })
    }
}

pub fn header(path: &Path) -> Option<Header> {
    Header::parse(&first_line(path)?)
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
