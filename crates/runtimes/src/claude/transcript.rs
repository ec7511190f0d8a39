//! The lines of `projects/<folder>/<session>.jsonl`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use turnminder_rules::digest::{Call, End, Entry, Fact, Work};

use super::tools;
use crate::files;
use crate::json::{ValueExt, lazy_struct};
use crate::transcript::Format;

pub const FORMAT: Format = Format {
    parse: |line, entries| parse(line, false, entries),
    parse_subagent: |line, entries| parse(line, true, entries),
    needs_marker: false,
    subagent_folder: |transcript| Some(transcript.with_extension("").join("subagents")),
};

lazy_struct!("camelCase" Line {
    kind = "type", timestamp, message, cwd, uuid, origin, attachment, is_sidechain, is_meta, is_compact_summary,
    is_api_error_message, ai_title, custom_title, permission_mode,
});
lazy_struct!("snake_case" Message { id, model, content, stop_reason, usage });
lazy_struct!("snake_case" Block { kind = "type", text, id, name, input, tool_use_id, is_error, content });
lazy_struct!("snake_case" Attachment { kind = "type", prompt, source_uuid });

/// Where a new session's transcript will be, unless its folder's name is very long.
pub fn expected(home: &Path, session: &str, cwd: &Path) -> PathBuf {
    let slug_of = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let slug: String = cwd.to_string_lossy().encode_utf16().map(slug_of).collect();
    home.join("projects").join(slug).join(format!("{session}.jsonl"))
}

pub fn locate(home: &Path, session: &str, cwd: &Path) -> Option<PathBuf> {
    let anywhere = || files::list(&home.join("projects")).map(|folder| folder.join(format!("{session}.jsonl")));
    let exists = |path: &PathBuf| path.symlink_metadata().is_ok();
    Some(expected(home, session, cwd)).filter(exists).or_else(|| anywhere().find(exists))
}

/// Every token that the provider counts, and those of them that are the context.
pub fn tokens(usage: &Value) -> (u64, u64) {
    let context =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(|key| usage.number(key));
    let context = context.into_iter().fold(0, u64::saturating_add);
    (context.saturating_add(usage.number("output_tokens")), context)
}

fn parse(text: &str, of_subagent: bool, entries: &mut Vec<Entry>) -> bool {
    let Ok(line) = serde_json::from_str::<Line>(text) else { return false };
    let at = line.timestamp.time();
    let mut add = |fact: Fact| entries.push(Entry { at, fact });
    let own = of_subagent || !line.is_sidechain.is_true();
    match line.kind.word() {
        "user" if own => user(&line, &mut add),
        "assistant" if own => assistant(&line, &mut add),
        "ai-title" => line.ai_title.string().into_iter().for_each(|title| add(Fact::Title(title))),
        "custom-title" => line.custom_title.string().into_iter().for_each(|title| add(Fact::Title(title))),
        "permission-mode" => add(Fact::ReadOnly(line.permission_mode.word() == "plan")),
        // A message that joins a running turn. Attachments can be long, so the others are not parsed twice.
        "attachment" if text.contains("\"queued_command\"") => {
            let attachment: Attachment = line.attachment.get().unwrap_or_default();
            if attachment.kind.word() == "queued_command" {
                add(Fact::Prompt { text: attachment.prompt.prose(), key: attachment.source_uuid.string() });
            }
        }
        _ if at.is_some() => add(Fact::Alive),
        _ => {}
    }
    true
}

fn user(line: &Line, add: &mut impl FnMut(Fact)) {
    let message: Message = line.message.get().unwrap_or_default();
    let blocks: Vec<Block> = message.content.get().unwrap_or_default();
    let mut results = blocks.iter().filter(|block| block.kind.word() == "tool_result").peekable();
    if results.peek().is_some() {
        return results.for_each(|result| {
            add(Fact::Returned {
                id: result.tool_use_id.word().into(),
                failed: result.is_error.is_true(),
                output: result.content.prose(),
            });
        });
    }
    line.cwd.string().into_iter().for_each(|cwd| add(Fact::Folder(cwd.into())));
    let text = message.content.prose();
    let has_origin = line.origin.value().is_object();
    let is_local = ["<command-name>", "<local-command-", "<bash-std"].iter().any(|tag| text.starts_with(tag));
    if text.starts_with("[Request interrupted by user") {
        add(Fact::TurnEnded(End::Interrupted));
    } else if let Some(command) = text.strip_prefix("<bash-input>") {
        let call = Call::new("", "Bash", command.trim_end_matches("</bash-input>"), Work::Shell);
        add(Fact::Did { call, failed: false, output: String::new() });
    } else if line.is_compact_summary.is_true() || (!has_origin && (is_local || line.is_meta.is_true())) {
        add(Fact::Alive);
    } else {
        add(Fact::TurnStarted);
        line.permission_mode.string().into_iter().for_each(|mode| add(Fact::ReadOnly(mode == "plan")));
        add(Fact::Prompt { text, key: line.uuid.string() });
    }
}

fn assistant(line: &Line, add: &mut impl FnMut(Fact)) {
    let message: Message = line.message.get().unwrap_or_default();
    if line.is_api_error_message.is_true() {
        return add(Fact::TurnEnded(End::Failed(message.content.prose())));
    }
    // Claude Code writes these itself, to close a turn that an earlier process left open.
    if message.model.word() == "<synthetic>" {
        return add(Fact::TurnEnded(End::Interrupted));
    }
    line.cwd.string().into_iter().for_each(|cwd| add(Fact::Folder(cwd.into())));
    message.model.string().into_iter().for_each(|model| add(Fact::Model(model)));
    let (tokens, context) = tokens(&message.usage.value());
    add(Fact::Usage { id: message.id.string(), tokens, context });
    for block in message.content.get::<Vec<Block>>().unwrap_or_default() {
        match block.kind.word() {
            "text" => add(Fact::Speech(block.text.string().unwrap_or_default())),
            "tool_use" => {
                add(Fact::InTurn(None));
                add(Fact::Called(tools::call(block.id.word(), block.name.word(), &block.input.value())));
            }
            _ => {}
        }
    }
    match message.stop_reason.word() {
        "tool_use" => add(Fact::InTurn(None)),
        "" => {}
        _ => add(Fact::TurnEnded(End::Replied)),
    }
}
