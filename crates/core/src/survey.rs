//! Looks at every runtime's sessions, and joins them with the team into a [`Fleet`].

mod ended;
mod peer;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use turnminder_os::Local;
use turnminder_rules::notice::{self, Notice};
use turnminder_rules::peer::{Sighting, one_for_each_session, vacant};
use turnminder_rules::team::{Party, Team};
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Clock, Fleet, Settings};
use turnminder_runtimes::look::{Changes, Look, Ring, Wants, Watch};
use turnminder_runtimes::transcript::Depth;
use turnminder_runtimes::{RUNTIMES, Runtime};

pub use self::peer::{Peer, place_of};
use crate::Core;

/// The longest that a single look waits for fresh evidence to settle.
const SETTLING_LIMIT: Duration = Duration::from_secs(2);

pub struct Survey {
    watches: Vec<Box<dyn Watch>>,
    pub peers: BTreeMap<String, Peer>,
    collisions: Option<Vec<Notice>>,
}

impl Survey {
    pub fn new(runtimes: &[&dyn Runtime]) -> Survey {
        Survey {
            watches: runtimes.iter().map(|runtime| runtime.watch()).collect(),
            peers: BTreeMap::new(),
            collisions: None,
        }
    }

    /// One settled look at everything, with nothing watched.
    pub fn once(core: &Core) -> Survey {
        let (mut survey, began) = (Survey::new(&RUNTIMES), Instant::now());
        while survey.look(core, &Changes { sweep: true, ..Changes::default() }, None).0.unsettled
            && began.elapsed() < SETTLING_LIMIT
        {
            std::thread::sleep(Duration::from_millis(30));
        }
        survey
    }

    /// Returns what to watch next, and the peers that have gone.
    pub fn look(&mut self, core: &Core, changes: &Changes, ring: Option<Ring>) -> (Wants, Vec<Peer>) {
        let depth = if ring.is_some() { Depth::Recent } else { Depth::Glance };
        let mut look = Look::new(&Local, core.site(), turnminder_os::now(), depth, changes);
        look.ring = ring;
        let mut found = Vec::with_capacity(self.peers.len());
        self.watches.iter_mut().for_each(|watch| watch.look(&mut look, &mut found));
        let found = one_for_each_session(found);
        let live: HashSet<&str> = found.iter().map(|sighting| sighting.id.as_str()).collect();
        let mut new = Vec::new();
        for sighting in &found {
            let edits_changed = match self.peers.get_mut(&sighting.id) {
                Some(peer) if Arc::ptr_eq(&peer.sighting, sighting) && !changes.sweep => false,
                Some(peer) => peer.update(sighting, changes.sweep),
                None => {
                    new.push(sighting.clone());
                    true
                }
            };
            self.collisions.take_if(|_| edits_changed);
        }
        self.peers.extend(look.each(new, |sighting, _| (sighting.id.clone(), Peer::new(sighting))));
        let gone: Vec<Peer> =
            self.peers.extract_if(.., |id, _| !live.contains(id.as_str())).map(|(_, peer)| peer).collect();
        self.collisions.take_if(|_| !gone.is_empty());
        (look.wants, gone)
    }

    /// The settings or the team have changed, so no row can be reused.
    pub fn forget_rows(&mut self) {
        self.peers.values_mut().for_each(|peer| peer.row = None);
        self.collisions = None;
    }

    pub fn fleet(&mut self, team: &Team, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> Fleet {
        let mut fleet = Fleet { todos: team.todos.values().cloned().collect(), ..Fleet::default() };
        fleet.paused_until = team.desk.paused_until.filter(|&until| until > clock.now);
        fleet.paused_until.into_iter().for_each(|until| alarm.set(until - clock.now));
        let mut editors: Vec<(usize, &[PathBuf])> = Vec::new();
        for peer in self.peers.values_mut().filter(|peer| peer.is_shown(settings)) {
            let mut agent = peer.row(team, settings, clock, alarm);
            if let Some(question) = peer.sighting.question() {
                let hooked = team.questions_of(&Party::Peer(agent.id.clone()));
                // The hook is told what is asked, which the session's files may not say.
                if let Some(told) = hooked.first().filter(|told| told.ask.kind != question.ask.kind) {
                    Arc::make_mut(&mut agent).waiting_for = Some(told.ask.kind);
                }
                fleet.questions.extend(if hooked.is_empty() { vec![question] } else { hooked });
            }
            let was_long = |&length: &Duration| length >= settings.long_turn && !peer.sighting.interrupted;
            fleet.notices.extend(peer.last_turn.filter(was_long).map(|length| notice::turn_ended(&agent, length)));
            editors.push((fleet.agents.len(), &peer.edited));
            fleet.agents.push(agent);
        }
        for helper in team.helpers.values() {
            let mut agent = team.agent(helper);
            agent.muted = team.desk.muted.contains(&agent.id);
            fleet.questions.extend(team.questions_of(&Party::Helper(helper.number)));
            fleet.notices.extend(team.notices(helper, &agent, settings, clock, alarm));
            editors.push((fleet.agents.len(), &helper.live.edited));
            fleet.agents.push(Arc::new(agent));
        }
        let editors: Vec<_> =
            editors.into_iter().map(|(index, edited)| (fleet.agents[index].as_ref(), edited)).collect();
        fleet.notices.extend(self.collisions.get_or_insert_with(|| notice::collisions(&editors)).iter().cloned());
        for fallen in team.desk.fallen.iter().filter(|fallen| !self.peers.contains_key(&fallen.id)) {
            fleet.notices.push(notice::fallen(fallen));
            fleet.agents.push(Arc::new(Agent { muted: team.desk.muted.contains(&fallen.id), ..fallen.clone() }));
        }
        for (name, folder) in &settings.peers {
            if !fleet.agents.iter().any(|agent| agent.helper.is_none() && agent.name == *name) {
                fleet.agents.push(Arc::new(vacant(name, folder)));
            }
        }
        let asking =
            fleet.questions.iter().filter_map(|question| Some(notice::asking(fleet.agent(&question.agent)?, question)));
        let shared: Vec<Notice> =
            asking.chain(fleet.agents.iter().filter_map(|agent| notice::overdue(agent))).collect();
        fleet.notices.extend(shared);
        for notice in &mut fleet.notices {
            notice.seen = team.desk.seen.get(&notice.agent).is_some_and(|&at| at >= notice.since);
        }
        fleet.notices.retain(|notice| !(notice.seen && notice.kind.is_news()));
        fleet.settle();
        fleet
    }
}

/// The live sessions of one runtime, as they are this instant.
pub fn glance(core: &Core, runtime: &dyn Runtime) -> Vec<Arc<Sighting>> {
    let (changes, mut found) = (Changes { sweep: true, ..Changes::default() }, Vec::new());
    runtime
        .watch()
        .look(&mut Look::new(&Local, core.site(), turnminder_os::now(), Depth::Glance, &changes), &mut found);
    found
}
