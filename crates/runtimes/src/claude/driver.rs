//! A helper over `claude -p` with stream-JSON both ways.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde_json::{Value, json};
use turnminder_rules::fleet::Access;
use turnminder_rules::question::Answer;
use turnminder_rules::watchdog::LONGEST_LIMIT;

use super::{tools, transcript};
use crate::conversation::Conversation;
use crate::drive::{Driver, Event, Job, MCP_NAME, Mark, Offers, Out, Running};
use crate::files;
use crate::json::ValueExt;

/// A command in the foreground is announced this long after it starts.
const ANNOUNCEMENT_LAG: Duration = Duration::from_secs(3);

pub struct Headless {
    job: Job,
    session: String,
    in_turn: bool,
    /// The last result of the turn. A background subagent gives several before the turn is over.
    result: Option<Result<String, String>>,
    /// The input of each open `can_use_tool` request.
    asks: HashMap<String, Value>,
    /// Bash calls that have not returned, by tool use id.
    calls: HashMap<String, Running>,
    /// Running commands by task id, each with its tool use id.
    tasks: BTreeMap<String, (String, Running)>,
    /// The response that each subagent, or the main thread, is on, and the tokens counted for it.
    responses: HashMap<String, (String, u64, u64)>,
}

impl Headless {
    pub fn new(job: Job) -> Headless {
        let session = job.session.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let (asks, calls, tasks, responses) = Default::default();
        Headless { job, session, in_turn: false, result: None, asks, calls, tasks, responses }
    }

    /// The project's own deny and ask rules, which `--setting-sources user` would drop along with its hooks.
    fn restrictions(&self) -> Value {
        let files = ["settings.json", "settings.local.json"]
            .map(|name| files::read_json(&self.job.project.join(".claude").join(name)));
        let rules =
            |key: &str| files.iter().flatten().flat_map(|file| file["permissions"].strings(key)).collect::<Vec<_>>();
        json!({"permissions": {"deny": rules("deny"), "ask": rules("ask")}})
    }

    fn control(out: &mut Out, id: &str, request: Value) {
        out.send(json!({"type": "control_request", "request_id": id, "request": request}));
    }

    fn ready(&self) -> Event {
        Event::Ready { session: self.session.clone(), transcript: None }
    }

    fn hear_response(&mut self, response: &Value, out: &mut Out) {
        match response.text("request_id") {
            "open" | "model" if response["subtype"] == "error" => {
                out.tell(Event::Failed(response.text("error").into()))
            }
            "open" => {
                let (account, models) = (&response["response"]["account"], response["response"].items("models"));
                let names = |key: &'static str| models.iter().filter_map(move |model| model.some_text(key));
                let signed_out = account["tokenSource"] == "none"
                    && account["apiKeySource"].is_null()
                    && account["apiProvider"] == "firstParty";
                let settings = files::read_json(&self.job.home.join("settings.json")).unwrap_or_default();
                let own = settings.some_text("model").into_iter().chain(settings.strings("availableModels"));
                let also = names("resolvedModel").chain(own).collect();
                out.tell(Event::Offers(Offers { signed_in: !signed_out, models: names("value").collect(), also }));
            }
            "model" => out.tell(self.ready()),
            _ => {}
        }
    }

    fn hear_request(&mut self, id: &str, request: &Value, out: &mut Out) {
        if request["subtype"] != "can_use_tool" {
            let response = json!({"subtype": "error", "request_id": id, "error": "turnminder does not handle this"});
            return out.send(json!({"type": "control_response", "response": response}));
        }
        self.asks.insert(id.to_owned(), request["input"].clone());
        out.tell(Event::Asked {
            request: Some(id.to_owned()),
            ask: tools::ask(request.text("tool_name"), &request["input"]),
        });
    }

