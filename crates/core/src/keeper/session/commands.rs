//! The agent's running commands, under the watchdog.

use std::time::Duration;

use turnminder_os::{Local, Machine, Process};
use turnminder_rules::Settings;
use turnminder_rules::fleet::Command;
use turnminder_rules::team::Phase;
use turnminder_rules::time::Alarm;
use turnminder_rules::watchdog::{LONGEST_LIMIT, Timed};

use super::{News, Session};

impl Session<'_> {
    /// Runs the watchdog, and returns the commands as the fleet shows them.
    pub(super) fn watch_commands(
        &mut self,
        settings: &Settings,
        strays: &[Process],
        alarm: &mut Alarm,
    ) -> Vec<Command> {
        let (running, now) = (self.agent.driver.commands(self.conversation.as_ref()), turnminder_os::now());
        let timed: Vec<Timed> = running
            .iter()
            .map(|command| Timed {
                id: &command.id,
                text: &command.text,
                head_start: (now - command.started).min(Duration::from_secs(5)),
                background: command.background,
                limit: settings.command_limit(&self.helper.project, &command.text, self.helper.bash_timeout),
                own_limit: self
                    .helper
                    .allowed_longer
                    .contains(&command.text)
                    .then_some(LONGEST_LIMIT)
                    .or(command.own_limit),
            })
            .collect();
        let verdict = self.watchdog.check(self.began.elapsed(), &timed);
        verdict.alarm.0.into_iter().for_each(|after| alarm.set(after));
        if !running.is_empty() && self.helper.phase == Phase::Working {
            alarm.set(Duration::from_secs(1));
        }
        if let Some(strike) = verdict.strike {
            tracing::info!(helper = self.keeper.number, strikes_left = strike.strikes_left, "a command overran");
            // The last strike ends the whole turn instead.
            for (index, id) in strike.commands.iter().enumerate().filter(|_| strike.strikes_left > 0) {
                let events = self.agent.drive(|driver, out| {
                    driver.end_command(id, (index == 0).then(|| strike.message()).as_deref(), out)
                });
                self.note(events);
            }
            self.news.push(News::Struck(strike));
        }
        let own = running.iter().map(|command| Command {
            id: command.id.clone(),
            text: command.text.clone(),
            since: command.started,
            background: command.background,
            overdue: verdict.overdue.contains(&command.id),
        });
        let stray = |process: &Process| Command {
            id: stray_id(process),
            text: turnminder_runtimes::look::command_text(&Local.arguments(process.id.pid), std::iter::empty()),
            since: process.started,
            background: true,
            overdue: false,
        };
        own.chain(strays.iter().map(stray)).collect()
    }
}

pub fn stray_id(process: &Process) -> String {
    format!("{}-{}", process.id.pid, process.id.start)
}
