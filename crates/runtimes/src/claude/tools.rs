//! Claude Code's tool calls: what each works on, what it would ask, and the form of an answer.

use serde_json::{Value, json};
use turnminder_rules::digest::{Call, Work};
use turnminder_rules::question::{Answer, Ask, Part, denial};

use crate::json::{ValueExt, diff, pretty};

pub const QUESTION_TOOL: &str = "AskUserQuestion";

pub fn call(id: &str, name: &str, input: &Value) -> Call {
    let (work, key) = match name {
        "Bash" | "PowerShell" => (Work::Shell, "command"),
        "Read" => (Work::Read, "file_path"),
        "Edit" | "MultiEdit" | "Write" => (Work::Edit, "file_path"),
        "NotebookEdit" => (Work::Edit, "notebook_path"),
        "Grep" | "Glob" => (Work::Search, "pattern"),
        "WebFetch" => (Work::Other, "url"),
        "WebSearch" => (Work::Other, "query"),
        "Skill" => (Work::Other, "skill"),
        _ => (Work::Other, "description"),
    };
    let starts_subagent = matches!(name, "Agent" | "Task");
    Call { ask: (!starts_subagent).then(|| ask(name, input)), ..Call::new(id, name, input.text(key), work) }
}

pub fn ask(name: &str, input: &Value) -> Ask {
    let edit = |changes: String| Ask::permission(format!("Edit {}", input.text("file_path")), Some(changes));
    match name {
        QUESTION_TOOL => Ask::question(input.items("questions").iter().map(part).collect()),
        "ExitPlanMode" => Ask::plan(input.some_text("plan")),
        "Bash" | "PowerShell" => Ask {
            reason: input.some_text("description"),
            detail: (input["dangerouslyDisableSandbox"] == true).then(|| "Outside the sandbox.".into()),
            ..Ask::command(input.text("command"))
        },
        "Write" => edit(diff("", input.text("content"))),
        "Edit" if input["replace_all"] == true => {
            edit(format!("@@ every occurrence\n{}", diff(input.text("old_string"), input.text("new_string"))))
        }
        "Edit" => edit(diff(input.text("old_string"), input.text("new_string"))),
        "Read" => Ask::permission(format!("Read {}", input.text("file_path")), None),
        _ => Ask::permission(format!("Use {name}"), Some(pretty(input))),
    }
}

fn part(question: &Value) -> Part {
    let each = |key| question.items("options").iter().map(|option| option.text(key).to_owned()).collect();
    Part {
        text: question.text("question").into(),
        options: each("label"),
        hints: each("description"),
        multiple: question["multiSelect"] == true,
    }
}

/// The same form serves a hook and the headless protocol. A plan's approval is ignored without `updatedInput`.
pub fn decision(input: &Value, answer: &Answer) -> Value {
    let mut updated = if input.is_object() { input.clone() } else { json!({}) };
    match answer {
        Answer::Deny(reason) => return json!({"behavior": "deny", "message": denial(reason)}),
        Answer::Allow(_) => {}
        Answer::Chosen(chosen) => {
            let pairs = input.items("questions").iter().zip(chosen);
            updated["answers"] = pairs.map(|(question, words)| (question.text("question"), words.join(", "))).collect();
        }
    }
    json!({"behavior": "allow", "updatedInput": updated})
}
