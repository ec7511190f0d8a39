//! Carries out an [`Action`], for whichever front end sent it.

mod answering;
mod commands;
mod dispatching;
mod messages;
mod personal;
mod placing;
mod queries;
mod stopping;
mod work;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use turnminder_rules::action::Target;
use turnminder_rules::fleet::helper_number;
use turnminder_rules::peer::Sighting;
use turnminder_rules::team::{Caller, Helper, Party, Phase, Team};
use turnminder_rules::{Action, Agent, Reply, text};

use crate::bell::Bell;
use crate::{Core, survey};

/// One action under way.
struct Act<'a> {
    core: &'a Core,
    caller: &'a Caller,
    team: Team,
}

enum Found {
    Helper(Box<Helper>),
    /// The sighting is absent for a named folder where nothing runs.
    Peer(Box<Agent>, Option<Arc<Sighting>>),
}

impl Core {
    pub fn act(&self, mut action: Action, caller: &Caller) -> Result<Reply> {
        if let Some(host) = self.route(&mut action, caller)? {
            caller.must_be_person("act on another machine")?;
            return self.0.hosts.act(&host, action);
        }
        if let Action::Status { all } = action {
            return Ok(Reply::Fleet(Box::new(self.status(all == Some(true)))));
        }
        // Much can be done with peers while the store is out of use, and a change reports its own failure.
        let act = Act { core: self, caller, team: self.reconciled_team().or_else(|_| self.team()).unwrap_or_default() };
        let is_set = |flag: Option<bool>| flag == Some(true);
        match action {
            Action::Dispatch(dispatch) => act.dispatch(*dispatch),
            Action::Retry { agent, runtime, model, unlisted_model } => {
                act.retry(&agent, &runtime, model, is_set(unlisted_model))
            }
            Action::Models { runtime } => act.models(&runtime),
            Action::Say { agent, text, todos } => act.say(&agent, &text, &todos.unwrap_or_default()),
            Action::Wait { agents, timeout } => act.wait(&agents.unwrap_or_default(), timeout.as_deref()),
            Action::Resume { agent } => act.resume(&agent, None),
            Action::Extend { agent, command, max_tokens: None, max_time: None } => {
                act.allow_longer(&agent, command.as_deref())
            }
            Action::Extend { agent, max_tokens, max_time, .. } => {
                act.resume(&agent, dispatching::budget(max_tokens, max_time.as_deref())?)
            }
            Action::EndCommand { agent, command } => act.end_command(&agent, command.as_deref()),
            Action::Stop { agent } => act.stop(&[act.helper(&agent)?.number]),
            Action::StopAll {} => act.stop_all(),
            Action::Take { agent, send_back } if is_set(send_back) => act.send_back(&agent),
            Action::Take { agent, .. } => act.take(&agent),
            Action::Finish { agent, drop } => act.finish(&agent, is_set(drop)),
            Action::Keep { agent } => act.keep(&agent),
            Action::Forget { agent } => act.forget(&agent),
            Action::Diff { agent } => crate::worktree::diff(&act.helper(&agent)?).map(Reply::Diff),
            Action::Peers {} => Ok(act.peers()),
            Action::Show { agent } => act.show(&agent),
            Action::Conversation { agent } => act.conversation(&agent),
            Action::Log { agent } => act.log(agent.as_ref()),
            Action::Timelines { since } => act.timelines(since),
            Action::Questions {} => Ok(act.questions()),
            Action::Answer { question, answers } => act.answer(&question.0, &answers),
            Action::TodoAdd { text, project } => {
                let project = act.project(project)?;
                self.change(|team, _| team.add_todo(project, &text)).map(Reply::Todo)
            }
            Action::TodoList { project, all } => act.todos(&act.project(project)?, is_set(all)),
            Action::TodoClose { todo } => self.change(|team, now| team.close_todo(caller, todo, now)).map(Reply::Todo),
            Action::Done { todo, text } => {
                self.change(|team, now| team.mark_done(caller, todo, &text, now)).map(Reply::Todo)
            }
            Action::Choices {} => Ok(act.choices()),
            Action::Settings {} => Ok(Reply::Settings(crate::settings::view(self.places()))),
            personal => act.personal(personal),
        }
    }

    /// The host that an action is for, if it is not this machine. The action is rewritten in that host's own terms.
    fn route(&self, action: &mut Action, caller: &Caller) -> Result<Option<String>> {
        let hosts = self.settings().hosts;
        if let Action::On { host, inner } = action.clone() {
            if !hosts.contains(&host) {
                bail!("\"{host}\" is not among the `hosts` in the settings");
            }
            *action = *inner;
            return Ok(Some(host));
        }
        let Some(target) = action.target_mut().filter(|_| !hosts.is_empty()) else { return Ok(None) };
        let is_plain_name = !target.0.contains([':', '@']) && helper_number(&target.0).is_none();
        if is_plain_name && caller.is_person() && self.local_status(false).0.find(&target.0).is_err() {
            *target = self.status(false).find(&target.0).map_or(target.clone(), Target::from);
        }
        let Some((own, host)) = target.0.split_once('@').filter(|(_, host)| hosts.iter().any(|known| known == host))
        else {
            return Ok(None);
        };
        let host = host.to_owned();
        *target = own.into();
        Ok(Some(host))
    }
}

