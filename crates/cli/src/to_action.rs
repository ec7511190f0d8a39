//! From a command line to an [`Action`].

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result};
use turnminder_rules::Action;
use turnminder_rules::action::{Dispatch, Target};
use turnminder_rules::text::MESSAGE_LIMIT;

use crate::arguments::{self, Config, Helper, Question, Say, Todo, Verb};

pub fn action(verb: Verb) -> Result<Action> {
    Ok(match verb {
        Verb::Status { all } => Action::Status { all: Some(all) },
        Verb::Show { agent } => Action::Show { agent: Target(agent) },
        Verb::Conversation { agent } => Action::Conversation { agent: Target(agent) },
        Verb::Log { agent } => Action::Log { agent: agent.map(Target) },
        Verb::Day => Action::Timelines { since: turnminder_os::now() - Duration::from_hours(24) },
        Verb::Say(message) => say(message)?,
        Verb::Focus { agent } => Action::Focus { agent: Target(agent) },
        Verb::EndCommand(which) => Action::EndCommand { agent: Target(which.agent), command: which.command },
        Verb::AllowLonger(which) => {
            Action::Extend { agent: Target(which.agent), command: which.command, max_tokens: None, max_time: None }
        }
        Verb::Helper(verb) => helper(verb)?,
        Verb::Question(Question::List) => Action::Questions {},
        Verb::Question(Question::Answer { id, text, more }) => {
            Action::Answer { question: Target(id), answers: [vec![read(text)?], more].concat() }
        }
        Verb::Todo(Todo::Add { text, project }) => Action::TodoAdd { text: read(text)?, project },
        Verb::Todo(Todo::List { project, all }) => Action::TodoList { project, all: Some(all) },
        Verb::Todo(Todo::Close { id }) => Action::TodoClose { todo: id },
        Verb::Models { runtime } => Action::Models { runtime },
        Verb::Mute { agent } => Action::Mute { agent: Target(agent), muted: true },
        Verb::Unmute { agent } => Action::Mute { agent: Target(agent), muted: false },
        Verb::Dismiss { agent } => Action::Dismiss { agent: Target(agent) },
        Verb::Pause { length } => Action::Pause { length: Some(length) },
        Verb::Connect { runtime } => Action::Connect { runtime },
        Verb::Disconnect { runtime } => Action::Disconnect { runtime },
        Verb::Config { change: None } => Action::Settings {},
        Verb::Config { change: Some(Config::Set { key, value }) } => Action::Set { key, value: Some(value) },
        Verb::Config { change: Some(Config::Reset { key }) } => Action::Set { key, value: None },
    })
}

fn helper(verb: Helper) -> Result<Action> {
    Ok(match verb {
        Helper::Dispatch(order) => Action::Dispatch(Box::new(dispatch(*order)?)),
        Helper::Say(message) => say(message)?,
        Helper::Stop { helper, .. } => {
            helper.map_or(Action::StopAll {}, |helper| Action::Stop { agent: Target(helper) })
        }
        Helper::Diff { helper } => Action::Diff { agent: Target(helper) },
        Helper::Take { helper, send_back } => Action::Take { agent: Target(helper), send_back: Some(send_back) },
        Helper::Finish { helper, drop } => Action::Finish { agent: Target(helper), drop: Some(drop) },
        Helper::Wait { helpers, timeout } => {
            Action::Wait { agents: Some(helpers.into_iter().map(Target).collect()), timeout }
        }
        Helper::Peers => Action::Peers {},
        Helper::Done { todo, text } => Action::Done { todo, text: read(text)? },
        Helper::Keep { helper } => Action::Keep { agent: Target(helper) },
        Helper::Resume { helper } => Action::Resume { agent: Target(helper) },
        Helper::Extend { helper, budget } => Action::Extend {
            agent: Target(helper),
            command: None,
            max_tokens: budget.max_tokens,
            max_time: budget.max_time,
        },
        Helper::Retry { helper, engine } => Action::Retry {
            agent: Target(helper),
            runtime: engine.runtime,
            model: engine.model,
            unlisted_model: Some(engine.unlisted_model),
        },
        Helper::Forget { helper } => Action::Forget { agent: Target(helper) },
    })
}

fn dispatch(order: arguments::Dispatch) -> Result<Dispatch> {
    Ok(Dispatch {
        name: order.name,
        job: read(order.job)?,
        runtime: order.engine.runtime,
        model: order.engine.model,
        unlisted_model: Some(order.engine.unlisted_model),
        brief: order.brief.map(read).transpose()?,
        project: order.project,
        worktree: Some(order.worktree),
        here: Some(order.here),
        checkout: order.checkout,
        with_changes: Some(order.with_changes),
        todos: order.todos,
        kind: order.kind,
        access: order.access,
        bash_timeout: order.bash_timeout,
        max_tokens: order.budget.max_tokens,
        max_time: order.budget.max_time,
    })
}

fn say(message: Say) -> Result<Action> {
    Ok(Action::Say { agent: Target(message.agent), text: read(message.text)?, todos: message.todos })
}

/// Reads just past the limit on a message, so that an endless input is refused at once.
fn read(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(MESSAGE_LIMIT as u64 + 8).read_to_end(&mut bytes).context("cannot read standard input")?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if bytes.len() > MESSAGE_LIMIT + 2 {
        anyhow::bail!("standard input is over the limit of 1 MiB; put the text in a file and name that instead");
    }
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}
