//! `say`, `resume` and `wait`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use turnminder_rules::action::{Delivery, Target, Waited};
use turnminder_rules::team::{Budget, Party};
use turnminder_rules::time::{Alarm, parse_length};
use turnminder_rules::{Reply, Status, text};

use super::{Act, Found};

/// Time for a revival. After it the message is still on its way, and is reported as queued.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(20);

impl Act<'_> {
    pub(super) fn say(&self, target: &Target, words: &str, todos: &[u32]) -> Result<Reply> {
        text::check_message("message", words)?;
        let upwards =
            self.caller.party.number().and_then(|own| self.team.helpers.get(&own)).map(|own| own.dispatcher());
        let target = match upwards.clone().filter(|_| target.0 == "dispatcher") {
            Some(Party::Person) => {
                bail!("the person dispatched you; ask with your question tool, or say it in your report")
            }
            Some(dispatcher) => Target(dispatcher.into()),
            None => target.clone(),
        };
        let (agent, sighting) = match self.find(&target)? {
            Found::Helper(helper) => {
                let letter = self.core.change(|team, now| team.say(self.caller, helper.number, words, todos, now))?;
                return self.follow_letter(helper.number, letter);
            }
            Found::Peer(agent, sighting) => (agent, sighting),
        };
        if !self.caller.is_person() {
            self.core.change(|team, now| team.say_upwards(self.caller, &agent.id, words, now))?;
            return Ok(Reply::said(Delivery::Queued, "Queued for your dispatcher."));
        }
        if !todos.is_empty() {
            bail!("to-dos can only be handed to a helper");
        }
        let sighting = sighting
            .filter(|_| agent.status == Status::Live)
            .with_context(|| format!("{} is not running", agent.label()))?;
        let runtime = turnminder_runtimes::named(sighting.runtime)?;
        let caveat = runtime.about().say_caveat.map(|caveat| format!(" {caveat}")).unwrap_or_default();
        Ok(match runtime.say(&sighting, words, self.core.site()) {
            Ok(Delivery::Delivered) => {
                Reply::said(Delivery::Delivered, format!("Delivered to {}.{caveat}", agent.label()))
            }
            Ok(other) => {
                Reply::said(other, format!("Queued: {} has it, and reads it at its next step.{caveat}", agent.label()))
            }
            Err(error) => Reply::said(Delivery::Failed, format!("Failed: {error:#}")),
        })
    }

    pub(super) fn resume(&self, target: &Target, raised: Option<Budget>) -> Result<Reply> {
        let helper = self.helper(target)?;
        match self.core.change(|team, now| team.resume(self.caller, helper.number, raised, now))? {
            Some(letter) => self.follow_letter(helper.number, letter),
            None => Ok(Reply::done(format!("{} has its new budget.", helper.label()))),
        }
    }

    /// Reports what has become of a message, once that is known.
    pub(super) fn follow_letter(&self, number: u32, id: u32) -> Result<Reply> {
        let label = self.team.helper(number)?.label();
        let queued = |why: &str| Reply::said(Delivery::Queued, format!("Queued for {label}: {why}."));
        let settings = self.core.settings();
        let outcome = self.until(DELIVERY_PATIENCE, |team| {
            let Some(letter) = team.letters.get(&id).filter(|letter| !letter.accepted) else {
                let party = Party::Helper(number);
                let blocking = team.open_questions(&party).find(|asked| asked.request.is_some());
                let note = blocking.map(|asked| format!(" It reads it once question {} is answered.", asked.id));
                let message = format!("Delivered to {label}.{}", note.unwrap_or_default());
                return Ok(Some(Reply::said(Delivery::Delivered, message)));
            };
            let helper = team.helper(number)?;
            if let Some(cause) = helper.start_failure.as_ref().filter(|_| letter.handed.is_none()) {
                // The sender is told that it failed, so it must not turn up later.
                let taken_back = self
                    .core
                    .apply(|team, _| team.letters.extract_if(id..=id, |_, letter| letter.handed.is_none()).count())?;
                return Ok((taken_back > 0)
                    .then(|| Reply::said(Delivery::Failed, format!("Failed: {label} cannot be revived: {cause}"))));
            }
            Ok(match () {
                () if !letter.wakes => Some(queued("it is stopped, and gets the message when it next runs")),
                () if team.is_held(number) => Some(queued("it waits for a word from the person")),
                () if !helper.is_at_work() && !team.has_free_place(&settings) => {
                    Some(queued("it waits for a place among the working helpers"))
                }
                () => None,
            })
        })?;
        Ok(outcome.unwrap_or_else(|| queued("its runtime has not confirmed it yet")))
    }

    pub(super) fn wait(&self, targets: &[Target], timeout: Option<&str>) -> Result<Reply> {
        let patience = timeout.map(parse_length).transpose().context("timeout")?.unwrap_or(Duration::MAX);
        let mut numbers = Vec::new();
        for target in targets {
            match self.helper(target)? {
                helper if helper.is_open() => numbers.push(helper.number),
                finished => {
                    return Ok(Reply::Waited(Waited { agents: vec![self.team.agent(&finished)], ..Waited::default() }));
                }
            }
        }
        if targets.is_empty() {
            numbers = self
                .team
                .children(&self.caller.party)
                .map(|helper| helper.number)
                .filter(|&number| self.team.is_busy(number))
                .collect();
        }
        let (party, is_agent, settings) = (&self.caller.party, !self.caller.is_person(), self.core.settings());
        let began = Instant::now();
        let waited = self.until(patience, |team| {
            // One that was finished meanwhile has nothing more to tell.
            let open: Vec<u32> = numbers.iter().copied().filter(|number| team.helpers.contains_key(number)).collect();
            if !is_agent {
                return Ok(team.clone().collect(self.caller, &open, turnminder_os::now())?);
            }
            self.core.change(|team, now| {
                team.remind(&settings, &team.clock(now), &mut Alarm::default());
                let waited = team.collect(self.caller, &open, now)?;
                match waited.is_none() && began.elapsed() < patience {
                    true => team.desk.waiters.insert(party.clone(), turnminder_os::this_process()),
                    false => team.desk.waiters.remove(party),
                };
                Ok(waited)
            })
        });
        if is_agent && !matches!(waited, Ok(Some(_))) {
            self.core.apply(|team, _| team.desk.waiters.remove(party))?;
        }
        Ok(Reply::Waited(waited?.unwrap_or(Waited { timed_out: true, ..Waited::default() })))
    }
}
