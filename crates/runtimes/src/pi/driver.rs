//! A helper over `pi --mode rpc`, with our extension `helper.ts` loaded.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use turnminder_rules::question::{Answer, Ask, AskKind, denial};
use turnminder_rules::text::fingerprint;

use super::{dialog, gate, tools};
use crate::conversation::Conversation;
use crate::drive::{Driver, Event, Job, Mark, Offers, Out, Running};
use crate::files;
use crate::json::{ValueExt, pretty};

const EXTENSION: &str = include_str!("helper.ts");
const PREFIX: &str = "turnminder:";

#[derive(Default)]
pub struct Rpc {
    job: Job,
    extension: PathBuf,
    instructions: PathBuf,
    session: String,
    models: Vec<Value>,
    /// Messages that are not in the conversation yet: key and text.
    unheard: VecDeque<(String, String)>,
    in_turn: bool,
    result: Option<Result<String, String>>,
    /// The open dialogs, and whether each is our gate's.
    dialogs: HashMap<String, bool>,
    commands: BTreeMap<String, Running>,
}

impl Rpc {
    pub fn new(job: Job) -> Result<Rpc> {
        // Named by its content, so that keepers of two versions never write over each other's.
        let extension = job.own_folder.with_file_name(format!("pi-{}.ts", fingerprint(EXTENSION)));
        let instructions = job.own_folder.join("instructions.md");
        files::replace(&extension, EXTENSION)?;
        files::replace(&instructions, &job.instructions)?;
        let session = job.session.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Ok(Rpc { job, extension, instructions, session, ..Rpc::default() })
    }

    fn hear_response(&mut self, response: &Value, out: &mut Out) {
        let (id, data) = (response.text("id"), &response["data"]);
        match (id, response.some_text("error")) {
            ("models" | "model" | "state", Some(cause)) => out.tell(Event::Failed(cause)),
            ("models", None) => {
                self.models = data.items("models").to_vec();
                let also = self.models.iter().filter_map(|model| model.some_text("id")).collect();
                out.tell(Event::Offers(Offers {
                    signed_in: !self.models.is_empty(),
                    models: self.models.iter().map(full_name).collect(),
                    also,
                }));
            }
            ("model", None) => out.send(json!({"type": "get_state", "id": "state"})),
            ("state", None) => out.tell(Event::Ready {
                session: data.text("sessionId").into(),
                transcript: data.some_text("sessionFile").map(Into::into),
            }),
            (key, _) if self.unheard.iter().all(|(unheard, _)| unheard != key) => {}
            (key, Some(cause)) => out.tell(Event::Rejected { key: key.into(), cause }),
            (key, None) => out.tell(Event::Accepted(key.into())),
        }
    }

    fn hear_dialog(&mut self, request: &Value, out: &mut Out) {
        let id = request.text("id");
        let own =
            |key| request.text(key).strip_prefix(PREFIX).and_then(|json| serde_json::from_str::<Value>(json).ok());
        let (ask, is_gate) = match (request.text("method"), own("title")) {
            ("notify", _) => return own("message").into_iter().for_each(|note| self.command_started(&note, out)),
            ("input", Some(own)) if own["tool"].is_string() => {
                let call = tools::call("", own.text("tool"), &own["input"]);
                if gate::runs_unasked(&call, self.job.access, &self.job.cwd) {
                    return out.send(json!({"type": "extension_ui_response", "id": id, "value": "allow"}));
                }
                // A foreign question tool is a tool like any other until it opens its dialog.
                let plain = Ask::permission(format!("Use {}", call.name), Some(pretty(&own["input"])));
                (call.ask.filter(|ask| ask.kind == AskKind::Permission).or(Some(plain)), true)
            }
            ("input", Some(own)) => (tools::call("", "ask_person", &own["question"]).ask, false),
            ("select" | "confirm" | "input" | "editor", _) => (Some(dialog::ask(request)), false),
            _ => return,
        };
        self.dialogs.insert(id.to_owned(), is_gate);
        out.events.extend(ask.map(|ask| Event::Asked { request: Some(id.to_owned()), ask }));
    }

