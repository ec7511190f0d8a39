//! What the daemon says of the threads that it holds.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use turnminder_rules::Time;

use crate::codex::daemon::{Daemon, request_key};
use crate::codex::requests;
use crate::codex::thread::Thread;
use crate::json::ValueExt;
use crate::look::Look;

/// A frozen daemon must not hold up the other runtimes' rows for long.
const PATIENCE: Duration = Duration::from_millis(700);
const REPLAY_PATIENCE: Duration = Duration::from_millis(150);
const RETRY_AFTER: Duration = Duration::from_secs(4);
/// File times come from a coarse clock.
const TICK: Duration = Duration::from_millis(10);

/// The connection to one home's daemon, which lasts only while that holds a thread.
#[derive(Default)]
pub struct Consultant {
    daemon: Option<Daemon>,
    connected_at: Time,
    failed_at: Option<Time>,
}

impl Consultant {
    pub fn consult(&mut self, home: &Path, held: &mut [&mut Thread], look: &mut Look) {
        if held.is_empty() {
            *self = Consultant::default();
            return;
        }
        let Some(mut daemon) = self.daemon.take().or_else(|| self.connect(home, look)) else {
            held.iter_mut().for_each(|thread| thread.is_dirty |= thread.described.take().is_some());
            return;
        };
        hear_news(&mut daemon, held);
        for thread in held.iter_mut().filter(|thread| thread.is_dirty) {
            describe(&mut daemon, thread);
        }
        hear_news(&mut daemon, held);
        // Every client is subscribed to a subagent that starts or takes a turn.
        for subagent in held.iter_mut().filter(|thread| thread.is_subagent()) {
            let is_new = (self.connected_at - TICK..=look.now + TICK).contains(&subagent.loaded_at);
            subagent.is_subscribed |= is_new || subagent.is_active();
        }
        if !daemon.is_lost() && !held.iter().any(|thread| is_kept_loaded(thread)) {
            self.daemon = Some(daemon);
            return;
        }
        // Only hanging up surely ends a subscription.
        self.failed_at = daemon.is_lost().then_some(look.now);
        for thread in held {
            (thread.is_subscribed, thread.is_description_stale, thread.is_dirty) = (false, true, true);
            thread.follow_up.begin(look);
        }
        look.wants.alarm.set(Duration::ZERO);
    }

    fn connect(&mut self, home: &Path, look: &Look) -> Option<Daemon> {
        if self.failed_at.is_some_and(|at| (at..at + RETRY_AFTER).contains(&look.now)) {
            return None;
        }
        let daemon = Daemon::connect(home, PATIENCE, look.ring.clone()).ok();
        (self.connected_at, self.failed_at) = (look.now, daemon.is_none().then_some(look.now));
        daemon
    }
}

/// Whether a subscription has outlived its use, and would keep the thread from unloading.
fn is_kept_loaded(thread: &Thread) -> bool {
    thread.is_subscribed && if thread.is_subagent() { !thread.is_active() } else { thread.flags().is_empty() }
}

fn hear_news(daemon: &mut Daemon, held: &mut [&mut Thread]) {
    for news in daemon.take_news() {
        let params = &news["params"];
        let id = params.some_text("threadId").or(params["thread"].some_text("id"));
        let Some(thread) = held.iter_mut().find(|thread| Some(&thread.id) == id.as_ref()) else { continue };
        thread.is_dirty = true;
        match (news.text("method"), &mut thread.described) {
            ("thread/status/changed", Some(described)) => described["status"] = params["status"].clone(),
            ("serverRequest/resolved", _) => {
                thread.requests.retain(|(_, request, _)| request["id"] != params["requestId"])
            }
            _ if news["id"].is_null() => thread.is_description_stale = true,
            _ => note_request(daemon, thread, news),
        }
    }
}

fn note_request(daemon: &mut Daemon, thread: &mut Thread, request: Value) {
    let key = request_key(&request);
    if thread.requests.iter().any(|(known, ..)| *known == key) {
        return;
    }
    // The diff is not in the request, but in the turn's item.
    let turns = (request["method"] == requests::FILE_CHANGE).then(|| {
        daemon.call("thread/turns/list", json!({"threadId": thread.id, "limit": 1, "itemsView": "full"})).ok()
    });
    let turns = turns.flatten().unwrap_or_default();
    let item = turns["data"][0].items("items").iter().find(|item| item["id"] == request["params"]["itemId"]);
    let ask = requests::ask(&request, item.unwrap_or(&Value::Null), &thread.cwd().unwrap_or_default());
    thread.requests.extend(ask.map(|ask| (key, request, ask)));
}

fn describe(daemon: &mut Daemon, thread: &mut Thread) {
    if thread.is_description_stale {
        let Ok(mut read) = daemon.call("thread/read", json!({"threadId": thread.id})) else { return };
        let described = read["thread"].take();
        thread.is_description_stale = described["status"]["type"] == "notLoaded";
        thread.root =
            described.some_text("attachedToThreadId").or(described.some_text("sessionId")).or(thread.root.take());
        thread.described = Some(described);
    }
    // Resuming a thread from within another screen gives it that screen's port.
    if (thread.screen.is_none() || thread.screen_port.is_none()) && !thread.is_subagent() {
        let port = screen_port(daemon, thread);
        if port != thread.screen_port {
            thread.screen_port = port;
            thread.listener.take();
        }
    }
    if thread.flags().is_empty() {
        thread.requests.clear();
    } else if !thread.is_subscribed || thread.requests.is_empty() {
        fetch_requests(daemon, thread);
    }
}

fn screen_port(daemon: &mut Daemon, thread: &Thread) -> Option<u16> {
    // Without the server's name, this call would start the person's MCP servers.
    let params = json!({"threadId": thread.id, "serverName": "codex_tui", "detail": "toolsAndAuthOnly"});
    let servers = daemon.call("mcpServerStatus/list", params).ok()?;
    servers["data"][0].text("httpOrigin").rsplit_once(':')?.1.parse().ok()
}

fn fetch_requests(daemon: &mut Daemon, thread: &mut Thread) {
    if daemon.subscribe(&thread.id).is_err() {
        return;
    }
    thread.is_subscribed = true;
    let is_request = |message: &Value| !message["id"].is_null() && message["params"]["threadId"] == thread.id;
    let Some(replayed) = daemon.wait_for(REPLAY_PATIENCE, is_request) else { return };
    // Those known from an earlier connection may have been answered since.
    thread.requests.clear();
    note_request(daemon, thread, replayed);
}