    fn hear_system(&mut self, message: &Value, out: &mut Out) {
        match (message.text("subtype"), message.text("state")) {
            ("session_state_changed", "idle") if self.in_turn => {
                self.in_turn = false;
                self.result.take().into_iter().for_each(|result| out.tell(Event::TurnEnded(result)));
            }
            ("session_state_changed", "running") if !self.in_turn => {
                self.in_turn = true;
                out.tell(Event::TurnStarted);
            }
            ("task_started", _) if message["task_type"] == "local_bash" => {
                let (id, call) = (message.text("task_id"), message.text("tool_use_id"));
                let background = message["is_backgrounded"] == true;
                let known = self
                    .calls
                    .get(call)
                    .cloned()
                    .unwrap_or_else(|| Running { text: message.text("description").into(), ..Running::default() });
                let started = if background { out.now } else { known.started.max(out.now - ANNOUNCEMENT_LAG) };
                self.tasks.insert(
                    id.to_owned(),
                    (call.to_owned(), Running { id: id.to_owned(), started, background, ..known }),
                );
            }
            ("task_notification", _) => drop(self.tasks.remove(message.text("task_id"))),
            ("api_retry", _) => {
                let (status, error) = (message.number("error_status"), message.text("error"));
                let words = if status == 0 {
                    format!("no connection to the API ({error})")
                } else {
                    format!("API error {status} ({error})")
                };
                // It would try a bad key ten times, over minutes. The first retry may be a token's renewal.
                let hopeless = matches!(status, 401 | 403) && message.number("attempt") > 1;
                out.tell(if hopeless { Event::TurnEnded(Err(words)) } else { Event::Retrying(words) });
            }
            _ => {}
        }
    }

    fn hear_message(&mut self, line: &Value, out: &mut Out) {
        let message = &line["message"];
        if line["type"] == "assistant" && line["error"].is_null() {
            let (tokens, context) = transcript::tokens(&message["usage"]);
            self.count(line, Some((message.text("id"), context)), tokens - context, out);
        }
        for block in message.items("content") {
            match block.text("type") {
                "tool_use" if block["input"]["command"].is_string() => {
                    let own_limit = block["input"]["timeout"].as_u64().map(Duration::from_millis);
                    let call = Running {
                        text: block["input"].text("command").into(),
                        started: out.now,
                        own_limit,
                        ..Running::default()
                    };
                    self.calls.insert(block.text("id").to_owned(), call);
                }
                // A command that outlives its call is one that the model has moved on from.
                "tool_result" => {
                    self.calls.remove(block.text("tool_use_id"));
                    let left = self.tasks.values_mut().filter(|(call, _)| call == block.text("tool_use_id"));
                    left.for_each(|(_, running)| running.background = true);
                }
                _ => {}
            }
        }
    }

    /// Each line of a response repeats its usage, and only the stream's last event has all of the output.
    fn count(&mut self, line: &Value, response: Option<(&str, u64)>, output: u64, out: &mut Out) {
        let (id, context, counted) = self.responses.entry(line.text("parent_tool_use_id").to_owned()).or_default();
        if let Some((new, new_context)) = response.filter(|(new, _)| new != id) {
            (*id, *context, *counted) = (new.to_owned(), new_context, 0);
        }
        let more = context.saturating_add(output).saturating_sub(*counted);
        *counted += more;
        out.events.extend((more > 0).then_some(Event::Tokens(more)));
    }
}

impl Driver for Headless {
    fn arguments(&self) -> Vec<String> {
        let mode = if self.job.access == Access::Ask { "manual" } else { "acceptEdits" };
        let server = json!({"command": self.job.program, "args": ["mcp"], "alwaysLoad": true});
        let mut arguments: Vec<String> = [
            "-p",
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--verbose",
            "--include-partial-messages",
            "--permission-prompt-tool=stdio",
            // Otherwise it runs the hooks and MCP servers of its folder, which the helper can write.
            "--setting-sources=user",
            // `connect`'s plugin would offer the same tools a second time.
            "--disallowedTools=mcp__plugin_turnminder_turnminder",
        ]
        .map(String::from)
        .into();
        arguments.extend([
            format!("--permission-mode={mode}"),
            format!("--settings={}", self.restrictions()),
            format!("--mcp-config={}", json!({"mcpServers": {MCP_NAME: server}})),
            format!("--allowedTools=mcp__{MCP_NAME}"),
            format!("--{}={}", if self.job.session.is_some() { "resume" } else { "session-id" }, self.session),
        ]);
        // It lists whatever model it is started with, so one that is to be checked is set afterwards.
        arguments
            .extend(self.job.model.as_ref().filter(|_| !self.job.checks_model).map(|model| format!("--model={model}")));
        arguments
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        // Its own timeout would only move a hung command to the background, out of the watchdog's sight.
        let never = (LONGEST_LIMIT + Duration::from_mins(1)).as_millis().to_string();
        vec![
            ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1".into()),
            ("CLAUDE_CODE_ENTRYPOINT", "turnminder".into()),
            ("BASH_DEFAULT_TIMEOUT_MS", never.clone()),
            ("BASH_MAX_TIMEOUT_MS", never),
        ]
    }