    fn command_started(&mut self, note: &Value, out: &Out) {
        let (id, input) = (note.text("started").to_owned(), &note["input"]);
        let own_limit = input["timeout"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.commands.insert(
            id.clone(),
            Running { id, text: input.text("command").into(), started: out.now, background: false, own_limit },
        );
    }

    fn hear_message(&mut self, message: &Value, out: &mut Out) {
        let blocks = message.items("content").iter().filter_map(|block| block.some_text("text"));
        let text = message.some_text("content").unwrap_or_else(|| blocks.collect::<Vec<_>>().join("\n"));
        match message.text("role") {
            "user" => {
                // One of the person's extensions may have rewritten it, and the order still holds then.
                let index = self.unheard.iter().position(|(_, sent)| *sent == text).unwrap_or(0);
                out.events.extend(self.unheard.remove(index).map(|(key, _)| Event::Heard(key)));
            }
            "assistant" => {
                let tokens = message["usage"].number("totalTokens");
                out.events.extend((tokens > 0).then_some(Event::Tokens(tokens)));
                self.result = Some(if message["stopReason"] == "error" {
                    Err(message.text("errorMessage").into())
                } else {
                    Ok(text)
                });
            }
            _ => {}
        }
    }
}

impl Driver for Rpc {
    fn arguments(&self) -> Vec<String> {
        let (extension, instructions) = (self.extension.to_string_lossy(), self.instructions.to_string_lossy());
        // `--no-approve` keeps it from the extensions and MCP servers of its folder, which the helper can write.
        let fixed = [
            "--mode",
            "rpc",
            "--no-approve",
            "--session-id",
            &self.session,
            "-e",
            &extension,
            "--append-system-prompt",
            &instructions,
        ];
        // It takes `--model` for a pattern, so one that is to be checked is set afterwards.
        let model = self.job.model.as_deref().filter(|_| !self.job.checks_model).map(|model| ["--model", model]);
        fixed.into_iter().chain(model.into_iter().flatten()).map(String::from).collect()
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("TURNMINDER_PROGRAM", self.job.program.to_string_lossy().into()), ("PI_SKIP_VERSION_CHECK", "1".into())]
    }

    fn open(&mut self, out: &mut Out) {
        out.send(json!({"type": "get_available_models", "id": "models"}));
    }

    fn start(&mut self, out: &mut Out) {
        let wanted = self.job.model.as_deref().filter(|_| self.job.checks_model);
        out.send(
            match self.models.iter().find(|model| wanted == Some(&full_name(model)) || wanted == Some(model.text("id")))
            {
                Some(model) => {
                    json!({"type": "set_model", "id": "model", "provider": model["provider"], "modelId": model["id"]})
                }
                None => json!({"type": "get_state", "id": "state"}),
            },
        );
    }

    fn hear(&mut self, message: &Value, out: &mut Out) {
        match message.text("type") {
            "response" => self.hear_response(message, out),
            "extension_ui_request" => self.hear_dialog(message, out),
            "extension_error" if message.text("event").contains("send_user_message") => {
                out.events.extend(
                    self.unheard
                        .pop_back()
                        .map(|(key, _)| Event::Rejected { key, cause: message.text("error").into() }),
                );
            }
            "agent_start" if !self.in_turn => {
                self.in_turn = true;
                out.tell(Event::TurnStarted);
            }
            "agent_settled" => {
                self.in_turn = false;
                out.tell(Event::TurnEnded(self.result.take().unwrap_or(Ok(String::new()))));
            }
            "message_update" | "tool_execution_update" => out.tell(Event::Progress),
            "message_end" => self.hear_message(&message["message"], out),
            "tool_execution_end" => {
                self.commands.remove(message.text("toolCallId"));
                out.tell(Event::Progress);
            }
            "auto_retry_start" => out.tell(Event::Retrying(message.text("errorMessage").into())),
            _ => {}
        }
    }

    fn say(&mut self, key: &str, text: &str, out: &mut Out) {
        self.unheard.push_back((key.to_owned(), text.to_owned()));
        out.send(json!({"type": "prompt", "id": key, "message": format!("/turnminder-say {}", json!(text))}));
    }

    fn answer(&mut self, request: &str, answer: &Answer, out: &mut Out) {
        let mut response = match (self.dialogs.remove(request), answer) {
            (None, _) => return,
            (Some(true), Answer::Deny(reason)) => json!({"value": denial(reason)}),
            (Some(true), _) => json!({"value": "allow"}),
            (Some(false), _) => dialog::response(answer),
        };
        (response["type"], response["id"]) = (json!("extension_ui_response"), json!(request));
        out.send(response);
    }

    fn end_command(&mut self, id: &str, why: Option<&str>, out: &mut Out) {
        let order = json!({"id": id, "why": why.unwrap_or("It was ended together with the other command.")});
        out.send(json!({"type": "prompt", "message": format!("/turnminder-end {order}")}));
        out.tell(Event::EndMarked(Mark::Variable("TURNMINDER_CALL", id.to_owned())));
    }

    fn interrupt(&mut self, out: &mut Out) {
        // Otherwise a queued message would land in the history unanswered.
        out.send(json!({"type": "clear_queue"}));
        out.send(json!({"type": "abort"}));
    }

    fn commands(&self, _: Option<&Conversation>) -> Vec<Running> {
        self.commands.values().cloned().collect()
    }
}

fn full_name(model: &Value) -> String {
    format!("{}/{}", model.text("provider"), model.text("id"))
}
