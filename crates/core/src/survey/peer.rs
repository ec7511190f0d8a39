//! One peer between looks: its folder, its row and its last turn.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use turnminder_rules::peer::{Place, Sighting, State};
use turnminder_rules::team::Team;
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Clock, Settings, Time};

use crate::Core;
use crate::places::resolved;

pub struct Peer {
    pub sighting: Arc<Sighting>,
    pub place: Place,
    /// The row, and when time alone will change it.
    pub(super) row: Option<(Arc<Agent>, Option<Time>)>,
    pub(super) edited: Vec<PathBuf>,
    turn_began: Option<Time>,
    /// The length of the turn that this survey saw end.
    pub(super) last_turn: Option<Duration>,
}

impl Peer {
    pub(super) fn new(sighting: Arc<Sighting>) -> Peer {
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
    pub(super) fn update(&mut self, new: &Arc<Sighting>, is_sweep: bool) -> bool {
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

    pub(super) fn row(&mut self, team: &Team, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> Arc<Agent> {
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
