//! A helper over a private `codex app-server`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use turnminder_rules::fleet::Access;
use turnminder_rules::question::Answer;

use super::{connect, requests, script};
use crate::conversation::Conversation;
use crate::drive::{Driver, Event, Job, MCP_NAME, Mark, Offers, Out, Running};
use crate::json::ValueExt;

const NOT_YET: &str = "(Not answered yet. The answer will come as a message.)";

#[derive(Default)]
pub struct AppServer {
    job: Job,
    thread: String,
    signed_in: bool,
    /// What each of our calls was for.
    calls: HashMap<u64, Purpose>,
    last_call: u64,
    /// The running turn of the thread and of each subagent.
    turns: BTreeMap<String, String>,
    /// The main turn has ended, but a subagent is still at work.
    result: Option<Result<String, String>>,
    report: String,
    requests: HashMap<String, Value>,
    file_changes: HashMap<String, Value>,
    commands: BTreeMap<String, Command>,
    tokens: HashMap<String, u64>,
    subagents: BTreeSet<String>,
    /// Subagents whose first turn is still to be announced, which may be after their parent's has ended.
    spawned: BTreeSet<String>,
    /// How many of our messages are not in the conversation yet.
    unheard: usize,
    /// From an answer until it is in the conversation: the messages, by key, that would cut in before the model had it.
    held: Option<Vec<(String, String)>>,
}

struct Command {
    running: Running,
    thread: String,
    /// One that needs approval is announced before it.
    awaits_approval: bool,
}

enum Purpose {
    Initialize,
    Account,
    Models,
    Thread,
    Say(String),
    Subagent,
    /// Finds the handle of a command that is to be ended.
    End {
        item: String,
        thread: String,
    },
    Nothing,
}

impl AppServer {
    pub fn new(job: Job) -> AppServer {
        AppServer { job, ..AppServer::default() }
    }

    fn call(&mut self, purpose: Purpose, method: &str, params: Value, out: &mut Out) {
        self.last_call += 1;
        self.calls.insert(self.last_call, purpose);
        out.send(json!({"id": self.last_call, "method": method, "params": params}));
    }

    fn steer(&mut self, thread: &str, text: &str, out: &mut Out) {
        let Some(params) = self.turns.get(thread).map(|turn| requests::steer(thread, turn, text)) else { return };
        if thread == self.thread {
            self.cut_in(out);
        }
        self.call(Purpose::Nothing, "turn/steer", params, out);
    }

    fn cut_in(&mut self, out: &mut Out) {
        self.unheard += 1;
        self.release_questions(out);
    }

    /// A message cuts in on a script that waits for an answer, and the model may never read that script's result.
    fn release_questions(&mut self, out: &mut Out) {
        for (id, request) in self.requests.extract_if(|_, request| is_question_of(&self.thread, request)) {
            let not_yet = vec![vec![NOT_YET.into()]; request["params"].items("questions").len()];
            out.send(requests::reply(&request, &Answer::Chosen(not_yet)));
            out.tell(Event::Released(id));
        }
    }

    fn send_held(&mut self, out: &mut Out) {
        for (key, text) in self.held.take().unwrap_or_default() {
            self.say(&key, &text, out);
        }
    }

    fn hear_reply(&mut self, message: &Value, out: &mut Out) {
        let Some(purpose) = self.calls.remove(&message.number("id")) else { return };
        let result = &message["result"];
        match (purpose, message["error"].some_text("message")) {
            (Purpose::Say(key), Some(cause)) => out.tell(Event::Rejected { key, cause }),
            (Purpose::Say(key), None) => out.tell(Event::Accepted(key)),
            (Purpose::Initialize | Purpose::Thread, Some(cause)) => out.tell(Event::Failed(cause)),
            (Purpose::Initialize, None) => {
                out.send(json!({"method": "initialized"}));
                self.call(Purpose::Account, "account/read", json!({}), out);
            }
            (Purpose::Account, _) => {
                self.signed_in = !(result["account"].is_null() && result["requiresOpenaiAuth"] == true);
                self.call(Purpose::Models, "model/list", json!({"includeHidden": true}), out);
            }
            (Purpose::Models, _) => {
                let ids = |hidden: bool| {
                    result
                        .items("data")
                        .iter()
                        .filter(move |model| (model["hidden"] == true) == hidden)
                        .filter_map(|model| model.some_text("id"))
                };
                let mut models = connect::configured_models(&self.job.home);
                models.retain(|model| ids(false).all(|id| id != *model));
                models.extend(ids(false));
                out.tell(Event::Offers(Offers { signed_in: self.signed_in, models, also: ids(true).collect() }));
            }
            (Purpose::Thread, None) => {
                self.thread = result["thread"].text("id").to_owned();
                out.tell(Event::Ready {
                    session: self.thread.clone(),
                    transcript: result["thread"].some_text("path").map(Into::into),
                });
            }
            (Purpose::Subagent, _) => {
                out.events.extend(result["thread"].some_text("path").map(|path| Event::Subagent(path.into())))
            }
            (Purpose::End { item, thread }, _) => {
                if let Some(terminal) = result.items("data").iter().find(|terminal| terminal["itemId"] == item) {
                    let params = json!({"threadId": thread, "processId": terminal["processId"]});
                    self.call(Purpose::Nothing, "thread/backgroundTerminals/terminate", params, out);
                }
                out.tell(Event::EndMarked(Mark::Variable("CODEX_TOOL_CALL_ID", item)));
            }
            (Purpose::Nothing, _) => {}
        }
    }

