//! Gives each notice, once, to the person's own command. It runs aside, so a slow one holds nothing up.

use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use turnminder_rules::notice::Notice;
use turnminder_rules::time::Alarm;
use turnminder_runtimes::look::Ring;

use super::View;
use crate::teller::{Channel, Teller};
use crate::{Core, locked};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct OnNotice {
    core: Core,
    ring: Ring,
    /// The thread starts when a command is first set.
    views: Option<Sender<View>>,
    problem: Arc<Mutex<Option<String>>>,
}

impl OnNotice {
    pub fn new(core: &Core, ring: Ring) -> OnNotice {
        OnNotice { core: core.clone(), ring, views: None, problem: Arc::default() }
    }

    pub fn problem(&self) -> Option<String> {
        locked(&self.problem).clone()
    }

    pub fn show(&mut self, view: &View) {
        if view.settings.on_notice.is_empty() {
            (self.views, *locked(&self.problem)) = (None, None);
            return;
        }
        let views = self.views.get_or_insert_with(|| {
            let (sender, views) = channel();
            let (core, ring, problem) = (self.core.clone(), self.ring.clone(), self.problem.clone());
            std::thread::spawn(move || {
                tell(
                    &core,
                    &views,
                    &Arc::new(move |outcome: Result<()>| {
                        *locked(&problem) = outcome.err().map(|error| format!("on_notice failed: {error:#}"));
                        ring();
                    }),
                );
            });
            sender
        });
        let _ = views.send(view.clone());
    }
}

fn tell(core: &Core, views: &Receiver<View>, report: &Arc<impl Fn(Result<()>) + Send + Sync + 'static>) {
    let (mut teller, mut view, mut alarm) = (Teller::new(core, Channel::Command), View::default(), Alarm::default());
    loop {
        match views.recv_timeout(std::mem::take(&mut alarm).0.unwrap_or(Duration::MAX)) {
            Ok(new) => view = views.try_iter().last().unwrap_or(new),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for notice in teller.take(&view, &mut alarm, |due, _| due) {
            let (core, view, notice, report) = (core.clone(), view.clone(), notice.clone(), report.clone());
            std::thread::spawn(move || report(run(&core, &view, &notice)));
        }
    }
}

fn run(core: &Core, view: &View, notice: &Notice) -> Result<()> {
    let [program, arguments @ ..] = view.settings.on_notice.as_slice() else { return Ok(()) };
    let Some(agent) = view.fleet.agent(&notice.agent) else { return Ok(()) };
    let mut message = json!({"kind": notice.kind, "agent": agent.id, "name": agent.name, "project": agent.project});
    agent.host.iter().for_each(|host| message["host"] = json!(host));
    if view.settings.on_notice_text {
        (message["title"], message["text"]) = (json!(notice.title), json!(notice.text));
    }
    let mut command =
        Command::new(if program.starts_with('~') { core.places().expand(program) } else { program.into() });
    command.args(arguments).envs(core.environment());
    let output = turnminder_os::output_within(&mut command, format!("{message}\n").as_bytes(), PATIENCE);
    let output = output.map_err(|error| anyhow::anyhow!("`{program}`: {error}"))?;
    if !output.status.success() {
        tracing::warn!(status = %output.status, "on_notice failed");
        bail!(
            "`{program}` ended with {}. {}",
            output.status,
            turnminder_rules::text::line(&String::from_utf8_lossy(&output.stderr), 200)
        );
    }
    Ok(())
}
