//! Who may dispatch what: the limits, and the helpers that could be reused instead.

use super::{Caller, Engine, Helper, LetterKind, Party, Phase, Team};
use crate::fleet::{Access, helper_number, word};
use crate::{Refusal, Settings, Time, paths, refuse, text};

const NAME_LIMIT: usize = 60;

impl Team {
    /// Gives `helper` its number, its to-dos and its first message. Also returns the reuse hint, if there is one.
    pub fn admit(
        &mut self,
        mut helper: Helper,
        caller: &Caller,
        settings: &Settings,
        now: Time,
    ) -> Result<(u32, Option<String>), Refusal> {
        self.check_name(&helper.name)?;
        text::check_message("job", &helper.job)?;
        text::check_message("job with its brief", &helper.first_message())?;
        self.check_caller(caller, helper.access, &helper.engine, settings)?;
        self.check_place(caller, settings)?;
        let reusable = self.reusable(&helper, caller);
        self.check_kept(&helper, &reusable, settings)?;
        let hint = reusable.first().filter(|(_, shared)| !shared.is_empty()).map(|(other, shared)| {
            format!(
                "Reuse hint: {} is idle and has worked on {}. {}",
                other.label(),
                text::list(shared, 3),
                reuse_line(other)
            )
        });

        self.desk.last_helper += 1;
        let (number, todos, first) = (self.desk.last_helper, std::mem::take(&mut helper.todos), helper.first_message());
        (helper.number, helper.created, helper.since, helper.owes_reply) = (number, now, now, true);
        (helper.dispatched_by, helper.dispatcher_process) = (caller.party.clone(), caller.process);
        self.helpers.insert(number, helper);
        self.hand_todos(number, &todos)?;
        self.post(caller.party.clone(), Party::Helper(number), LetterKind::Job, first, now);
        Ok((number, hint))
    }

    /// Starts the job afresh on another engine. The helper must have no keeper.
    pub fn retry(
        &mut self,
        number: u32,
        engine: Engine,
        caller: &Caller,
        settings: &Settings,
        now: Time,
    ) -> Result<(), Refusal> {
        self.check_retry(number, &engine, caller, settings)?;
        let helper = self.helper_mut(number)?;
        helper.former_engine = Some(Box::new(std::mem::replace(&mut helper.engine, engine)));
        (helper.owes_reply, helper.start_failure, helper.false_starts) = (true, None, 0);
        helper.enter(Phase::Starting, now);
        let first = helper.first_message();
        self.questions.retain(|_, asked| asked.agent != Party::Helper(number));
        self.letters.retain(|_, letter| letter.to != Party::Helper(number) || letter.kind != LetterKind::Job);
        self.retake_todos(number);
        self.post(caller.party.clone(), Party::Helper(number), LetterKind::Job, first, now);
        Ok(())
    }

    pub fn check_retry(
        &self,
        number: u32,
        engine: &Engine,
        caller: &Caller,
        settings: &Settings,
    ) -> Result<(), Refusal> {
        let helper = self.own(caller, number, "retry")?;
        if helper.is_at_work() {
            refuse!("{} is working; stop it first", helper.label());
        }
        let access = helper.access;
        self.check_revival(number, caller)?;
        self.check_caller(caller, access, engine, settings)?;
        self.check_place(caller, settings)
    }

    /// The helpers that count against `working`. One that waits on a person or in `wait` holds no place.
    pub fn holding_places(&self) -> Vec<&Helper> {
        let waits = |party: Party| {
            self.desk.waiters.contains_key(&party) || self.open_questions(&party).any(|asked| asked.request.is_some())
        };
        self.helpers.values().filter(|helper| helper.is_at_work() && !waits(Party::Helper(helper.number))).collect()
    }

    pub fn has_free_place(&self, settings: &Settings) -> bool {
        settings.working == 0 || self.holding_places().len() < settings.working as usize
    }

    fn check_name(&self, name: &str) -> Result<(), Refusal> {
        if name.trim().is_empty() || name.chars().count() > NAME_LIMIT || text::line(name, NAME_LIMIT) != name {
            refuse!("a helper's name is one line of 1 to {NAME_LIMIT} visible characters");
        }
        if helper_number(name).is_some() || name == "user" {
            refuse!("\"{name}\" would be mistaken for an id; choose another name");
        }
        if let Some(other) = self.helpers.values().find(|other| other.name == name) {
            refuse!("the name \"{name}\" is in use by helper {}; choose another, or finish that one", other.number);
        }
        Ok(())
    }

