//! `dispatch` and `retry`, which return once the agent has started.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use turnminder_rules::action::{Dispatch, Dispatched, Target};
use turnminder_rules::fleet::Access;
use turnminder_rules::team::{Budget, Engine, Helper, Phase};
use turnminder_rules::time::parse_length;
use turnminder_rules::{Reply, text};

use super::Act;
use crate::keeper;

impl Act<'_> {
    pub(super) fn dispatch(&self, order: Dispatch) -> Result<Reply> {
        let settings = self.core.settings();
        let bash_timeout =
            order.bash_timeout.as_deref().filter(|limit| !limit.trim().starts_with('-')).map(parse_length).transpose();
        let mut helper = Helper {
            token: uuid::Uuid::new_v4().to_string(),
            name: order.name.trim().to_owned(),
            job: order.job.clone(),
            brief: order.brief.clone().filter(|brief| !brief.trim().is_empty()),
            kind: order.kind.clone().filter(|kind| !kind.trim().is_empty()),
            access: order.access.unwrap_or(self.caller.access.min(Access::Edit)),
            project: self.project(order.project.clone())?,
            engine: self.engine(&order.runtime, order.model.clone(), order.unlisted_model == Some(true))?,
            bash_timeout: bash_timeout.context("bash timeout")?,
            budget: budget(order.max_tokens, order.max_time.as_deref())?,
            todos: order.todos.clone().unwrap_or_default(),
            ..Helper::default()
        };
        // A trial first, so that a refusal comes before any work in git.
        self.team.clone().admit(helper.clone(), self.caller, &settings, turnminder_os::now())?;
        let mut notes = self.choose_folder(&mut helper, &order, &settings)?;
        let (number, hint) = self.core.change(|team, now| team.admit(helper, self.caller, &settings, now))?;
        notes.extend(hint);
        self.await_start(number, notes)
    }

    pub(super) fn retry(&self, target: &Target, runtime: &str, model: Option<String>, unlisted: bool) -> Result<Reply> {
        let (number, engine, settings) =
            (self.helper(target)?.number, self.engine(runtime, model, unlisted)?, self.core.settings());
        self.team.check_retry(number, &engine, self.caller, &settings)?;
        self.dismiss_keeper(number)?;
        self.core.change(|team, now| team.retry(number, engine, self.caller, &settings, now))?;
        self.await_start(number, Vec::new())
    }

    pub(super) fn models(&self, runtime: &str) -> Result<Reply> {
        let runtime = turnminder_runtimes::named(runtime)?;
        let offers = keeper::offers(self.core, runtime)?;
        if !offers.signed_in {
            bail!("{} is signed out; {}", runtime.about().title, runtime.about().sign_in_hint);
        }
        Ok(Reply::Models(offers.models))
    }

    fn engine(&self, runtime: &str, model: Option<String>, unlisted_model: bool) -> Result<Engine> {
        let about = turnminder_runtimes::named(runtime)?.about();
        let model = model.map(|model| model.trim().to_owned()).filter(|model| !model.is_empty());
        if model.as_ref().is_some_and(|model| model.starts_with('-') || text::line(model, 200) != *model) {
            bail!("that is not the name of a model");
        }
        Ok(Engine {
            runtime: about.name.into(),
            model,
            unlisted_model,
            launch: self.core.launch(about)?,
            ..Engine::default()
        })
    }

    fn await_start(&self, number: u32, notes: Vec<String>) -> Result<Reply> {
        self.until(Duration::MAX, |team| {
            Ok(team.helpers.get(&number).is_none_or(|helper| helper.phase != Phase::Starting).then_some(()))
        })?;
        let helper =
            self.core.read(|store| store.helper(number))?.context("the helper was forgotten while it started")?;
        if helper.phase == Phase::Failed {
            self.core.write(|store| store.forget(&helper, turnminder_os::now()))?;
        }
        match &helper.start_failure {
            Some(cause) => bail!("{cause}"),
            None if helper.engine.session.is_none() => {
                bail!(
                    "{} was stopped while it was starting; `resume` starts it, and `finish` removes it",
                    helper.label()
                )
            }
            None => Ok(Reply::Dispatched(Box::new(Dispatched { agent: self.core.team()?.agent(&helper), notes }))),
        }
    }
}

pub(super) fn budget(tokens: Option<u64>, time: Option<&str>) -> Result<Option<Budget>> {
    let budget = Budget { tokens, time: time.map(parse_length).transpose().context("max time")? };
    if budget.tokens == Some(0) || budget.time == Some(Duration::ZERO) {
        bail!("a budget of zero leaves no room to work; leave it out for no limit");
    }
    Ok((budget != Budget::default()).then_some(budget))
}