    fn hear_request(&mut self, request: &Value, out: &mut Out) {
        let item = request["params"].text("itemId");
        let Some(ask) = requests::ask(request, self.file_changes.get(item).unwrap_or(&Value::Null), &self.job.cwd)
        else {
            return out.send(
                json!({"id": request["id"], "error": {"code": -32601, "message": "turnminder does not handle this"}}),
            );
        };
        self.commands.entry(item.to_owned()).and_modify(|command| command.awaits_approval = true);
        self.requests.insert(request["id"].to_string(), request.clone());
        out.tell(Event::Asked { request: Some(request["id"].to_string()), ask });
        if self.unheard > 0 {
            self.release_questions(out);
        }
    }

    fn hear_notification(&mut self, method: &str, params: &Value, out: &mut Out) {
        let thread = params.text("threadId");
        out.events.extend(method.starts_with("item/").then_some(Event::Progress));
        match method {
            "turn/started" => {
                out.events.extend((self.turns.is_empty() && self.result.is_none()).then_some(Event::TurnStarted));
                self.turns.insert(thread.to_owned(), params["turn"].text("id").to_owned());
                self.spawned.remove(thread);
                if thread == self.thread {
                    self.report.clear();
                } else if self.subagents.insert(thread.to_owned()) {
                    self.call(Purpose::Subagent, "thread/read", json!({"threadId": thread}), out);
                }
            }
            "turn/completed" => {
                self.turns.remove(thread);
                if thread == self.thread {
                    self.unheard = 0;
                    let failure = params["turn"]["error"].some_text("message");
                    self.result = Some(failure.map_or_else(|| Ok(self.report.clone()), Err));
                }
            }
            "thread/status/changed" if matches!(params["status"].text("type"), "systemError" | "notLoaded") => {
                self.spawned.remove(thread);
            }
            "item/started" => self.item_started(thread, &params["item"], out),
            "item/completed" => self.item_completed(thread, &params["item"], out),
            "serverRequest/resolved" => {
                let id = params["requestId"].to_string();
                out.events.extend(self.requests.remove(&id).map(|_| Event::Withdrawn(id)));
            }
            "thread/tokenUsage/updated" => {
                let [total, last] = ["total", "last"].map(|key| params["tokenUsage"][key].number("totalTokens"));
                // A resumed thread first repeats its old total.
                let unseen = if self.turns.contains_key(thread) { total.saturating_sub(last) } else { total };
                let more = total.saturating_sub(self.tokens.insert(thread.to_owned(), total).unwrap_or(unseen));
                out.events.extend((more > 0).then_some(Event::Tokens(more)));
            }
            "error" if params["willRetry"] == true => {
                let error = &params["error"];
                out.tell(Event::Retrying(error.some_text("additionalDetails").unwrap_or(error.text("message").into())));
            }
            _ => {}
        }
        // Usage is told once the results of a response's calls are in the conversation, if the provider gives any.
        let speaks = method == "item/started" && matches!(params["item"].text("type"), "reasoning" | "agentMessage");
        if thread == self.thread && (speaks || matches!(method, "thread/tokenUsage/updated" | "turn/completed")) {
            self.send_held(out);
        }
        let over = |result: &mut Result<_, _>| (self.turns.is_empty() && self.spawned.is_empty()) || result.is_err();
        out.events.extend(self.result.take_if(over).map(Event::TurnEnded));
    }

    fn item_started(&mut self, thread: &str, item: &Value, out: &mut Out) {
        let id = item.text("id").to_owned();
        match item.text("type") {
            "commandExecution" => {
                let running = Running {
                    id: id.clone(),
                    text: script::script_of_line(item.text("command")),
                    started: out.now,
                    ..Running::default()
                };
                self.commands.insert(
                    id,
                    Command { running, thread: thread.to_owned(), awaits_approval: item["processId"].is_null() },
                );
            }
            "fileChange" => drop(self.file_changes.insert(id, item.clone())),
            _ => {}
        }
    }

    fn item_completed(&mut self, thread: &str, item: &Value, out: &mut Out) {
        self.commands.remove(item.text("id"));
        self.file_changes.remove(item.text("id"));
        match (item.text("type"), requests::open_questions(&item["questions"])) {
            ("agentMessage", Some(ask)) => out.tell(Event::Asked { request: None, ask }),
            ("agentMessage" | "plan", None) if thread == self.thread => item.text("text").clone_into(&mut self.report),
            ("subAgentActivity", _) => match (item.text("kind"), item.text("agentThreadId")) {
                ("started", id) if !self.subagents.contains(id) => drop(self.spawned.insert(id.to_owned())),
                ("interrupted" | "completed", id) => drop(self.spawned.remove(id)),
                _ => {}
            },
            ("userMessage", _) => {
                self.unheard = self.unheard.saturating_sub(usize::from(thread == self.thread));
                out.events.extend(item.some_text("clientId").map(Event::Heard));
            }
            _ => {}
        }
    }
}

