//! The fleet from a single look, for a process that watches nothing.

use std::collections::HashSet;
use std::sync::Arc;

use turnminder_rules::peer::Sighting;
use turnminder_rules::team::{ENDED_SHOWN_FOR, Helper, Phase};
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Fleet};

use crate::survey::Survey;
use crate::{Core, settings};

const FINISHED_LISTED: u32 = 200;

impl Core {
    /// The fleet now, on this machine and on the `hosts`.
    pub fn status(&self, with_ended: bool) -> Fleet {
        self.0.hosts.keep(&self.settings().hosts, None);
        let (mut fleet, _) = self.local_status(with_ended);
        self.0.hosts.await_first_words();
        self.0.hosts.add_to(&mut fleet);
        fleet
    }

    /// The fleet of this machine, and the evidence about its peers.
    pub fn local_status(&self, with_ended: bool) -> (Fleet, Vec<Arc<Sighting>>) {
        let ((settings, mut problems), (team, store_problems)) =
            (settings::load(self.places()), self.team_and_problems());
        let mut survey = Survey::once(self);
        let clock = team.clock(turnminder_os::now());
        let mut fleet = survey.fleet(&team, &settings, &clock, &mut Alarm::default());
        problems.extend(store_problems);
        fleet.problems = problems;
        let mut sightings: Vec<_> = survey.peers.values().map(|peer| peer.sighting.clone()).collect();
        if with_ended {
            let finished = self.read(|store| store.finished_helpers(FINISHED_LISTED)).unwrap_or_default();
            let of_helpers =
                team.helpers.values().chain(&finished).filter_map(|helper| helper.engine.session.as_deref());
            let taken: HashSet<&str> =
                sightings.iter().filter_map(|peer| peer.session.as_deref()).chain(of_helpers).collect();
            let mut ended = survey.ended(self, &taken);
            ended.retain(|peer| peer.is_shown(&settings));
            let is_forgotten = |session: &str| self.read(|store| store.is_forgotten(session)).unwrap_or_default();
            ended.retain(|peer| !peer.sighting.session.as_deref().is_some_and(is_forgotten));
            let is_listed = |row: &Agent| fleet.agents.iter().any(|agent| agent.session == row.session);
            let rows: Vec<Agent> =
                ended.iter().map(|peer| peer.ended_row(self, &settings)).filter(|row| !is_listed(row)).collect();
            let is_recent =
                |helper: &&Helper| helper.phase == Phase::Finished && clock.now - helper.since < ENDED_SHOWN_FOR;
            fleet.agents.extend(
                rows.into_iter()
                    .chain(finished.iter().filter(is_recent).map(|helper| team.agent(helper)))
                    .map(Arc::new),
            );
            sightings.extend(ended.into_iter().map(|peer| peer.sighting));
            fleet.settle();
        }
        (fleet, sightings)
    }
}
