//! A connection to the shared daemon that runs most terminals' threads.
//!
//! It never starts the daemon, and callers connect only once the daemon holds a thread: the first client to connect
//! gives its name to all later threads. It never replies to a request unless the person has answered it.

use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};
use turnminder_os::Socket;

use super::requests;
use crate::json::ValueExt;
use crate::look::Ring;

pub struct Daemon {
    writer: WebSocket<Socket>,
    incoming: Receiver<Value>,
    last_id: u64,
    patience: Duration,
    /// Notifications and requests that came while a call waited.
    news: Vec<Value>,
    is_lost: bool,
}

const NEWS: [&str; 5] =
    ["thread/status/changed", "thread/started", "thread/closed", "thread/name/updated", "serverRequest/resolved"];

impl Daemon {
    /// `ring` is called for each piece of news, and when the connection ends.
    pub fn connect(home: &Path, patience: Duration, ring: Option<Ring>) -> Result<Daemon> {
        // The link is there because a socket's path has to be short.
        let socket = Socket::connect(dunce::canonicalize(home.join("app-server-control/app-server-control.sock"))?)?;
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(patience))?;
        let config = WebSocketConfig::default().read_buffer_size(8 << 10).write_buffer_size(0);
        let opened = tungstenite::client::client_with_config("ws://localhost/", socket.try_clone()?, Some(config));
        let (mut reader, _) = opened.map_err(|_| anyhow!("Codex's daemon does not answer"))?;
        socket.set_read_timeout(None)?;
        let (sender, incoming) = channel();
        std::thread::Builder::new().name("codex daemon".into()).spawn(move || {
            while let Ok(message) = reader.read() {
                let Ok(message) = serde_json::from_slice::<Value>(&message.into_data()) else { continue };
                let (has_id, method) = (!message["id"].is_null(), message.text("method"));
                let is_news = !method.is_empty() && (has_id || NEWS.contains(&method));
                if has_id || is_news {
                    let _ = sender.send(message);
                }
                if is_news {
                    ring.iter().for_each(|ring| ring());
                }
            }
            drop(sender);
            ring.iter().for_each(|ring| ring());
        })?;
        let writer = WebSocket::from_raw_socket(socket, Role::Client, Some(config));
        let mut daemon = Daemon { writer, incoming, last_id: 0, patience, news: Vec::new(), is_lost: false };
        daemon.call("initialize", requests::initialize())?;
        daemon.send(&json!({"method": "initialized"}))?;
        Ok(daemon)
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn send(&mut self, message: &Value) -> Result<()> {
        let sent = self.writer.send(Message::text(message.to_string()));
        self.is_lost |= sent.is_err();
        sent.context("the connection to Codex's daemon broke")
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        if self.is_lost {
            bail!("Codex's daemon does not answer");
        }
        self.last_id += 1;
        let id = self.last_id;
        self.send(&json!({"id": id, "method": method, "params": params}))?;
        let reply = self.wait_for(self.patience, |message| message["method"].is_null() && message["id"] == id);
        self.is_lost |= reply.is_none();
        let mut reply = reply.context("Codex's daemon does not answer")?;
        match reply["error"].some_text("message") {
            Some(cause) => bail!("Codex refused: {cause}"),
            None => Ok(reply["result"].take()),
        }
    }

    /// Subscribing makes the daemon repeat the thread's open requests. It also keeps the thread loaded.
    pub fn subscribe(&mut self, thread: &str) -> Result<()> {
        self.call("thread/resume", json!({"threadId": thread, "excludeTurns": true})).map(drop)
    }

    /// The first message that `wanted` accepts. The others are kept as news.
    pub fn wait_for(&mut self, patience: Duration, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(index) = self.news.iter().position(&wanted) {
            return Some(self.news.remove(index));
        }
        let deadline = Instant::now() + patience;
        loop {
            let message = self.incoming.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()?;
            if wanted(&message) {
                return Some(message);
            }
            self.news.push(message);
        }
    }

    pub fn take_news(&mut self) -> Vec<Value> {
        loop {
            match self.incoming.try_recv() {
                Ok(message) => self.news.push(message),
                Err(error) => {
                    self.is_lost |= error == std::sync::mpsc::TryRecvError::Disconnected;
                    return std::mem::take(&mut self.news);
                }
            }
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.writer.get_ref().shutdown(std::net::Shutdown::Both);
    }
}

/// Names one request for good. The number in its `id` is only unique while the daemon runs.
pub fn request_key(request: &Value) -> String {
    let params = &request["params"];
    format!("{} {} {} {}", params.text("threadId"), params.text("itemId"), params.text("approvalId"), request["id"])
}