impl Driver for AppServer {
    fn arguments(&self) -> Vec<String> {
        vec!["app-server".into()]
    }

    fn variables(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn open(&mut self, out: &mut Out) {
        self.call(Purpose::Initialize, "initialize", requests::initialize(), out);
    }

    fn start(&mut self, out: &mut Out) {
        let job = &self.job;
        let (approval, sandbox) = match job.access {
            Access::Ask => ("on-request", "read-only"),
            Access::Edit => ("on-request", "workspace-write"),
            Access::Full => ("never", "danger-full-access"),
        };
        let server = json!({"command": job.program, "args": ["mcp"], "env_vars": job.variables, "default_tools_approval_mode": "approve"});
        let config = json!({
            // Trust would load the folder's own MCP servers and hooks, and with no word on it Codex would save one.
            "projects": {job.cwd.to_string_lossy(): {"trust_level": "untrusted"}},
            "features.default_mode_request_user_input": true,
            format!("mcp_servers.{MCP_NAME}"): server,
        });
        let mut params = json!({
            "cwd": job.cwd, "model": job.model, "approvalPolicy": approval, "approvalsReviewer": "user", "sandbox": sandbox,
            "developerInstructions": job.instructions, "config": config,
        });
        match &job.session {
            Some(session) => (params["threadId"], params["excludeTurns"]) = (json!(session), json!(true)),
            None => params["threadSource"] = json!("turnminder"),
        }
        self.call(
            Purpose::Thread,
            if self.job.session.is_some() { "thread/resume" } else { "thread/start" },
            params,
            out,
        );
    }

    fn hear(&mut self, message: &Value, out: &mut Out) {
        match (message["method"].as_str(), message["id"].is_null()) {
            (None, _) => self.hear_reply(message, out),
            (Some(_), false) => self.hear_request(message, out),
            (Some(method), true) => self.hear_notification(method, &message["params"], out),
        }
    }

    // On a busy thread, this steers the running turn.
    fn say(&mut self, key: &str, text: &str, out: &mut Out) {
        if let Some(held) = &mut self.held {
            return held.push((key.to_owned(), text.to_owned()));
        }
        self.cut_in(out);
        let params = json!({"threadId": self.thread, "input": requests::input(text), "clientUserMessageId": key});
        self.call(Purpose::Say(key.to_owned()), "turn/start", params, out);
    }

    fn answer(&mut self, request: &str, answer: &Answer, out: &mut Out) {
        let Some(request) = self.requests.remove(request) else { return };
        let params = &request["params"];
        if let Some(reason) = requests::reason(answer) {
            self.steer(params.text("threadId"), &reason, out);
        }
        if let (Some(command), Answer::Allow(_)) = (self.commands.get_mut(params.text("itemId")), answer) {
            (command.awaits_approval, command.running.started) = (false, out.now);
        }
        if is_question_of(&self.thread, &request) && self.turns.contains_key(&self.thread) {
            self.held.get_or_insert_default();
        }
        out.send(requests::reply(&request, answer));
    }

    fn end_command(&mut self, id: &str, why: Option<&str>, out: &mut Out) {
        let Some(thread) = self.commands.get(id).map(|command| command.thread.clone()) else { return };
        // A subagent takes no input from outside, so its parent is told.
        let (main, whose) = (self.thread.clone(), if thread == self.thread { "" } else { "A subagent's " });
        why.into_iter().for_each(|why| self.steer(&main, &format!("{whose}{why}"), out));
        let params = json!({"threadId": thread});
        self.call(Purpose::End { item: id.to_owned(), thread }, "thread/backgroundTerminals/list", params, out);
    }

    fn interrupt(&mut self, out: &mut Out) {
        self.held = None;
        for (thread, turn) in self.turns.clone() {
            self.call(Purpose::Nothing, "turn/interrupt", json!({"threadId": thread, "turnId": turn}), out);
        }
    }

    // Only the rollout has the model's calls, which tell polling a command from moving on.
    fn commands(&self, conversation: Option<&Conversation>) -> Vec<Running> {
        let view = |command: &Command| {
            let holds = |conversation: &Conversation| {
                conversation.digests().any(|digest| digest.is_held_by(command.running.started))
            };
            let unread = conversation.is_none_or(|conversation| conversation.main.digest.turn.is_none());
            let holds = self.turns.contains_key(&command.thread) && (unread || conversation.is_some_and(holds));
            Running { background: !holds, ..command.running.clone() }
        };
        self.commands.values().filter(|command| !command.awaits_approval).map(view).collect()
    }
}

fn is_question_of(thread: &str, request: &Value) -> bool {
    request["method"] == requests::QUESTION && request["params"]["threadId"] == thread
}

#[cfg(test)]
mod tests;
