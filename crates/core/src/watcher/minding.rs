//! Tells the store what only a watcher sees: peers that died, were cleared or came back, and reminders falling due.

use turnminder_rules::Agent;
use turnminder_rules::peer::Sighting;
use turnminder_rules::team::{Helper, Team};
use turnminder_rules::time::Alarm;

use super::Watcher;
use crate::survey::Peer;

impl Watcher {
    pub(super) fn mind_team(&mut self, gone: &[Peer], alarm: &mut Alarm) {
        let (settings, clock) = (&self.view.settings, self.view.clock());
        let died = gone.iter().filter(|peer| peer.is_shown(settings) && peer.has_died(&self.core));
        let row = |peer: &Peer| Agent { since: Some(clock.now), ..peer.ended_row(&self.core, settings) };
        let fallen: Vec<Agent> = died.map(row).collect();
        let is_led = self.team.helpers.values().any(|helper| helper.dispatched_by != Default::default());
        if fallen.is_empty() && self.team.desk.fallen.is_empty() && !is_led {
            return;
        }
        let live: Vec<&Sighting> = self.survey.peers.values().map(|peer| peer.sighting.as_ref()).collect();
        let mut update = |team: &mut Team, _| {
            note_fallen(&mut team.desk.fallen, &fallen, &live);
            rebind_leads(team, &live);
            team.remind(settings, &clock, alarm);
        };
        let mut updated = self.team.clone();
        update(&mut updated, clock.now);
        if updated != self.team {
            let _ = self.core.apply(update);
            self.team = updated;
        }
    }
}

/// A peer that died is listed until its session is live again.
fn note_fallen(known: &mut Vec<Agent>, fallen: &[Agent], live: &[&Sighting]) {
    for new in fallen {
        if known.iter().all(|known| known.id != new.id) {
            known.push(new.clone());
        }
    }
    known.retain(|fallen| live.iter().all(|peer| peer.session.is_none() || peer.session != fallen.session));
}

/// A peer keeps its helpers across a clear, which changes its id, and a resume, which changes its process.
fn rebind_leads(team: &mut Team, live: &[&Sighting]) {
    let lead = |helper: &Helper| (String::from(helper.dispatched_by.clone()), helper.dispatcher_process);
    let leads: Vec<_> = team.helpers.values().map(lead).collect();
    for peer in live.iter().filter(|peer| leads.iter().any(|(id, process)| *id == peer.id || *process == peer.process))
    {
        let is_alone = live.iter().filter(|other| other.process == peer.process).count() == 1;
        team.rebind(&peer.id, peer.process, is_alone);
    }
}