    fn check_caller(
        &self,
        caller: &Caller,
        access: Access,
        engine: &Engine,
        settings: &Settings,
    ) -> Result<(), Refusal> {
        if caller.is_person() {
            return Ok(());
        }
        if !settings.agents_may_dispatch {
            refuse!("the person has set agents_may_dispatch = false; do the work yourself, or ask them");
        }
        if access == Access::Full || access > caller.access {
            let most = word(caller.access.min(Access::Edit));
            refuse!("you can hand on at most `{most}` access; only the person can grant `{}`", word(access));
        }
        if engine.model.is_none() {
            refuse!(
                "an agent must name the model; the `models` tool or `turnminder models {}` lists them",
                engine.runtime
            );
        }
        let Some(lead) = caller.party.number() else { return Ok(()) };
        if !self.helper(lead)?.is_at_work() && !self.helper(lead)?.is_resting() {
            refuse!("you have been stopped, and cannot dispatch");
        }
        if self.ancestors(lead).len() >= settings.max_depth as usize && settings.max_depth > 0 {
            refuse!(
                "max_depth is {}, so you cannot have helpers of your own; do the work yourself",
                settings.max_depth
            );
        }
        Ok(())
    }

    fn check_place(&self, caller: &Caller, settings: &Settings) -> Result<(), Refusal> {
        if self.has_free_place(settings) {
            return Ok(());
        }
        let working: Vec<_> = self.holding_places().iter().map(|helper| helper.label()).collect();
        let idle = self.helpers.values().filter(|helper| helper.is_resting() && self.may_write(caller, helper.number));
        let idle: String =
            idle.map(|helper| format!("\n  {} is idle. {}", helper.label(), reuse_line(helper))).collect();
        refuse!(
            "the limit `working` is {}, and these are at work: {}. Wait for one, stop one, or raise the limit.{idle}",
            settings.working,
            text::list(&working, 10),
        )
    }

    fn check_kept(
        &self,
        new: &Helper,
        reusable: &[(&Helper, Vec<String>)],
        settings: &Settings,
    ) -> Result<(), Refusal> {
        let starts_fresh = new.kind.as_ref().is_some_and(|kind| {
            let kind = kind.to_lowercase();
            kind.contains("review") || kind.contains("critic")
        });
        let alike = |other: &Helper| other.kind == new.kind && other.project == new.project;
        let kept = self.helpers.values().filter(|other| alike(other)).count();
        let line = |(other, shared): &(&Helper, Vec<String>)| match shared.as_slice() {
            [] => format!("\n  {}: {}. {}", other.label(), text::line(&other.job, 60), reuse_line(other)),
            shared => format!("\n  {} has worked on {}. {}", other.label(), text::list(shared, 3), reuse_line(other)),
        };
        let lines: String = reusable.iter().filter(|(other, _)| alike(other)).map(line).collect();
        if !starts_fresh && settings.kept > 0 && kept >= settings.kept as usize && !lines.is_empty() {
            refuse!(
                "the limit `kept` is {}, and this project has {kept} of this kind. Reuse or finish one:{lines}",
                settings.kept
            );
        }
        Ok(())
    }

    /// The idle helpers of the project with the job's files that each has touched, those with the most first.
    fn reusable(&self, new: &Helper, caller: &Caller) -> Vec<(&Helper, Vec<String>)> {
        let mentions = paths::mentioned(&new.first_message());
        let shared = |other: &Helper| -> Vec<String> {
            let touched = |mention: &&String| other.touched.iter().any(|path| paths::names(mention, path));
            mentions.iter().filter(touched).cloned().collect()
        };
        let idle = |other: &&Helper| {
            other.is_resting() && other.project == new.project && self.may_write(caller, other.number)
        };
        let mut found: Vec<_> = self.helpers.values().filter(idle).map(|other| (other, shared(other))).collect();
        found.sort_by_key(|(_, shared)| std::cmp::Reverse(shared.len()));
        found
    }
}

fn reuse_line(helper: &Helper) -> String {
    format!("Send it the work with: turnminder helper say {} TEXT", helper.number)
}