    fn open(&mut self, out: &mut Out) {
        Headless::control(out, "open", json!({"subtype": "initialize", "appendSystemPrompt": self.job.instructions}));
    }

    fn start(&mut self, out: &mut Out) {
        match self.job.model.as_ref().filter(|_| self.job.checks_model) {
            Some(model) => Headless::control(out, "model", json!({"subtype": "set_model", "model": model})),
            None => out.tell(self.ready()),
        }
    }

    fn hear(&mut self, message: &Value, out: &mut Out) {
        match message.text("type") {
            "control_response" => self.hear_response(&message["response"], out),
            "control_request" => self.hear_request(message.text("request_id"), &message["request"], out),
            "control_cancel_request" => {
                self.asks.remove(message.text("request_id"));
                out.tell(Event::Withdrawn(message.text("request_id").into()));
            }
            "command_lifecycle" => out.tell(match message.text("state") {
                "queued" => Event::Accepted(message.text("command_uuid").into()),
                "started" | "completed" => Event::Heard(message.text("command_uuid").into()),
                _ => return,
            }),
            "system" => self.hear_system(message, out),
            "assistant" | "user" => {
                out.tell(Event::Progress);
                self.hear_message(message, out);
            }
            "stream_event" => {
                out.tell(Event::Progress);
                if message["event"]["type"] == "message_delta" {
                    self.count(message, None, message["event"]["usage"].number("output_tokens"), out);
                }
            }
            "result" if message["is_error"] == true => {
                let words = message.some_text("result").unwrap_or_else(|| message.strings("errors").join("; "));
                if self.in_turn { self.result = Some(Err(words)) } else { out.tell(Event::Failed(words)) }
            }
            // A resumed session that had background commands opens with an empty result.
            "result" if message["num_turns"] == 0 && self.result.is_some() => {}
            "result" => self.result = Some(Ok(message.text("result").into())),
            _ => {}
        }
    }

    fn say(&mut self, key: &str, text: &str, out: &mut Out) {
        // Without `client_composed` it would run slash commands and attach the files that follow an `@`.
        out.send(
            json!({"type": "user", "uuid": key, "client_composed": true, "message": {"role": "user", "content": text}}),
        );
    }

    fn answer(&mut self, request: &str, answer: &Answer, out: &mut Out) {
        let Some(input) = self.asks.remove(request) else { return };
        let response =
            json!({"subtype": "success", "request_id": request, "response": tools::decision(&input, answer)});
        out.send(json!({"type": "control_response", "response": response}));
    }

    fn end_command(&mut self, id: &str, why: Option<&str>, out: &mut Out) {
        // Sent first, it reaches the model together with the command's result.
        why.into_iter().for_each(|why| self.say(&uuid::Uuid::new_v4().to_string(), why, out));
        Headless::control(out, id, json!({"subtype": "stop_task", "task_id": id}));
        out.tell(Event::EndMarked(Mark::Output(format!("{id}.output"))));
    }

    fn interrupt(&mut self, out: &mut Out) {
        Headless::control(out, "interrupt", json!({"subtype": "interrupt", "cancel_queued": true}));
    }

    fn commands(&self, _: Option<&Conversation>) -> Vec<Running> {
        self.tasks.values().map(|(_, running)| running.clone()).collect()
    }
}
