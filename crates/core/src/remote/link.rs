//! The link to one host. It reconnects by itself, and never prompts.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use turnminder_rules::action::Failure;
use turnminder_rules::{Action, Activity, Agent, Fleet, Reply, text};
use turnminder_runtimes::look::Ring;

use super::{BEAT, FromHost, PROTOCOL, ToHost, naming, write_lines};
use crate::{locked, pipe};

/// A shell that sshd starts has not read the person's profile, so the usual places are added.
const COMMAND: &str = r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin:/usr/local/bin"; exec turnminder serve'"#;
const SILENCE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(8);
/// How long an action that was sent waits for a cut link to come back.
const OUTAGE_PATIENCE: Duration = Duration::from_mins(1);

pub struct Link {
    pub host: String,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    fleet: Arc<Fleet>,
    version: String,
    /// Present while the host has told us its fleet.
    outbox: Option<Sender<ToHost>>,
    trouble: Option<(Instant, String)>,
    /// The actions under way by token, each with its result once that has come.
    pending: BTreeMap<String, (ToHost, Option<Result<Reply, Failure>>)>,
    ssh: Option<Child>,
    ring: Option<Ring>,
    is_closed: bool,
}

impl Link {
    pub fn open(host: &str) -> Arc<Link> {
        let link = Arc::new(Link { host: host.to_owned(), state: Mutex::default(), changed: Condvar::new() });
        let own = link.clone();
        std::thread::spawn(move || {
            let mut pause = FIRST_RETRY;
            while !locked(&own.state).is_closed {
                let cause = own.connect().unwrap_or_else(|error| format!("cannot run ssh: {error}"));
                pause = if locked(&own.state).outbox.is_some() { FIRST_RETRY } else { (pause * 2).min(LAST_RETRY) };
                own.update(|state| state.lose(&own.host, cause));
                std::thread::sleep(pause);
            }
        });
        link
    }

    pub fn close(&self) {
        self.update(|state| {
            state.is_closed = true;
            let _ = state.ssh.as_mut().map(Child::kill);
        });
    }

    pub fn ring_on_news(&self, ring: &Ring) {
        locked(&self.state).ring = Some(ring.clone());
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        locked(&self.state).fleet.clone()
    }

    pub fn await_first_words(&self, deadline: Instant) {
        let mut state = self.first_words(deadline);
        if state.outbox.is_none() && state.trouble.is_none() && state.ring.is_none() {
            state.lose(&self.host, "it has not answered yet".into());
        }
    }

    pub fn health(&self, deadline: Instant) -> Result<String, String> {
        let state = self.first_words(deadline);
        let trouble = || state.trouble.as_ref().map_or("it does not answer".into(), |(_, cause)| cause.clone());
        state.outbox.as_ref().map(|_| state.version.clone()).ok_or_else(trouble)
    }

