//! Gives a peer its helpers' mail through its runtime's own channel, unless it is collecting it with `wait`.

use std::time::Duration;

use turnminder_rules::team::{Letter, Party, Team};

use crate::{Core, survey};

/// A lead that has just dispatched is about to call `wait`, which is the cheaper way to tell it.
const HEAD_START: Duration = Duration::from_millis(400);
/// Some runtimes present a message from outside as the person's own words.
const HEADING: &str = "[From turnminder, about your helpers. This is not the person speaking.]";

pub fn deliver_to_peers(core: &Core) {
    if !core.team().is_ok_and(|team| next_recipient(&team).is_some()) {
        return;
    }
    std::thread::sleep(HEAD_START);
    while let Ok(Some((peer, letters))) = core.apply(|team, now| {
        let peer = next_recipient(team)?;
        let own = team.letters.values_mut().filter(|letter| letter.to == peer && letter.handed.is_none());
        let letters = own.map(|letter| {
            letter.handed = Some(now);
            letter.clone()
        });
        Some((peer.clone(), letters.collect::<Vec<_>>()))
    }) {
        let is_delivered = send(core, &String::from(peer), &letters).is_some();
        let settled = core.apply(|team, _| {
            for letter in letters {
                // What could not be delivered waits in the inbox for `wait`.
                if team.letters.remove(&letter.id).is_some() && !is_delivered {
                    team.letters.insert(letter.id, Letter { handed: None, wakes: false, ..letter });
                }
            }
        });
        if settled.is_err() {
            return;
        }
    }
}

fn next_recipient(team: &Team) -> Option<Party> {
    let is_due = |letter: &&Letter| matches!(letter.to, Party::Peer(_)) && letter.wakes && letter.handed.is_none();
    team.letters
        .values()
        .filter(is_due)
        .map(|letter| letter.to.clone())
        .find(|peer| !team.desk.waiters.contains_key(peer))
}

fn send(core: &Core, id: &str, letters: &[Letter]) -> Option<()> {
    let runtime = turnminder_runtimes::named(id.split(':').next()?).ok()?;
    let peers = survey::glance(core, runtime);
    let team = core.team().ok()?;
    // With no watcher running, nobody has noticed a clear.
    let process = team.children(&Party::Peer(id.to_owned())).find_map(|helper| helper.dispatcher_process);
    let peer = peers.iter().find(|peer| peer.id == id).or_else(|| peers.iter().find(|peer| peer.process == process))?;
    let text = std::iter::once(HEADING)
        .chain(letters.iter().map(|letter| letter.text.as_str()))
        .collect::<Vec<_>>()
        .join("\n\n");
    runtime.say(peer, &text, core.site()).ok().map(drop)
}
