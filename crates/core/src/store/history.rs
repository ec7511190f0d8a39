//! Each real change of activity, once.

use anyhow::Result;
use rusqlite::{Connection, TransactionBehavior, params};
use turnminder_rules::fleet::{helper_id, helper_number};
use turnminder_rules::history::{self, Change, Event, KEPT_FOR, Timeline};
use turnminder_rules::team::Team;
use turnminder_rules::{Activity, Time};

use super::{Store, bodies};

const WATCHED_UNTIL: &str = "watched until";
/// Bounds the store against an agent whose state flickers for weeks.
const ROWS_KEPT: u32 = 200_000;

pub struct Observation<'a> {
    pub agent: &'a str,
    pub name: &'a str,
    pub activity: Option<Activity>,
    pub at: Time,
}

impl Store {
    pub fn observe(&mut self, observations: &[Observation], now: Time) -> Result<()> {
        let transaction = self.begin(TransactionBehavior::Immediate)?;
        observations.iter().try_for_each(|observation| note(&transaction, observation, None))?;
        transaction.execute(
            "REPLACE INTO notes VALUES (?, ?, ?)",
            params![WATCHED_UNTIL, now.0, serde_json::to_string(&now)?],
        )?;
        Ok(transaction.commit()?)
    }

    pub fn watched_until(&mut self) -> Result<Time> {
        Ok(self.note(WATCHED_UNTIL)?.unwrap_or_default())
    }

    /// The peers whose last change left them live.
    pub fn live_peers(&mut self) -> Result<Vec<Change>> {
        let mut latest: Vec<Change> = bodies(&self.connection, "SELECT body FROM latest", [])?;
        latest.retain(|change| helper_number(&change.agent).is_none());
        Ok(latest)
    }

    /// Nothing has watched the peers since `at`.
    pub fn begin_gap(&mut self, at: Time) -> Result<()> {
        let peers = self.live_peers()?;
        let transaction = self.begin(TransactionBehavior::Immediate)?;
        for peer in &peers {
            note(
                &transaction,
                &Observation { agent: &peer.agent, name: &peer.name, activity: None, at },
                Some(Event::Gap),
            )?;
        }
        Ok(transaction.commit()?)
    }

    /// The latest changes, the oldest first.
    pub fn log(&mut self, agent: Option<&str>, limit: u32) -> Result<Vec<Change>> {
        let mut changes: Vec<Change> = match agent {
            Some(agent) => {
                let sql = "SELECT body FROM history WHERE agent = ? ORDER BY at DESC, id DESC LIMIT ?";
                bodies(&self.connection, sql, params![agent, limit])?
            }
            None => bodies(&self.connection, "SELECT body FROM history ORDER BY at DESC, id DESC LIMIT ?", [limit])?,
        };
        changes.reverse();
        Ok(changes)
    }

    /// A peer's last span ends at `peers_until`, which is when a watcher last looked.
    pub fn timelines(&mut self, since: Time, peers_until: Time, now: Time) -> Result<Vec<Timeline>> {
        let within: Vec<Change> =
            bodies(&self.connection, "SELECT body FROM history WHERE at >= ? ORDER BY at, id", [since.0])?;
        let mut changes: Vec<Change> = bodies(&self.connection, "SELECT body FROM latest", [])?;
        changes.retain(|change| change.at < since);
        // Each agent's first change in the period also tells what it was doing when the period began.
        let mut begun = std::collections::HashSet::new();
        let firsts = within.iter().filter(|change| begun.insert(&change.agent));
        changes.extend(firsts.map(|first| Change { at: since, after: first.before, ..first.clone() }));
        changes.extend(within.iter().cloned());
        Ok(history::timelines(&changes, since, |agent| if helper_number(agent).is_some() { now } else { peers_until }))
    }

    /// Deletes what has expired.
    pub fn prune(&mut self, now: Time) -> Result<()> {
        let (transaction, expired) = (self.begin(TransactionBehavior::Immediate)?, (now - KEPT_FOR).0);
        transaction.execute(
            "DELETE FROM history WHERE at < ? OR id <= (SELECT max(id) FROM history) - ?",
            params![expired, ROWS_KEPT],
        )?;
        transaction.execute("DELETE FROM notes WHERE at < ?", [expired])?;
        transaction.execute("DELETE FROM told WHERE last < ?", [expired])?;
        Ok(transaction.commit()?)
    }
}

/// A helper's history is written with the change itself, so it needs no watcher and has no gaps.
pub(super) fn note_helpers(connection: &Connection, before: &Team, after: &Team) -> Result<()> {
    let activity = |team: &Team, number: &u32| {
        let helper = team.helpers.get(number)?;
        // A dispatch that fails must leave nothing behind.
        team.activity(helper).filter(|_| helper.phase != turnminder_rules::team::Phase::Starting)
    };
    for (number, helper) in
        after.helpers.iter().filter(|(number, _)| activity(before, number) != activity(after, number))
    {
        let (was, is) = (activity(before, number), activity(after, number));
        // A helper's first sign is always the start of a turn, and it never goes in mid-turn without ending it.
        let event = match (was, is) {
            (None, Some(Activity::Working)) => Some(Event::TurnStarted),
            (Some(Activity::Working | Activity::Waiting), None) => Some(Event::TurnEnded),
            _ => None,
        };
        note(
            connection,
            &Observation { agent: &helper_id(*number), name: &helper.name, activity: is, at: turnminder_os::now() },
            event,
        )?;
    }
    Ok(())
}

fn note(connection: &Connection, seen: &Observation, event: Option<Event>) -> Result<()> {
    let last: Option<Change> = bodies(connection, "SELECT body FROM latest WHERE agent = ?", [seen.agent])?.pop();
    let Some(mut change) = Change::following(last.as_ref(), seen.agent, seen.name, seen.activity, seen.at) else {
        return Ok(());
    };
    change.event = event.unwrap_or(change.event);
    let body = serde_json::to_string(&change)?;
    connection.prepare_cached("INSERT INTO history (at, agent, body) VALUES (?, ?, ?)")?.execute(params![
        change.at.0,
        seen.agent,
        body
    ])?;
    match change.after {
        Some(_) => connection.prepare_cached("REPLACE INTO latest VALUES (?, ?)")?.execute([seen.agent, &body])?,
        None => connection.prepare_cached("DELETE FROM latest WHERE agent = ?")?.execute([seen.agent])?,
    };
    Ok(())
}
