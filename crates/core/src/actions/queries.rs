//! The actions that only read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use turnminder_rules::action::{Choices, Detail, RuntimeChoice, Target};
use turnminder_rules::fleet::helper_id;
use turnminder_rules::team::{Helper, Party};
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Reply, Status, Time};
use turnminder_runtimes::conversation::{self, Conversation};
use turnminder_runtimes::transcript::Depth;
use turnminder_runtimes::{RUNTIMES, named};

use super::{Act, Found};
use crate::keeper;
use crate::watcher::recorder;

const LOG_LINES: u32 = 1000;

impl Act<'_> {
    pub(super) fn show(&self, target: &Target) -> Result<Reply> {
        let (agent, why, questions, subagents, mut unreadable, transcript) = match self.find(target)? {
            Found::Helper(helper) => {
                let resume = self.resume_command(&helper).filter(|_| helper.keeper.is_none() && helper.is_open());
                let (agent, questions) = (
                    Agent { resume, ..self.team.agent(&helper) },
                    self.team.questions_of(&Party::Helper(helper.number)),
                );
                (agent, self.team.why(&helper), questions, Vec::new(), Vec::new(), keeper::transcript(&helper))
            }
            Found::Peer(agent, None) => {
                (*agent, "no live agent is in this folder".into(), Vec::new(), Vec::new(), Vec::new(), None)
            }
            Found::Peer(agent, Some(peer)) => {
                let clock = self.team.clock(turnminder_os::now());
                let hooked = self.team.questions_of(&Party::Peer(peer.id.clone()));
                let questions = if hooked.is_empty() { peer.question().into_iter().collect() } else { hooked };
                let (_, why) = peer.verdict(&self.core.settings(), &clock, &mut Alarm::default());
                (
                    *agent,
                    why,
                    questions,
                    peer.subagent_transcripts.clone(),
                    peer.unreadable.clone(),
                    peer.transcript.clone(),
                )
            }
        };
        let mut conversation = None;
        if let Some((path, runtime)) = transcript.clone().zip(agent.runtime.as_deref()) {
            let whole = conversation.insert(Conversation::new(
                path,
                Path::new(&agent.cwd),
                named(runtime)?.about().format,
                Depth::Whole,
            ));
            subagents.into_iter().for_each(|path| whole.add_subagent(path));
            whole.catch_up();
        }
        let seen = conversation.as_ref().map(Conversation::sighting).unwrap_or_default();
        unreadable.retain(|problem| {
            !transcript.as_ref().is_some_and(|path| problem.starts_with(path.to_string_lossy().as_ref()))
        });
        unreadable.extend(seen.unreadable);
        let mut recent = conversation.as_ref().map(Conversation::recent).unwrap_or_default();
        // What a search printed is only taken for a path, until the disk agrees.
        recent.surfaced.retain(|path| path.is_file());
        let number = agent.helper.as_ref().map(|helper| helper.number);
        Ok(Reply::Detail(Box::new(Detail {
            tokens: agent
                .helper
                .as_ref()
                .map(|helper| helper.tokens)
                .or(conversation.as_ref().map(Conversation::tokens)),
            todos: self.team.todos.values().filter(|todo| number.is_some() && todo.holder == number).cloned().collect(),
            agent: Agent {
                last_words: agent.last_words.or(seen.last_words),
                title: agent.title.or(seen.title),
                model: agent.model.or(seen.model),
                context_tokens: agent.context_tokens.or(seen.context_tokens),
                context_window: agent.context_window.or(seen.context_window),
                ..agent
            },
            why,
            recent,
            transcript,
            questions,
            unreadable,
        })))
    }

    pub(super) fn resume_command(&self, helper: &Helper) -> Option<String> {
        let (engine, about) = (&helper.engine, named(&helper.engine.runtime).ok()?.about());
        Some(about.resume_command(engine.session.as_ref()?, &helper.cwd, &engine.launch.home, self.core.site()))
    }

    pub(super) fn conversation(&self, target: &Target) -> Result<Reply> {
        let source = match self.find(target)? {
            Found::Helper(helper) => keeper::transcript(&helper).map(|path| (path, helper.engine.runtime)),
            Found::Peer(_, peer) => peer.and_then(|peer| Some((peer.transcript.clone()?, peer.runtime.to_owned()))),
        };
        let read = |(path, runtime): (PathBuf, String)| {
            named(&runtime).map(|runtime| conversation::lines(path, runtime.about().format))
        };
        Ok(Reply::Conversation(source.map(read).transpose()?.unwrap_or_default()))
    }

    /// The caller's own helpers, and for a helper those of its dispatcher too.
    pub(super) fn peers(&self) -> Reply {
        let own = self.caller.party.number().and_then(|number| self.team.helpers.get(&number));
        let is_listed = |helper: &&Helper| {
            let is_sibling =
                own.is_some_and(|own| own.number != helper.number && own.dispatcher() == helper.dispatcher());
            is_sibling || self.team.commands(self.caller, helper.number)
        };
        Reply::Agents(self.team.helpers.values().filter(is_listed).map(|helper| self.team.agent(helper)).collect())
    }

    pub(super) fn log(&self, target: Option<&Target>) -> Result<Reply> {
        let read = |agent: Option<&str>| self.core.read(|store| store.log(agent, LOG_LINES));
        let Some(target) = target else { return read(None).map(Reply::Log) };
        let by_id = read(Some(&target.0))?;
        if !by_id.is_empty() {
            return Ok(Reply::Log(by_id));
        }
        let id = match self.find(target)? {
            Found::Helper(helper) => helper_id(helper.number),
            Found::Peer(agent, _) => agent.id,
        };
        read(Some(&id)).map(Reply::Log)
    }

    pub(super) fn timelines(&self, since: Time) -> Result<Reply> {
        let (now, is_watched) = (turnminder_os::now(), matches!(self.core.places().try_lock(recorder::LOCK), Ok(None)));
        let timelines = self.core.read(|store| {
            let peers_until = if is_watched { now } else { store.watched_until()? };
            store.timelines(since, peers_until, now)
        });
        timelines.map(Reply::Timelines)
    }

    pub(super) fn todos(&self, project: &Path, with_closed: bool) -> Result<Reply> {
        let closed = if with_closed { self.core.read(|store| store.closed_todos(LOG_LINES))? } else { Vec::new() };
        let mut todos: Vec<_> =
            self.core.team()?.todos.into_values().chain(closed).filter(|todo| todo.project == project).collect();
        todos.sort_by_key(|todo| todo.id);
        Ok(Reply::Todos(todos))
    }

    pub(super) fn choices(&self) -> Reply {
        let (settings, site) = (self.core.settings(), self.core.shell_site());
        let runtimes = RUNTIMES.map(|runtime| RuntimeChoice {
            name: runtime.about().name.into(),
            title: runtime.about().title.into(),
            installed: self.core.launch(runtime.about()).is_ok(),
            connected: runtime.is_connected(&site),
            connect_adds: runtime.about().connect_adds.into(),
        });
        let (fleet, _) = self.core.local_status(false);
        let running = fleet
            .agents
            .iter()
            .filter(|agent| agent.status == Status::Live || agent.helper.is_some())
            .map(|agent| PathBuf::from(&agent.project));
        let earlier = self
            .core
            .read(|store| store.finished_helpers(50))
            .unwrap_or_default()
            .into_iter()
            .map(|helper| helper.project);
        let configured = settings.peers.into_iter().map(|(_, folder)| folder).chain(settings.projects.into_keys());
        let mut known = HashSet::new();
        let projects =
            running.chain(earlier).chain(configured).filter(|folder| known.insert(folder.clone()) && folder.is_dir());
        Reply::Choices(Choices {
            runtimes: runtimes.into(),
            projects: projects.map(|folder| folder.display().to_string()).collect(),
            hosts: settings.hosts,
        })
    }
}
