//! Answers a question: a helper's through the store, a peer's through its hook or its runtime.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use turnminder_rules::Reply;
use turnminder_rules::question::{Answer, Scope};

use super::Act;
use crate::settings;

const HOOK_PATIENCE: Duration = Duration::from_secs(3);

impl Act<'_> {
    pub(super) fn questions(&self) -> Reply {
        if self.caller.is_person() {
            return Reply::Questions(self.core.status(false).questions);
        }
        let own = self.team.questions.values().filter(|asked| asked.answer.is_none());
        let own =
            own.filter(|asked| asked.agent.number().is_some_and(|number| self.team.commands(self.caller, number)));
        Reply::Questions(own.map(|asked| asked.view()).collect())
    }

    pub(super) fn answer(&self, id: &str, texts: &[String]) -> Result<Reply> {
        let Ok(id) = id.trim().parse() else { return self.answer_peer(id.trim(), texts) };
        // The rule is saved first, so that a settings file which cannot be written leaves the question open.
        let asked = self.team.clone().answer(self.caller, id, texts, turnminder_os::now()).ok();
        if let Some(asked) = asked.filter(|asked| asked.answer == Some(Answer::Allow(Scope::Project))) {
            let helper = self.team.helper(asked.agent.number().unwrap_or_default())?;
            settings::remember(
                self.core.places(),
                &helper.project,
                "allow",
                asked.ask.command.as_deref().unwrap_or_default(),
            )?;
        }
        let asked = self.core.change(|team, now| team.answer(self.caller, id, texts, now))?;
        if asked.hook.is_some() {
            let was_in_time = self.until(HOOK_PATIENCE, |team| {
                Ok(team.questions.get(&id).map_or(Some(false), |asked| asked.forwarded.map(|_| true)))
            })?;
            if was_in_time != Some(true) {
                bail!("question {id} has already been answered or withdrawn in its terminal");
            }
        }
        Ok(Reply::done("Answered."))
    }

    fn answer_peer(&self, id: &str, texts: &[String]) -> Result<Reply> {
        self.caller.must_be_person("answer another session's prompt")?;
        let (_, peers) = self.core.local_status(false);
        let found = peers.iter().find_map(|peer| Some((peer, peer.question().filter(|question| question.id == id)?)));
        let (peer, question) =
            found.with_context(|| format!("question {id} has already been answered or withdrawn, or never was one"))?;
        // Its hook may have come just after the question was listed.
        if let [hooked] = self.core.team()?.questions_of(&question.agent.clone().into()).as_slice()
            && hooked.ask == question.ask
        {
            return self.answer(&hooked.id, texts);
        }
        if !question.answerable {
            let remedy = if question.connect_would_help {
                " With `turnminder connect`, later ones can be answered from here."
            } else {
                ""
            };
            bail!("only its own terminal can take this answer; `turnminder focus {}` goes there.{remedy}", peer.id);
        }
        turnminder_runtimes::named(peer.runtime)?.answer(peer, &question.ask.read_answer(texts)?)?;
        Ok(Reply::done("Answered."))
    }
}
