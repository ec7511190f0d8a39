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
        if self.lock.is_none() && !self.take_over(core)? {
            return Ok(());
        }
        let changes = self.changes(fleet, now);
        if !changes.is_empty() || (!self.written.is_empty() && now - self.beat_at >= HEARTBEAT) {
            let observations: Vec<Observation> = changes.iter().map(Changed::observation).collect();
            core.write(|store| store.observe(&observations, now))?;
            self.beat_at = now;
        }
        for Changed { agent, name, activity, .. } in changes {
            match activity {
                Some(_) => self.written.insert(agent, (name, activity)),
                None => self.written.remove(&agent),
            };
        }
        if now - self.pruned_at >= PRUNING {
            core.write(|store| store.prune(now))?;
            self.pruned_at = now;
        }
        Ok(())
    }

    /// Returns false while another watcher records.
    fn take_over(&mut self, core: &Core) -> Result<bool> {
        let Some(lock) = core.places().try_lock(LOCK)? else { return Ok(false) };
        let peers = core.write(|store| {
            let until = store.watched_until()?;
            if until < self.watching_since {
                store.begin_gap(until)?;
            }
            store.live_peers()
        })?;
        self.written = peers.into_iter().map(|change| (change.agent, (change.name, change.after))).collect();
        self.lock = Some(lock);
        Ok(true)
    }

    fn changes(&self, fleet: &Fleet, now: Time) -> Vec<Changed> {
        let (mut changes, mut known) = (Vec::new(), 0);
        let peers = fleet.agents.iter().filter(|agent| agent.kind == AgentKind::Peer && agent.host.is_none());
        for agent in peers.filter(|agent| agent.activity.is_some()) {
            let was = self.written.get(&agent.id).and_then(|(_, activity)| *activity);
            known += usize::from(was.is_some());
            if was != agent.activity {
                // Going stale, and coming back from it, leave `since` at the turn's start.
                let by_silence = [was, agent.activity].contains(&Some(Activity::Unknown));
                let at = agent.since.filter(|_| !by_silence).unwrap_or(now).max(self.watching_since);
                changes.push(Changed {
                    agent: agent.id.clone(),
                    name: agent.name.clone(),
                    activity: agent.activity,
                    at,
                });
            }
        }
        if known < self.written.len() {
            let gone =
                self.written.iter().filter(|(id, _)| fleet.agent(id).is_none_or(|agent| agent.activity.is_none()));
            changes.extend(gone.map(|(id, (name, _))| Changed {
                agent: id.clone(),
                name: name.clone(),
                activity: None,
                at: now,
            }));
        }
        changes
    }
}

struct Changed {
    agent: String,
    name: String,
    activity: Option<Activity>,
    at: Time,
}

impl Changed {
    fn observation(&self) -> Observation<'_> {
        Observation { agent: &self.agent, name: &self.name, activity: self.activity, at: self.at }
    }
}
