//! Looks at every runtime's sessions, and joins them with the team into a [`Fleet`].

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use turnminder_os::Local;
use turnminder_rules::notice::{self, Notice};
use turnminder_rules::peer::{self, Place, Sighting, State};
use turnminder_rules::team::{ENDED_SHOWN_FOR, Party, Team};
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Clock, Fleet, Settings, Time};
use turnminder_runtimes::conversation::Conversation;
use turnminder_runtimes::look::{Changes, Look, Ring, Wants, Watch};
use turnminder_runtimes::transcript::Depth;
use turnminder_runtimes::{RUNTIMES, Runtime, files};

use crate::Core;
use crate::places::resolved;

/// The longest that a single look waits for fresh evidence to settle.
const SETTLING_LIMIT: Duration = Duration::from_secs(2);

pub struct Survey {
    watches: Vec<Box<dyn Watch>>,
    pub peers: BTreeMap<String, Peer>,
    collisions: Option<Vec<Notice>>,
}

pub struct Peer {
    pub sighting: Arc<Sighting>,
    pub place: Place,
    /// The row, and when time alone will change it.
    row: Option<(Arc<Agent>, Option<Time>)>,
    edited: Vec<PathBuf>,
    turn_began: Option<Time>,
    /// The length of the turn that this survey saw end.
    last_turn: Option<Duration>,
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
        let found = peer::one_for_each_session(found);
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
            let agent = peer.row(team, settings, clock, alarm);
            if let Some(question) = peer.sighting.question() {
                let hooked = team.questions_of(&Party::Peer(agent.id.clone()));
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
                fleet.agents.push(Arc::new(peer::vacant(name, folder)));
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

    /// The peers that ended lately, from the transcripts that no live agent has.
    pub fn ended(&self, core: &Core, taken: &HashSet<&str>) -> Vec<Peer> {
        let since = turnminder_os::now() - ENDED_SHOWN_FOR;
        let mut found = BTreeMap::new();
        for runtime in RUNTIMES {
            let about = runtime.about();
            let seen_homes = self
                .peers
                .values()
                .filter(|peer| peer.sighting.runtime == about.name)
                .map(|peer| peer.sighting.home.clone());
            for home in seen_homes.chain([about.own_home(core.site())]).collect::<HashSet<_>>() {
                let mut transcripts = runtime.transcripts_since(&home, since);
                transcripts.sort_by_cached_key(|(_, path)| files::modified(path));
                for (session, path) in transcripts.into_iter().filter(|(session, _)| !taken.contains(session.as_str()))
                {
                    let sighting = ended_sighting(runtime, &home, session, path);
                    found.extend(sighting.filter(|ended| ended.since >= since).map(|ended| (ended.id.clone(), ended)));
                }
            }
        }
        found.into_values().map(|sighting| Peer::new(Arc::new(sighting))).collect()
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

fn ended_sighting(runtime: &dyn Runtime, home: &Path, session: String, path: PathBuf) -> Option<Sighting> {
    let cwd = runtime.starting_folder(&path).unwrap_or_default();
    let mut conversation = Conversation::new(path, &cwd, runtime.about().format, Depth::Glance);
    conversation.main.catch_up();
    let digest = &conversation.main.digest;
    Some(Sighting {
        id: format!("{}:{session}", runtime.about().name),
        runtime: runtime.about().name,
        session: Some(session),
        home: home.to_owned(),
        cwd: digest.folder.clone().filter(|folder| !folder.as_os_str().is_empty())?,
        why: "no live process has this session".into(),
        since: digest.last_sign?,
        ..conversation.sighting()
    })
}

impl Peer {
    fn new(sighting: Arc<Sighting>) -> Peer {
        Peer {
            place: place_of(&sighting.cwd),
            row: None,
            edited: sighting.edited.iter().map(|path| resolved(path)).collect(),
            turn_began: sighting.state.in_turn().then_some(sighting.since),
            last_turn: None,
            sighting,
        }
    }

    /// Returns whether the files that it has edited are others now.
    fn update(&mut self, new: &Arc<Sighting>, is_sweep: bool) -> bool {
        let old = std::mem::replace(&mut self.sighting, new.clone());
        if is_sweep || old.cwd != new.cwd || old.since != new.since {
            self.place = place_of(&new.cwd);
        }
        match new.state {
            State::Idle if old.state != State::Idle => {
                self.last_turn = self.turn_began.take().map(|began| new.since - began)
            }
            State::Idle => {}
            _ => (self.turn_began, self.last_turn) = (self.turn_began.or(Some(new.since)), None),
        }
        let is_current = |(agent, _): &mut (Arc<Agent>, _)| Arc::ptr_eq(&old, new) && agent.branch == self.place.branch;
        self.row.take_if(|row| !is_current(row));
        if old.edited != new.edited {
            self.edited = new.edited.iter().map(|path| resolved(path)).collect();
        }
        old.edited != new.edited
    }

    fn row(&mut self, team: &Team, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> Arc<Agent> {
        self.row.take_if(|(_, expires)| expires.is_some_and(|at| at <= clock.now));
        let (agent, expires) = self.row.get_or_insert_with(|| {
            let mut own = Alarm::default();
            let agent = self.sighting.agent(&self.place, settings, clock, &mut own);
            (
                Arc::new(Agent { muted: team.desk.muted.contains(&agent.id), ..agent }),
                own.0.map(|after| clock.now + after),
            )
        });
        expires.iter().for_each(|&at| alarm.set(at - clock.now));
        agent.clone()
    }

    pub fn is_shown(&self, settings: &Settings) -> bool {
        !settings.only_named || settings.name_of(&self.place.folder).is_some()
    }

    /// For a peer that has gone: whether it died in mid-turn, rather than being closed by the person.
    pub fn has_died(&self, core: &Core) -> bool {
        let runtime = turnminder_runtimes::named(self.sighting.runtime);
        self.sighting.state.in_turn() && runtime.is_ok_and(|runtime| runtime.died(&self.sighting, core.site()))
    }

    /// Its row now that it has no process, with the command that resumes it.
    pub fn ended_row(&self, core: &Core, settings: &Settings) -> Agent {
        let ended = Sighting { state: State::Ended, process: None, commands: Vec::new(), ..(*self.sighting).clone() };
        let runtime = turnminder_runtimes::named(ended.runtime).ok();
        let resume = runtime
            .zip(ended.session.as_ref())
            .map(|(runtime, session)| runtime.about().resume_command(session, &ended.cwd, &ended.home, core.site()));
        Agent { resume, ..ended.agent(&self.place, settings, &Clock::default(), &mut Alarm::default()) }
    }
}

/// Reads git's own files, since running git for each session would cost more than all the rest.
pub fn place_of(cwd: &Path) -> Place {
    let folder = resolved(cwd);
    let head = |top: &Path| {
        let pointer =
            || Some(top.join(std::fs::read_to_string(top.join(".git")).ok()?.strip_prefix("gitdir:")?.trim()));
        std::fs::read_to_string(top.join(".git/HEAD"))
            .ok()
            .or_else(|| std::fs::read_to_string(pointer()?.join("HEAD")).ok())
    };
    let found = folder.ancestors().find_map(|top| Some((top.to_owned(), head(top)?)));
    let branch = found
        .as_ref()
        .and_then(|(_, head)| head.trim().strip_prefix("ref: refs/heads/"))
        .filter(|branch| *branch != ".invalid");
    Place { branch: branch.map(String::from), project: found.as_ref().map_or(&folder, |(top, _)| top).clone(), folder }
}
