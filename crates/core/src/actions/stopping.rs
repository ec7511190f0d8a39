//! `stop`, which returns once the keepers have gone.

use std::time::Duration;

use anyhow::Result;
use turnminder_rules::team::{Helper, Phase, Team};
use turnminder_rules::{Reply, text};

use super::Act;
use crate::keeper;

/// A keeper gives its agent a few seconds to end. After this it is ended itself.
const KEEPER_PATIENCE: Duration = Duration::from_secs(12);

impl Act<'_> {
    pub(super) fn stop(&self, numbers: &[u32]) -> Result<Reply> {
        let stop_each = |team: &mut Team, now| {
            numbers.iter().map(|&number| team.stop(self.caller, number, now)).collect::<Result<Vec<_>, _>>()
        };
        let stopped = self.core.change(stop_each)?.concat();
        self.await_keepers(&stopped)?;
        let labels: Vec<_> =
            stopped.iter().filter_map(|number| self.team.helpers.get(number)).map(Helper::label).collect();
        Ok(Reply::done(if labels.is_empty() {
            "No helper is running.".into()
        } else {
            format!("Stopped {}.", text::list(&labels, 20))
        }))
    }

    pub(super) fn stop_all(&self) -> Result<Reply> {
        let is_top = |helper: &&Helper| {
            if self.caller.is_person() {
                helper.dispatcher().number().is_none()
            } else {
                helper.dispatcher() == self.caller.party
            }
        };
        let runs = |helper: &&Helper| {
            self.team.tree(helper.number).iter().any(|number| self.team.helpers[number].phase != Phase::Stopped)
        };
        self.stop(
            &self.team.helpers.values().filter(is_top).filter(runs).map(|helper| helper.number).collect::<Vec<_>>(),
        )
    }

    /// Ends the process of a helper that is not at work, with whatever it left running.
    pub(super) fn dismiss_keeper(&self, number: u32) -> Result<()> {
        self.core.apply(|team, now| team.put_to_sleep(number, now))?;
        self.await_keepers(&[number])
    }

    fn await_keepers(&self, numbers: &[u32]) -> Result<()> {
        // One that has been given new work meanwhile keeps its keeper.
        let lingering = |team: &Team| -> Vec<Helper> {
            let lingers = |helper: &&Helper| {
                helper.keeper.is_some() && helper.phase != Phase::Idle && !team.is_busy(helper.number)
            };
            numbers.iter().filter_map(|number| team.helpers.get(number)).filter(lingers).cloned().collect()
        };
        if self.until(KEEPER_PATIENCE, |team| Ok(lingering(team).is_empty().then_some(())))?.is_none() {
            lingering(&self.core.team()?).iter().for_each(keeper::end_by_force);
            std::thread::sleep(Duration::from_millis(100));
        }
        self.core.reconciled_team().map(drop)
    }
}