    pub fn act(&self, action: Action) -> Result<Result<Reply, Failure>> {
        if let Err(cause) = self.health(Instant::now() + SILENCE) {
            bail!("{cause}");
        }
        let token = uuid::Uuid::new_v4().to_string();
        let order = ToHost::Act { token: token.clone(), action: Box::new(action) };
        // A path that is not Unicode cannot be sent.
        serde_json::to_string(&order)?;
        let mut state = locked(&self.state);
        let _ = state.outbox.as_ref().map(|outbox| outbox.send(order.clone()));
        state.pending.insert(token.clone(), (order, None));
        loop {
            let gave_up =
                state.is_closed || state.trouble.as_ref().is_some_and(|(since, _)| since.elapsed() > OUTAGE_PATIENCE);
            if gave_up || state.pending.get(&token).is_none_or(|(_, result)| result.is_some()) {
                let result = state.pending.remove(&token).and_then(|(_, result)| result);
                return result.ok_or_else(|| {
                    anyhow::anyhow!("the link was lost before an answer came, so look whether that was done")
                });
            }
            state = self.changed.wait_timeout(state, BEAT).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn first_words(&self, deadline: Instant) -> MutexGuard<'_, State> {
        let is_silent = |state: &mut State| state.outbox.is_none() && state.trouble.is_none();
        let patience = deadline.saturating_duration_since(Instant::now());
        self.changed
            .wait_timeout_while(locked(&self.state), patience, is_silent)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = locked(&self.state);
        change(&mut state);
        state.ring.iter().for_each(|ring| ring());
        self.changed.notify_all();
    }

    /// Runs one connection to its end, and returns why it ended.
    fn connect(&self) -> std::io::Result<String> {
        let mut command = Command::new("ssh");
        turnminder_os::die_with_parent(command.args([
            "-T",
            "-o",
            "BatchMode=yes",
            "-o",
            "ConnectTimeout=8",
            "--",
            &self.host,
            COMMAND,
        ]));
        let mut ssh = command
            .env("SSH_ASKPASS_REQUIRE", "never")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or(std::io::ErrorKind::BrokenPipe)?;
        locked(&self.state).ssh = Some(ssh);

        let (outbox, outgoing) = channel();
        std::thread::spawn(move || write_lines(stdin, &outgoing, || ToHost::Beat));
        let (heard, incoming) = channel();
        std::thread::spawn(move || {
            // A login script may print lines of its own.
            let mut messages = pipe::lines(stdout).filter_map(|line| serde_json::from_slice::<FromHost>(&line).ok());
            messages.try_for_each(|message| heard.send(message).ok())
        });
        let (complained, complaints) = channel();
        std::thread::spawn(move || {
            let mut words = Vec::new();
            let _ = stderr.take(1 << 16).read_to_end(&mut words);
            complained.send(String::from_utf8_lossy(&words).into_owned())
        });

        let mut known = Fleet::default();
        let cause = loop {
            match incoming.recv_timeout(SILENCE) {
                Ok(FromHost::Hello { protocol, version }) if protocol != PROTOCOL => {
                    break Some(format!(
                        "its turnminder {version} is too {} for this one; install the same version on both",
                        if protocol < PROTOCOL { "old" } else { "new" }
                    ));
                }
                Ok(FromHost::Hello { version, .. }) => locked(&self.state).version = version,
                Ok(FromHost::Delta(delta)) => {
                    known = naming::delta(*delta, &self.host).apply(&known);
                    self.update(|state| state.hear(known.clone(), &outbox));
                }
                Ok(FromHost::Reply { token, result }) => {
                    self.update(|state| drop(state.pending.entry(token).and_modify(|entry| entry.1 = Some(*result))))
                }
                Ok(FromHost::Beat) => {}
                Err(RecvTimeoutError::Timeout) => {
                    break Some(format!("it has not answered for {} seconds", SILENCE.as_secs()));
                }
                Err(RecvTimeoutError::Disconnected) => break None,
            }
        };
        let complaint =
            cause.is_none().then(|| complaints.recv_timeout(Duration::from_secs(1)).ok()).flatten().unwrap_or_default();
        std::thread::sleep(Duration::from_millis(20));
        let ssh = locked(&self.state).ssh.take();
        let code = ssh.and_then(|mut ssh| ssh.kill().and_then(|()| ssh.wait()).ok()?.code());
        Ok(cause.unwrap_or_else(|| match (code, complaint.lines().rfind(|line| !line.trim().is_empty())) {
            (Some(127), _) => "turnminder is not installed there, or is not on its PATH".into(),
            (Some(2), _) => "its turnminder is too old to be watched from here; upgrade it".into(),
            (_, Some(line)) => text::line(line, 200),
            _ => "the connection ended".into(),
        }))
    }
}

impl State {
    fn hear(&mut self, fleet: Fleet, outbox: &Sender<ToHost>) {
        if self.outbox.replace(outbox.clone()).is_none() {
            let _ = self.pending.values().try_for_each(|(order, _)| outbox.send(order.clone()));
        }
        (self.fleet, self.trouble) = (Arc::new(fleet), None);
    }

    /// Its agents stay in the list, but nothing is known of them any more.
    fn lose(&mut self, host: &str, cause: String) {
        let problem = format!("{host} cannot be reached: {cause}");
        let unknown = |agent: &Arc<Agent>| {
            let (activity, trouble) = (agent.activity.map(|_| Activity::Unknown), Some(problem.clone()));
            Arc::new(Agent {
                activity,
                trouble,
                waiting_for: None,
                doing: None,
                commands: Vec::new(),
                ..(**agent).clone()
            })
        };
        self.fleet = Arc::new(Fleet {
            agents: self.fleet.agents.iter().map(unknown).collect(),
            problems: vec![problem.clone()],
            ..Fleet::default()
        });
        self.trouble = Some((self.trouble.take().map_or_else(Instant::now, |(since, _)| since), cause));
        self.outbox = None;
    }
}
