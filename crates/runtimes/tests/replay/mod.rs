//! Brings a recording of `tests/rig/record.py` back to life: its files in a scratch home, its process table as a
//! [`Machine`], and Codex's daemon as a server that repeats the recorded replies.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use turnminder_os::{Environment, Machine, Process};
use turnminder_rules::peer::Sighting;
use turnminder_rules::{ProcessId, Time};
use turnminder_runtimes::look::{Changes, Look, Watch};
use turnminder_runtimes::transcript::Depth;
use turnminder_runtimes::{RUNTIMES, Site};

pub struct Scene {
    pub truths: Vec<Value>,
    pub processes: Vec<Recorded>,
    pub now: Time,
    home: TempDir,
}

#[derive(Clone, Deserialize)]
pub struct Recorded {
    pub pid: u32,
    pub start: u64,
    pub started: i64,
    pub name: String,
    ppid: u32,
    state: String,
    tty: u32,
    cwd: PathBuf,
    argv: Vec<String>,
    environment: Environment,
    files: Vec<PathBuf>,
    ports: Vec<u16>,
    pub connected: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Row {
    Truth(Value),
    Process(Recorded),
    File { path: PathBuf, modified: u64 },
    Line(Value),
    Reply(Reply),
    Now(i64),
}

#[derive(Clone, Deserialize)]
struct Reply {
    home: PathBuf,
    method: String,
    thread: String,
    result: Value,
    then: Vec<Value>,
}

impl Scene {
    pub fn names(runtime: &str) -> Vec<String> {
        let names = turnminder_runtimes::files::list(&recordings());
        let names = names.map(|path| turnminder_runtimes::files::stem(&path).to_owned());
        names.filter(|name| name.starts_with(runtime)).collect()
    }

    pub fn load(name: &str) -> Result<Scene> {
        let home = tempfile::tempdir()?;
        let root = home.path().canonicalize()?.display().to_string();
        // The runtimes' homes move. The projects' folders are only named, never read.
        let text = fs::read_to_string(recordings().join(format!("{name}.jsonl")))?
            .replace("/home/user/.", &format!("{root}/."))
            .replace(r#""HOME":"/home/user""#, &format!(r#""HOME":"{root}""#));
        let mut scene = Scene { truths: Vec::new(), processes: Vec::new(), now: Time(0), home };
        let (mut files, mut replies) = (Vec::new(), Vec::new());
        for line in text.lines() {
            match serde_json::from_str(&with_filler(line))? {
                Row::Truth(truth) => scene.truths.push(truth),
                Row::Process(process) => scene.processes.push(process),
                Row::File { path, modified } => {
                    fs::create_dir_all(path.parent().context("a file with no folder")?)?;
                    files.push((File::create(path)?, SystemTime::UNIX_EPOCH + Duration::from_millis(modified)));
                }
                Row::Line(line) => {
                    files.last().map(|(file, _)| file).context("no file")?.write_all(format!("{line}\n").as_bytes())?
                }
                Row::Reply(reply) => replies.push(reply),
                Row::Now(now) => scene.now = Time(now),
            }
        }
        files.iter().try_for_each(|(file, modified)| file.set_modified(*modified))?;
        replies.chunk_by(|a, b| a.home == b.home).try_for_each(|replies| serve(replies.to_vec()))?;
        Ok(scene)
    }

    /// One look at every runtime, as `status` takes it, but late enough for all evidence to have settled.
    pub fn look(&self, depth: Depth) -> Vec<Arc<Sighting>> {
        self.sweep(&mut RUNTIMES.map(|runtime| runtime.watch()), depth)
    }

    pub fn sweep(&self, watches: &mut [Box<dyn Watch>], depth: Depth) -> Vec<Arc<Sighting>> {
        let site =
            Site { user_home: self.home.path().into(), exchange: self.home.path().join("exchange"), ..Site::default() };
        let changes = Changes { sweep: true, ..Changes::default() };
        let mut look = Look::new(self, &site, self.now + Duration::from_secs(2), depth, &changes);
        let mut found = Vec::new();
        watches.iter_mut().for_each(|watch| watch.look(&mut look, &mut found));
        turnminder_rules::peer::one_for_each_session(found)
    }

    fn of<T: Default>(&self, pid: u32, read: impl FnOnce(&Recorded) -> T) -> T {
        self.processes.iter().find(|process| process.pid == pid).map(read).unwrap_or_default()
    }
}

impl Machine for Scene {
    fn named(&self, wanted: &dyn Fn(&str) -> bool, except: &std::collections::BTreeSet<u32>) -> Vec<Process> {
        self.processes
            .iter()
            .filter(|process| wanted(&process.name) && !except.contains(&process.pid))
            .map(Recorded::process)
            .collect()
    }

    fn process(&self, pid: u32) -> Option<Process> {
        self.of(pid, |process| Some(process.process()))
    }

    fn children(&self, pid: u32) -> Vec<Process> {
        self.processes.iter().filter(|process| process.ppid == pid).map(Recorded::process).collect()
    }

    fn arguments(&self, pid: u32) -> Vec<String> {
        self.of(pid, |process| process.argv.clone())
    }

    fn environment(&self, pid: u32) -> Environment {
        self.of(pid, |process| process.environment.clone())
    }

    fn folder(&self, pid: u32) -> Option<PathBuf> {
        self.of(pid, |process| Some(process.cwd.clone()))
    }

    fn open_files(&self, pid: u32, _: &Path) -> Vec<PathBuf> {
        self.of(pid, |process| process.files.clone())
    }

    fn listener(&self, port: u16, among: &[u32]) -> Option<u32> {
        among.iter().copied().find(|&pid| self.of(pid, |process| process.ports.contains(&port)))
    }

    fn is_connected(&self, pid: u32) -> bool {
        self.of(pid, |process| process.connected)
    }
}

impl Recorded {
    fn process(&self) -> Process {
        Process {
            id: ProcessId { pid: self.pid, start: self.start },
            parent: self.ppid,
            name: self.name.clone(),
            started: Time(self.started),
            suspended: self.state == "T",
            has_terminal: self.tty != 0,
        }
    }
}

fn recordings() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/recordings")
}

/// Turns each `<filler N>` into N bytes, so that lines are as long as they were.
fn with_filler(line: &str) -> String {
    let mut pieces = line.split("<filler ");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces
        .filter_map(|piece| piece.split_once('>'))
        .fold(first, |line, (length, rest)| line + &"x".repeat(length.parse().unwrap_or_default()) + rest)
}

fn serve(replies: Vec<Reply>) -> Result<()> {
    let folder = replies[0].home.join("app-server-control");
    fs::create_dir_all(&folder)?;
    let listener = UnixListener::bind(folder.join("app-server-control.sock"))?;
    let talk = move |stream| -> Result<()> {
        let mut socket = tungstenite::accept(stream)?;
        loop {
            let call: Value = serde_json::from_slice(&socket.read()?.into_data())?;
            let fits = |reply: &&Reply| call["method"] == reply.method && call["params"]["threadId"] == reply.thread;
            let reply = replies.iter().find(fits);
            let answer = json!({"id": call["id"], "result": reply.map(|reply| &reply.result)});
            let answer = Some(&answer).filter(|_| !call["id"].is_null());
            for message in answer.into_iter().chain(reply.iter().flat_map(|reply| &reply.then)) {
                socket.send(message.to_string().into())?;
            }
        }
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(talk(stream))));
    Ok(())
}
