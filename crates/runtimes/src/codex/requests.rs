//! The app server's requests to a person, and the replies, for helpers and peers alike.

use std::path::Path;

use serde_json::{Value, json};
use turnminder_rules::question::{Answer, Ask, Part, denial};

use super::script::script_of_line;
use crate::json::{ValueExt, diff, pretty};

pub const FILE_CHANGE: &str = "item/fileChange/requestApproval";
pub const QUESTION: &str = "item/tool/requestUserInput";

pub fn initialize() -> Value {
    let client = json!({"name": "turnminder", "version": env!("CARGO_PKG_VERSION")});
    json!({"clientInfo": client, "capabilities": {"experimentalApi": true}})
}

pub fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

pub fn steer(thread: &str, turn: &str, text: &str) -> Value {
    json!({"threadId": thread, "expectedTurnId": turn, "input": input(text)})
}

/// A refusal has no room for a reason. Sent first as a message, that reaches the model together with the refusal.
pub fn reason(answer: &Answer) -> Option<String> {
    match answer {
        Answer::Deny(reason) if !reason.is_empty() => Some(denial(reason)),
        _ => None,
    }
}

/// `None` for a request that is not for a person. `item` is the file change that a request may be about.
pub fn ask(request: &Value, item: &Value, cwd: &Path) -> Option<Ask> {
    let params = &request["params"];
    let ask = match request.text("method") {
        "item/commandExecution/requestApproval" => {
            let elsewhere =
                params.some_text("cwd").filter(|folder| Path::new(folder) != cwd).map(|folder| format!("In {folder}"));
            let extras = ["additionalPermissions", "networkApprovalContext"].map(|key| &params[key]);
            let notes: Vec<_> =
                elsewhere.into_iter().chain(extras.into_iter().filter(|extra| !extra.is_null()).map(pretty)).collect();
            Ask {
                detail: (!notes.is_empty()).then(|| notes.join("\n")),
                ..Ask::command(&script_of_line(params.text("command")))
            }
        }
        FILE_CHANGE => {
            let paths: Vec<_> = item.items("changes").iter().map(|change| change.text("path")).collect();
            let patch = |change: &Value| {
                let lines = match change["kind"].text("type") {
                    "add" => diff("", change.text("diff")),
                    "delete" => diff(change.text("diff"), ""),
                    _ => change.text("diff").to_owned(),
                };
                let moved =
                    change["kind"].some_text("move_path").map(|path| format!(" moved to {path}")).unwrap_or_default();
                format!("@@ {}{moved}\n{lines}", change.text("path"))
            };
            match paths.as_slice() {
                [] => Ask::permission("Change files", Some(pretty(params))),
                _ => Ask::permission(
                    format!("Edit {}", paths.join(", ")),
                    Some(item.items("changes").iter().map(patch).collect()),
                ),
            }
        }
        "item/permissions/requestApproval" => {
            Ask::permission("Have more permissions for this turn", Some(pretty(&params["permissions"])))
        }
        QUESTION => blocking_questions(params),
        "mcpServer/elicitation/request" => match form_fields(params).as_slice() {
            [] => Ask::permission(
                params.text("message"),
                Some(&params["_meta"]["tool_params"]).filter(|input| !input.is_null()).map(pretty),
            ),
            fields => {
                let part = |(name, field): &(&String, &Value)| Part {
                    text: format!(
                        "{} ({})",
                        params.text("message"),
                        field.some_text("title").unwrap_or((*name).clone())
                    ),
                    options: if field["type"] == "boolean" {
                        vec!["true".into(), "false".into()]
                    } else {
                        field.strings("enum")
                    },
                    ..Part::default()
                };
                Ask::question(fields.iter().map(part).collect())
            }
        },
        _ => return None,
    };
    Some(Ask { reason: params.some_text("reason"), ..ask })
}

pub fn reply(request: &Value, answer: &Answer) -> Value {
    let (params, yes) = (&request["params"], !matches!(answer, Answer::Deny(_)));
    let chosen = if let Answer::Chosen(chosen) = answer { chosen.as_slice() } else { &[] };
    let decision = if yes { "accept" } else { "decline" };
    let result = match request.text("method") {
        QUESTION => {
            let pairs = params.items("questions").iter().zip(chosen);
            json!({"answers": pairs.map(|(question, words)| (question.text("id"), json!({"answers": words}))).collect::<Value>()})
        }
        "item/permissions/requestApproval" => {
            json!({"permissions": if yes { params["permissions"].clone() } else { json!({}) }})
        }
        "mcpServer/elicitation/request" => {
            let typed = |field: &Value, text: String| {
                serde_json::from_str(&text).ok().filter(|_| field["type"] != "string").unwrap_or(Value::String(text))
            };
            let fields = form_fields(params).into_iter().zip(chosen);
            let content: Value =
                fields.map(|((name, field), words)| (name.as_str(), typed(field, words.concat()))).collect();
            json!({"action": decision, "content": content})
        }
        _ => json!({"decision": decision}),
    };
    json!({"id": request["id"], "result": result})
}

/// The words of the answers that a call has printed, which [`reply`] gave it as JSON.
pub fn answers_in(output: &str) -> String {
    let results: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let answers = results.iter().filter_map(|result| result["answers"].as_object()).flat_map(|each| each.values());
    answers.flat_map(|answer| answer.strings("answers")).collect::<Vec<_>>().join("\n")
}

fn form_fields(params: &Value) -> Vec<(&String, &Value)> {
    params["requestedSchema"]["properties"].as_object().into_iter().flatten().collect()
}

pub fn blocking_questions(params: &Value) -> Ask {
    let part = |question: &Value| {
        let each = |key| question.items("options").iter().map(|option| option.text(key).to_owned()).collect();
        Part {
            text: question.text("question").into(),
            options: each("label"),
            hints: each("description"),
            multiple: false,
        }
    };
    Ask::question(params.items("questions").iter().map(part).collect())
}

/// The questions of an agent's message, which hold nothing up.
pub fn open_questions(questions: &Value) -> Option<Ask> {
    let part = |question: &Value| Part {
        text: question.text("title").into(),
        options: question.strings("options"),
        ..Part::default()
    };
    Some(Ask::question(questions.as_array().filter(|questions| !questions.is_empty())?.iter().map(part).collect()))
}

/// The message that answers [`open_questions`], and clears them from the screen.
pub fn open_questions_reply(item: &str, ask: &Ask, chosen: &[Vec<String>]) -> String {
    let entry = |(index, (part, words)): (usize, (&Part, &Vec<String>))| {
        let id = json!(["request_user_input_async", item, index]).to_string();
        json!({"answer": words.join(", "), "question": part.text, "questionItemId": id})
    };
    let entries: Value = ask.parts().zip(chosen).enumerate().map(entry).collect();
    format!("<send_user_message_question_reply>\n{entries}\n</send_user_message_question_reply>")
}
