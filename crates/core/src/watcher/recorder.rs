//! Writes the peers' history. Of several watchers, the one that holds a lock does it.

use std::collections::HashMap;
use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use turnminder_rules::fleet::AgentKind;
use turnminder_rules::time::Nap;
use turnminder_rules::{Activity, Fleet, Time};

use crate::Core;
use crate::store::Observation;

pub const LOCK: &str = "recorder";
/// After a crash, the gap begins at most this long before it.
const HEARTBEAT: Duration = Duration::from_secs(30);
const PRUNING: Duration = Duration::from_hours(1);

pub struct Recorder {
    lock: Option<File>,
    watching_since: Time,
    /// The name and activity last written for each peer.
    written: HashMap<String, (String, Option<Activity>)>,
    beat_at: Time,
    pruned_at: Time,
}

impl Recorder {
    pub fn new() -> Recorder {
        Recorder {
            lock: None,
            watching_since: turnminder_os::now(),
            written: HashMap::new(),
            beat_at: Time(0),
            pruned_at: Time(0),
        }
    }

    pub fn record(&mut self, core: &Core, fleet: &Fleet, now: Time) {
        if self.try_record(core, fleet, now).is_err() {
            // Starting afresh marks the time until the store works again as a gap.
            (self.lock, self.watching_since) = (None, now);
        }
    }

    pub fn nap(&mut self, core: &Core, nap: Nap) {
        if self.lock.is_some() {
            let _ = core.write(|store| store.begin_gap(nap.from));
        }
        self.written.clear();
        self.watching_since = nap.to;
    }

    pub fn stop(&self, core: &Core) {
        if self.lock.is_some() {
            let _ = core.write(|store| store.observe(&[], turnminder_os::now()));
        }
    }

    fn try_record(&mut self, core: &Core, fleet: &Fleet, now: Time) -> Result<()> {
        if self.lock.is_none() {
            let Some(lock) = core.places().try_lock(LOCK)? else { return Ok(()) };
            let peers = core.write(|store| {
                let until = store.watched_until()?;
                if until < self.watching_since {
                    store.begin_gap(until)?;
                }
                store.live_peers()
            })?;
            self.written = peers.into_iter().map(|change| (change.agent, (change.name, change.after))).collect();
            self.lock = Some(lock);
        }
        let peers = fleet
            .agents
            .iter()
            .filter(|agent| agent.kind == AgentKind::Peer && agent.host.is_none() && agent.activity.is_some());
        let (mut observations, mut known) = (Vec::new(), 0);
        for agent in peers {
            let written = self.written.get(&agent.id);
            known += usize::from(written.is_some());
            if written.is_none_or(|(_, activity)| *activity != agent.activity) {
                // Going stale, and coming back from it, leave `since` at the turn's start.
                let by_silence = agent.activity == Some(Activity::Unknown)
                    || written.is_some_and(|(_, was)| *was == Some(Activity::Unknown));
                let at = agent.since.filter(|_| !by_silence).unwrap_or(now).max(self.watching_since);
                observations.push(Observation { agent: &agent.id, name: &agent.name, activity: agent.activity, at });
            }
        }
        let is_gone =
            |id: &String| known < self.written.len() && fleet.agent(id).is_none_or(|agent| agent.activity.is_none());
        let gone: Vec<(String, String)> = self
            .written
            .iter()
            .filter(|(id, _)| is_gone(id))
            .map(|(id, (name, _))| (id.clone(), name.clone()))
            .collect();
        observations.extend(gone.iter().map(|(agent, name)| Observation { agent, name, activity: None, at: now }));
        if !observations.is_empty() || (!self.written.is_empty() && now - self.beat_at >= HEARTBEAT) {
            core.write(|store| store.observe(&observations, now))?;
            self.beat_at = now;
        }
        for seen in observations {
            match seen.activity {
                Some(_) => self.written.insert(seen.agent.to_owned(), (seen.name.to_owned(), seen.activity)),
                None => self.written.remove(seen.agent),
            };
        }
        if now - self.pruned_at >= PRUNING {
            core.write(|store| store.prune(now))?;
            self.pruned_at = now;
        }
        Ok(())
    }
}
