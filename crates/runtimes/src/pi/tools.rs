//! pi's tool calls: what each works on, and what it would ask.

use serde_json::Value;
use turnminder_rules::digest::{Call, Work};
use turnminder_rules::question::{Ask, Part};

use crate::json::{ValueExt, diff, pretty};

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
