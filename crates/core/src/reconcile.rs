//! Repairs what a killed process left behind. Every process does this at its start, and a watcher on each sweep.

use std::time::Duration;

use anyhow::Result;
use turnminder_os::{Local, Machine};
use turnminder_rules::team::{Asked, Helper, Party, Team};
use turnminder_rules::{ProcessId, Time};

use crate::{Core, keeper, store, worktree};

/// Until then the sender is starting the keeper itself, with the environment that the person meant.
const STRANDED_AFTER: Duration = Duration::from_secs(2);
/// A letter that was being written to a peer for this long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);

impl Core {
    /// The team, once it agrees with the process table.
    pub(crate) fn reconciled_team(&self) -> Result<Team> {
        let mut team = self.team()?;
        let mut repaired = Vec::new();
        for helper in team.helpers.values() {
            let unannounced =
                helper.keeper.is_none() && helper.outcome.as_ref().is_some_and(|outcome| !outcome.announced);
            if unannounced || helper.keeper.is_some_and(|keeper| !Local.is_alive(keeper)) {
                repaired.extend(self.bury(helper)?.then_some(helper.number));
            }
        }
        let now = turnminder_os::now();
        let mut tidied = team.clone();
        tidy(&mut tidied, now);
        if tidied != team {
            self.apply(tidy)?;
        }
        if tidied != team || !repaired.is_empty() {
            team = self.team()?;
            keeper::deliver_to_peers(self);
        }
        for &number in team.helpers.keys().filter(|&&number| team.needs_keeper(number)) {
            let party = Party::Helper(number);
            if repaired.contains(&number)
                || team.inbox(&party).all(|letter| now - letter.at >= STRANDED_AFTER || letter.at > now)
            {
                keeper::start(self, number);
            }
        }
        Ok(team)
    }

    /// Watching goes on without a store, so here its trouble is reported and not returned.
    pub(crate) fn team_and_problems(&self) -> (Team, Vec<String>) {
        let (team, failure) = match self.reconciled_team() {
            Ok(team) => (team, None),
            Err(error) => (self.team().unwrap_or_default(), Some(format!("{error:#}"))),
        };
        let kept = store::kept_aside(self.places()).into_iter().map(|folder| {
            format!("A damaged store was kept in {}. Its helpers' worktrees are untouched. Delete that folder to clear this.", folder.display())
        });
        (team, failure.into_iter().chain(kept).collect())
    }

    /// Ends what a dead keeper left running and posts its obituary. Returns false if a keeper is there after all.
    fn bury(&self, helper: &Helper) -> Result<bool> {
        let Some(lock) = self.places().try_lock(&keeper::lock_name(helper.number))? else { return Ok(false) };
        if helper.keeper.is_some() {
            tracing::warn!(helper = helper.number, "its keeper died");
            keeper::end_leftovers(&helper.token);
        }
        let snapshot = worktree::look(helper).map(|(snapshot, _)| snapshot);
        self.apply(|team, now| {
            helper.keeper.into_iter().for_each(|keeper| team.keeper_gone(helper.number, keeper, now));
            team.helpers.entry(helper.number).and_modify(|helper| helper.snapshot = snapshot);
            team.announce(helper.number, now);
        })?;
        drop(lock);
        Ok(true)
    }
}

/// The processes whose exit calls for [`Core::reconciled_team`].
pub fn processes(team: &Team) -> impl Iterator<Item = ProcessId> {
    let of_helpers = team
        .helpers
        .values()
        .flat_map(|helper| [helper.keeper, helper.dispatcher_process.filter(|_| !helper.orphaned)]);
    of_helpers
        .chain(team.questions.values().map(|asked| asked.hook))
        .flatten()
        .chain(team.desk.waiters.values().copied())
}

fn tidy(team: &mut Team, now: Time) {
    team.desk.waiters.retain(|_, waiter| Local.is_alive(*waiter));
    // A hook's last word stays for a moment, since whoever answered is waiting to read it.
    let is_receipt = |asked: &Asked| asked.forwarded.is_some_and(|at| now - at < STRANDED_AFTER);
    team.questions.retain(|_, asked| is_receipt(asked) || asked.hook.is_none_or(|hook| Local.is_alive(hook)));
    let has_exited = |helper: &&Helper| {
        !helper.orphaned && helper.dispatcher_process.is_some_and(|process| !Local.is_alive(process))
    };
    for peer in team.helpers.values().filter(has_exited).map(Helper::dispatcher).collect::<Vec<_>>() {
        team.orphan(&peer);
    }
    for letter in team.letters.values_mut().filter(|letter| matches!(letter.to, Party::Peer(_))) {
        letter.wakes &= letter.handed.take_if(|handed| now - *handed > ABANDONED_AFTER).is_none();
    }
    team.tidy_desk(now);
}
