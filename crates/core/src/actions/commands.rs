//! Ends one shell command, or allows it longer.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use turnminder_os::{Local, Machine};
use turnminder_rules::action::Target;
use turnminder_rules::fleet::Command;
use turnminder_rules::team::overrun_id;
use turnminder_rules::{Agent, Reply, text};

use super::{Act, Found};
use crate::settings;

const GRACE: Duration = Duration::from_secs(2);

impl Act<'_> {
    pub(super) fn end_command(&self, target: &Target, id: Option<&str>) -> Result<Reply> {
        let command = match self.find(target)? {
            Found::Helper(helper) => {
                self.team.own(self.caller, helper.number, "end a command of")?;
                let command = chosen(&self.team.agent(&helper), id)?;
                self.core.change(|team, _| {
                    team.helper_mut(helper.number).map(|helper| helper.commands_to_end.push(command.id.clone()))
                })?;
                let runs = |helper: &turnminder_rules::team::Helper| {
                    helper.live.commands.iter().any(|each| each.id == command.id)
                };
                let ended = self
                    .until(5 * GRACE, |team| Ok((!team.helpers.get(&helper.number).is_some_and(runs)).then_some(())))?;
                ended.context("its runtime has not ended the command; `stop` ends the whole turn")?;
                command
            }
            Found::Peer(agent, sighting) => {
                self.caller.must_be_person("end another session's command")?;
                let command = chosen(&agent, id)?;
                let seen = sighting.iter().flat_map(|sighting| &sighting.commands).find(|seen| seen.id() == command.id);
                let process =
                    seen.and_then(|seen| Local.find(seen.process)).context("that command has already ended")?;
                crate::keeper::end_tree(process.id, GRACE);
                command
            }
        };
        Ok(Reply::done(format!("Ended `{}`.", text::line(&command.text, 120))))
    }

    pub(super) fn allow_longer(&self, target: &Target, id: Option<&str>) -> Result<Reply> {
        let (project, command) = match self.find(target)? {
            Found::Helper(helper) => {
                self.team.own(self.caller, helper.number, "extend")?;
                let agent = self.team.agent(&helper);
                let is_overdue = agent.commands.iter().any(|command| command.overdue);
                let ended = helper
                    .overrun
                    .as_ref()
                    .filter(|(at, ..)| id.map_or(!is_overdue, |id| id == overrun_id(*at)))
                    .map(|(_, command, _)| command.clone());
                let command = ended.map_or_else(|| chosen(&agent, id).map(|command| command.text), Ok)?;
                let is_settled = |overrun: &mut (_, String, _)| overrun.1 == command;
                self.core.change(|team, _| {
                    let helper = team.helper_mut(helper.number)?;
                    helper.overrun.take_if(is_settled);
                    helper.allowed_longer.extend((!self.caller.is_person()).then(|| command.clone()));
                    Ok(())
                })?;
                if !self.caller.is_person() {
                    return Ok(Reply::done(format!(
                        "`{}` may take 30 minutes for {}.",
                        text::line(&command, 120),
                        helper.label()
                    )));
                }
                (agent.project, command)
            }
            Found::Peer(agent, _) => {
                self.caller.must_be_person("allow another session's command longer")?;
                (agent.project.clone(), chosen(&agent, id)?.text)
            }
        };
        settings::remember(self.core.places(), Path::new(&project), "allow_longer", &command)?;
        Ok(Reply::done(format!("`{}` may take 30 minutes in {project} from now on.", text::line(&command, 120))))
    }
}

/// The command with this id, or else the one that has held the agent up longest, or else its only one.
fn chosen(agent: &Agent, id: Option<&str>) -> Result<Command> {
    if let Some(id) = id {
        return agent
            .commands
            .iter()
            .find(|command| command.id == id)
            .cloned()
            .context("that command has already ended");
    }
    let holding = agent
        .commands
        .iter()
        .filter(|command| !command.background)
        .min_by_key(|command| (!command.overdue, command.since));
    match (holding, agent.commands.as_slice()) {
        (Some(command), _) | (None, [command]) => Ok(command.clone()),
        (None, []) => bail!("{} has no command running", agent.label()),
        (None, several) => {
            let lines: String = several
                .iter()
                .map(|command| format!("\n  --command {}  {}", command.id, text::line(&command.text, 80)))
                .collect();
            bail!("{} has several commands in the background; name one:{lines}", agent.label())
        }
    }
}
