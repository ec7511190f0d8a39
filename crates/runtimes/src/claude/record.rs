//! `sessions/<pid>.json`, in which each process gives its own word on what it is doing.

use std::path::{Path, PathBuf};

use turnminder_rules::Time;

use crate::files;
use crate::json::{Lazy, lazy_struct};

/// The default stands for a file that has never been read whole.
#[derive(Default, PartialEq)]
pub struct Record {
    pub session: Option<String>,
    pub cwd: Option<PathBuf>,
    pub status: String,
    pub waiting_for: String,
    pub started: Time,
    pub status_changed: Time,
    /// The kernel's number for the start of its process.
    pub process_start: Option<u64>,
    pub given_name: Option<String>,
    pub title: Option<String>,
    pub socket: Option<PathBuf>,
    /// A spare has no conversation yet, and a parked one's has moved to another process.
    pub is_vacant: bool,
}

lazy_struct!("camelCase" Fields {
    session_id, cwd, status, waiting_for, started_at, status_updated_at, proc_start, name, name_source,
    messaging_socket_path, spare, parked_job_id,
});

pub fn path(home: &Path, pid: u32) -> PathBuf {
    home.join("sessions").join(format!("{pid}.json"))
}

/// `None` also while it is being rewritten.
pub fn read(path: &Path) -> Option<Record> {
    let content = files::read_text(path)?;
    let fields: Fields = serde_json::from_str(&content).ok()?;
    let text = |field: Lazy| field.string().filter(|text| !text.is_empty());
    let name = |source: &str| text(fields.name).filter(|_| fields.name_source.word() == source);
    Some(Record {
        session: Some(text(fields.session_id)?),
        cwd: text(fields.cwd).map(PathBuf::from),
        status: fields.status.string().unwrap_or_default(),
        waiting_for: fields.waiting_for.string().unwrap_or_default(),
        started: Time(fields.started_at.get().unwrap_or_default()),
        status_changed: Time(fields.status_updated_at.get().unwrap_or_default()),
        process_start: fields.proc_start.word().parse().ok(),
        given_name: name("user"),
        title: name("auto"),
        socket: text(fields.messaging_socket_path).map(PathBuf::from),
        is_vacant: fields.spare.is_true() || !fields.parked_job_id.value().is_null(),
    })
}