impl Act<'_> {
    /// A helper, finished or not, or `None` if the target is not one.
    fn try_helper(&self, target: &Target) -> Result<Option<Helper>> {
        let Some(number) = self.team.number_of(target.0.trim()) else { return Ok(None) };
        let stored = || {
            self.core
                .read(|store| store.helper(number))
                .map(|helper| helper.filter(|helper| helper.phase != Phase::Failed))
        };
        let helper = self.team.helpers.get(&number).cloned().map_or_else(stored, |helper| Ok(Some(helper)))?;
        Ok(Some(helper.map_or_else(|| self.team.helper(number).cloned(), Ok)?))
    }

    fn helper(&self, target: &Target) -> Result<Helper> {
        let by_name = || self.finished_named(&target.0);
        let helper = self.try_helper(target)?.map_or_else(by_name, |helper| Ok(Some(helper)))?;
        helper.with_context(|| {
            format!("no helper is called \"{}\"; `turnminder status` lists them", text::line(&target.0, 80))
        })
    }

    fn finished_named(&self, name: &str) -> Result<Option<Helper>> {
        Ok(self
            .core
            .read(|store| store.finished_helpers(200))?
            .into_iter()
            .find(|helper| helper.name == name && helper.phase == Phase::Finished))
    }

    fn find(&self, target: &Target) -> Result<Found> {
        let is_exact = helper_number(target.0.trim()).is_some() || !self.caller.is_person();
        if let Some(helper) = is_exact.then(|| self.try_helper(target)).transpose()?.flatten() {
            return Ok(Found::Helper(Box::new(helper)));
        }
        let (mut fleet, mut peers) = self.core.local_status(false);
        // A peer that died is in the fleet, but its transcript is found only among the ended.
        let has_died = |agent: &Agent| agent.helper.is_none() && agent.activity.is_none() && agent.session.is_some();
        if fleet.find(&target.0).ok().is_none_or(has_died) {
            (fleet, peers) = self.core.local_status(true);
        }
        match fleet.find(&target.0)? {
            Agent { helper: Some(_), id, .. } => Ok(Found::Helper(Box::new(self.helper(&id.as_str().into())?))),
            agent => {
                let is_same = |peer: &Arc<Sighting>| {
                    peer.id == agent.id || (agent.session.is_some() && peer.session == agent.session)
                };
                Ok(Found::Peer(Box::new(agent.clone()), peers.into_iter().find(is_same)))
            }
        }
    }

    /// The project of `folder`, by default the caller's own. A helper's worktree belongs to that helper's project.
    fn project(&self, folder: Option<PathBuf>) -> Result<PathBuf> {
        let folder = self.folder(folder)?;
        let owner =
            self.team.helpers.values().find(|helper| helper.worktree.is_some() && folder.starts_with(&helper.cwd));
        Ok(owner.map_or_else(|| survey::place_of(&folder).project, |helper| helper.project.clone()))
    }

    fn folder(&self, folder: Option<PathBuf>) -> Result<PathBuf> {
        let own = match self.caller.party {
            Party::Helper(number) => Ok(self.team.helper(number)?.cwd.clone()),
            _ => std::env::current_dir().context("the current folder is gone; name one with --project"),
        };
        let folder = match folder {
            Some(folder) if folder.starts_with("~") || folder.is_absolute() => {
                self.core.places().expand(&folder.to_string_lossy())
            }
            other => crate::places::resolved(&own?.join(other.unwrap_or_default())),
        };
        if !folder.is_dir() {
            bail!("{} is not a folder", folder.display());
        }
        Ok(folder)
    }

    /// Watches the store until `settled` has something, or `patience` has passed.
    fn until<T>(&self, patience: Duration, mut settled: impl FnMut(&Team) -> Result<Option<T>>) -> Result<Option<T>> {
        let (began, mut bell, mut team) = (Instant::now(), None, self.core.team()?);
        loop {
            let found = settled(&team)?;
            if found.is_some() || began.elapsed() >= patience {
                return Ok(found);
            }
            // The store is read once more after the bell is hung, in case it rang just before.
            let rung = bell.as_ref().is_none_or(|bell: &Bell| {
                bell.wait(patience.saturating_sub(began.elapsed()).min(Duration::from_millis(500)))
            });
            bell.get_or_insert_with(|| Bell::new(self.core, &[]));
            team = if rung { self.core.team()? } else { self.core.reconciled_team()? };
        }
    }
}
