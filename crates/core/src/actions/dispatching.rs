//! `dispatch` and `retry`, which return once the agent has started.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use turnminder_rules::action::{Dispatch, Dispatched, Target};
use turnminder_rules::fleet::Access;
use turnminder_rules::team::{Budget, Engine, Helper, Phase};
use turnminder_rules::time::parse_length;
use turnminder_rules::{Reply, Settings, text};

use super::Act;
use crate::git::Git;
use crate::places::resolved;
use crate::{keeper, survey, worktree};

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
        self.team.clone().check_retry(number, &engine, self.caller, &settings)?;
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

    /// Sets the helper's folder and plans its worktree. Returns what the dispatcher should know of that.
    fn choose_folder(&self, helper: &mut Helper, order: &Dispatch, settings: &Settings) -> Result<Vec<String>> {
        let is_set = |flag: Option<bool>| flag == Some(true);
        let folder = self.folder(order.project.clone())?;
        let lead = self.team.helpers.values().find(|lead| lead.worktree.is_some() && folder.starts_with(&lead.cwd));
        let top = lead.map_or(helper.project.clone(), |lead| lead.cwd.clone());
        let in_place = is_set(order.here) || order.checkout.is_some();
        if usize::from(is_set(order.here)) + usize::from(order.checkout.is_some()) + usize::from(is_set(order.worktree))
            > 1
        {
            bail!("choose one of --worktree, --here and --checkout");
        }
        if in_place && is_set(order.with_changes) {
            bail!("--with-changes is for a worktree; an existing folder has its changes already");
        }
        helper.cwd = order.checkout.clone().map_or(Ok(top.clone()), |checkout| self.checkout(&checkout, &top))?;
        // Otherwise a helper could have another edit, unasked, wherever it likes.
        let own = self.caller.party.number().and_then(|number| self.team.helpers.get(&number));
        if let Some(own) = own.filter(|own| own.access != Access::Full && !helper.cwd.starts_with(&own.cwd)) {
            bail!("you can only dispatch within your own folder, {}", own.cwd.display());
        }
        if in_place || (!top.join(".git").exists() && lead.is_none() && !is_set(order.worktree)) {
            return Ok(Vec::new());
        }
        let origin = match lead {
            Some(lead) => {
                if own.is_some_and(|own| own.number == lead.number) {
                    worktree::commit_work(lead)?;
                }
                lead.worktree
                    .as_ref()
                    .and_then(|worktree| worktree.own.clone())
                    .context("that worktree is still being made")?
            }
            None => Git::found_from(&top)
                .repository()
                .with_context(|| format!("{} is not a git checkout; use --here", top.display()))?,
        };
        let plain: String = helper
            .name
            .to_lowercase()
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { ' ' })
            .take(30)
            .collect();
        let label = plain.split_whitespace().chain([&helper.token[..6]]).collect::<Vec<_>>().join("-");
        let (mut plan, left_behind) = worktree::plan(origin, &label, is_set(order.with_changes))?;
        let project = settings.projects.get(&helper.project).cloned().unwrap_or_default();
        (plan.copy, plan.setup) = (project.copy, project.setup);
        let mut notes = Vec::new();
        if plan.setup.take_if(|_| lead.iter().chain(&own).any(|writer| writer.access != Access::Full)).is_some() {
            notes.push("The project's setup was not run, since it could run what a helper wrote.".into());
        }
        if !left_behind.is_empty() {
            notes.push(format!(
                "These uncommitted files stay behind (--with-changes brings them): {}",
                text::list(&left_behind, 20)
            ));
        }
        (helper.cwd, helper.worktree) = (resolved(&self.core.places().worktrees()).join(label), Some(plan));
        Ok(notes)
    }

    fn checkout(&self, named: &Path, top: &Path) -> Result<std::path::PathBuf> {
        let folder = self.folder(Some(named.to_owned()))?;
        let common = |folder: &Path| {
            Git::found_from(folder).line(&["rev-parse", "--path-format=absolute", "--git-common-dir"]).ok()
        };
        let is_checkout = folder.join(".git").exists() && survey::place_of(&folder).project == folder;
        if !is_checkout || !(folder.starts_with(top) || (common(top).is_some() && common(&folder) == common(top))) {
            bail!(
                "{} is not a git checkout inside {}, nor a worktree of it; use --here for the project's own folder",
                folder.display(),
                top.display()
            );
        }
        Ok(folder)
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
