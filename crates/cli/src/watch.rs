//! `turnminder watch`: the fleet, then a line for each change and notice.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use turnminder_core::Core;
use turnminder_core::teller::{Channel, Teller};
use turnminder_core::watcher::{self, Scope, View};
use turnminder_rules::delta::Delta;
use turnminder_rules::fleet::{Summary, word};
use turnminder_rules::notice::Notice;
use turnminder_rules::question::Question;
use turnminder_rules::team::Todo;
use turnminder_rules::time::Alarm;
use turnminder_rules::{Agent, Fleet, text};

use crate::{complain, print, say};

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Event<'a> {
    Fleet { fleet: &'a Fleet },
    Agent { agent: &'a Agent },
    Gone { id: &'a str },
    Summary { summary: Summary },
    Question { question: &'a Question },
    QuestionGone { id: &'a str },
    Notice { notice: &'a Notice },
    Withdrawn { withdrawn: &'a Notice },
    Todos { todos: &'a [Todo] },
    Problems { problems: &'a [String] },
}

pub fn run(core: &Core, json: bool) -> Result<()> {
    let (sender, views) = channel();
    let stop = sender.clone();
    ctrlc::set_handler(move || stop.send(None).unwrap_or_default())?;
    let _watching =
        watcher::watch(core, Scope::Everywhere, move |view| sender.send(Some(view.clone())).unwrap_or_default())?;
    let (mut teller, mut alarm) = (Teller::new(core, Channel::Watch), Alarm::default());
    let (mut view, mut shown, mut told) = (View::default(), None::<Arc<Fleet>>, Vec::<Notice>::new());
    loop {
        match views.recv_timeout(std::mem::take(&mut alarm).0.unwrap_or(Duration::MAX)) {
            Ok(Some(new)) => view = new,
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        let fleet = view.fleet.as_ref();
        let old = shown.replace(view.fleet.clone());
        let is_new = |problem: &&String| old.as_ref().is_none_or(|old| !old.problems.contains(problem));
        fleet.problems.iter().filter(is_new).for_each(|problem| complain(problem));
        let tell = |events: &[Event]| {
            let line = |event| if json { serde_json::to_string(event).ok() } else { line(event, old.as_deref()) };
            let lines: Vec<String> = events.iter().filter_map(line).collect();
            if lines.is_empty() { Ok(()) } else { say(&lines.join("\n")) }
        };
        match &old {
            Some(old) => tell(&changes(old, fleet, &Delta::between(old, fleet)))?,
            None => tell(&[Event::Fleet { fleet }])?,
        }
        let withdrawn: Vec<Notice> =
            told.extract_if(.., |told| fleet.notices.iter().all(|notice| notice.key() != told.key())).collect();
        tell(&withdrawn.iter().map(|withdrawn| Event::Withdrawn { withdrawn }).collect::<Vec<_>>())?;
        for notice in teller.take(&view, &mut alarm, |due, _| due) {
            told.retain(|told| told.key() != notice.key());
            told.push(notice.clone());
            tell(&[Event::Notice { notice }])?;
        }
    }
}

fn changes<'a>(old: &'a Fleet, new: &'a Fleet, delta: &'a Delta) -> Vec<Event<'a>> {
    let mut events: Vec<Event> = delta.gone.iter().map(|id| Event::Gone { id }).collect();
    events.extend(delta.fleet.agents.iter().map(|agent| Event::Agent { agent }));
    let gone = old.questions.iter().filter(|was| new.questions.iter().all(|question| question.id != was.id));
    events.extend(gone.map(|question| Event::QuestionGone { id: &question.id }));
    events.extend(
        new.questions
            .iter()
            .filter(|question| !old.questions.contains(question))
            .map(|question| Event::Question { question }),
    );
    events.extend((old.summary != new.summary).then_some(Event::Summary { summary: new.summary }));
    events.extend((old.todos != new.todos).then_some(Event::Todos { todos: &new.todos }));
    events.extend((old.problems != new.problems).then_some(Event::Problems { problems: &new.problems }));
    events
}

/// A person is shown the changes of state, and not every tool call.
fn line(event: &Event, old: Option<&Fleet>) -> Option<String> {
    let before = |id: &str| old.and_then(|old| old.agent(id));
    let words = match event {
        Event::Fleet { fleet } => return Some(print::fleet(fleet)),
        Event::Agent { agent } if before(&agent.id).is_none_or(|was| was.state() != agent.state()) => {
            format!("{}  {}  {}", agent.label(), agent.state(), print::note(agent, &[]))
        }
        Event::Gone { id } => format!("{}  gone", before(id)?.label()),
        Event::Question { question } => {
            format!("question {}: {}", question.id, text::line(&question.ask.first.text, 200))
        }
        Event::Notice { notice } => format!("[{}] {}: {}", word(notice.kind), notice.title, notice.text),
        _ => return None,
    };
    Some(text::visible(format!("{}  {words}", print::clock(turnminder_os::now(), "%H:%M:%S")).trim_end()))
}
