//! Sends a message to a session in a terminal, through its messaging socket.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use turnminder_rules::action::Delivery;
use turnminder_rules::peer::{Sighting, State};

use super::{record, transcript};

const RECEIPT_PATIENCE: Duration = Duration::from_secs(4);

pub fn say(peer: &Sighting, text: &str) -> Result<Delivery> {
    let record = peer.process.and_then(|process| record::read(&record::path(&peer.home, process.pid)));
    let record = record.context("its session file cannot be read")?;
    let socket = record.socket.context("this session takes no messages from outside")?;
    let session = peer.session.as_deref().unwrap_or_default();
    let path = || transcript::locate(&peer.home, session, &peer.cwd);
    let offset = path().and_then(|path| path.metadata().ok()).map_or(0, |metadata| metadata.len());
    let line = json!({"type": "user", "session_id": session, "message": {"role": "user", "content": text}});
    turnminder_os::send_local(&socket, format!("{line}\n").as_bytes()).context("cannot reach its messaging socket")?;

    // Nothing comes back on the socket, even when the message is refused. The receipt is in the transcript.
    let began = Instant::now();
    let mut receipt = None;
    while began.elapsed() < RECEIPT_PATIENCE && !matches!(receipt, Some(Delivery::Delivered)) {
        std::thread::sleep(Duration::from_millis(30));
        receipt = path().and_then(|path| find_receipt(&path, offset, text));
        if receipt.is_some() && peer.state != State::Idle {
            break;
        }
    }
    match receipt {
        Some(delivery) => Ok(delivery),
        None => bail!("Claude Code did not take the message; its `crossSessionInbound` setting may hold or refuse it"),
    }
}

fn find_receipt(transcript: &Path, offset: u64, text: &str) -> Option<Delivery> {
    let (mut file, mut appended) = (File::open(transcript).ok()?, Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(16 << 20).read_to_end(&mut appended).ok()?;
    let lines = appended.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let has_text = |content: &Value| content.as_str().is_some_and(|content| content.contains(text.trim()));
    let mut receipt = None;
    for line in lines {
        if (line["origin"]["kind"] == "peer" && has_text(&line["message"]["content"]))
            || has_text(&line["attachment"]["prompt"])
        {
            return Some(Delivery::Delivered);
        }
        if line["type"] == "queue-operation" && has_text(&line["content"]) {
            receipt = Some(Delivery::Queued);
        }
    }
    receipt
}
