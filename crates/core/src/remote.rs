//! Other machines: `turnminder serve` runs there through the person's own `ssh`, and speaks JSON Lines on its pipes.

mod link;
mod naming;
mod serve;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use turnminder_rules::action::Failure;
use turnminder_rules::delta::Delta;
use turnminder_rules::{Action, Fleet, Reply};
use turnminder_runtimes::look::Ring;

use self::link::Link;
pub use self::serve::serve;
use crate::locked;

const PROTOCOL: u32 = 1;
const BEAT: Duration = Duration::from_secs(2);
/// The longest that a single `status` waits for the hosts.
const FIRST_WORDS_PATIENCE: Duration = Duration::from_millis(2500);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FromHost {
    Hello { protocol: u32, version: String },
    Delta(Box<Delta>),
    Reply { token: String, result: Box<Result<Reply, Failure>> },
    Beat,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ToHost {
    /// The token lets an action be sent again after a cut link without being done twice.
    Act {
        token: String,
        action: Box<Action>,
    },
    Beat,
}

#[derive(Default)]
pub(crate) struct Hosts(Mutex<BTreeMap<String, Arc<Link>>>);

impl Hosts {
    /// Keeps a link to each of these hosts and to no other. `ring` is called when any of them has news.
    pub fn keep(&self, names: &[String], ring: Option<&Ring>) {
        let mut links = locked(&self.0);
        links.extract_if(.., |name, _| !names.contains(name)).for_each(|(_, link)| link.close());
        for name in names {
            let link = links.entry(name.clone()).or_insert_with(|| Link::open(name));
            ring.into_iter().for_each(|ring| link.ring_on_news(ring));
        }
    }

    pub fn await_first_words(&self) {
        let deadline = Instant::now() + FIRST_WORDS_PATIENCE;
        self.links().iter().for_each(|link| link.await_first_words(deadline));
    }

    pub fn add_to(&self, fleet: &mut Fleet) {
        let links = self.links();
        for remote in links.iter().map(|link| link.fleet()) {
            fleet.agents.extend(remote.agents.iter().cloned());
            fleet.questions.extend(remote.questions.iter().cloned());
            fleet.notices.extend(remote.notices.iter().cloned());
            fleet.problems.extend(remote.problems.iter().cloned());
        }
        if !links.is_empty() {
            fleet.settle();
        }
    }

    pub fn act(&self, host: &str, action: Action) -> Result<Reply> {
        let link = locked(&self.0).entry(host.to_owned()).or_insert_with(|| Link::open(host)).clone();
        let result = link.act(action).with_context(|| host.to_owned())?;
        Ok(naming::result(result, host)?)
    }

    /// Each host, with its version or what is wrong with the link.
    pub fn check(&self) -> Vec<(String, Result<String, String>)> {
        let deadline = Instant::now() + 4 * FIRST_WORDS_PATIENCE;
        self.links().iter().map(|link| (link.host.clone(), link.health(deadline))).collect()
    }

    fn links(&self) -> Vec<Arc<Link>> {
        locked(&self.0).values().cloned().collect()
    }
}

impl crate::Core {
    /// Ends the `ssh` processes, which would otherwise go on connecting after a short-lived command has exited.
    pub fn hang_up(&self) {
        self.0.hosts.keep(&[], None);
    }
}

/// Writes each message as a line, and `beat` in every silence, until the sender or the pipe has gone.
fn write_lines<T: Serialize>(mut pipe: impl Write, messages: &Receiver<T>, beat: impl Fn() -> T) -> Result<()> {
    loop {
        let message = match messages.recv_timeout(BEAT) {
            Err(RecvTimeoutError::Timeout) => beat(),
            message => message?,
        };
        pipe.write_all(format!("{}\n", serde_json::to_string(&message)?).as_bytes())?;
    }
}
