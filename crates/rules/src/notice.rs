//! What somebody should be told. A notice exists for exactly as long as it is true.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::action::{Action, Target};
use crate::question::{ALLOW, AskKind, DENY, Question};
use crate::time::show_duration;
use crate::{Agent, Time, is_false, text};

const PEER_ASKING_DELAY: Duration = Duration::from_secs(5);
const LED_ASKING_DELAY: Duration = Duration::from_mins(2);
/// Desktops cut a notification's body at about this length.
pub const TEXT_LIMIT: usize = 160;

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Notice {
    pub kind: NoticeKind,
    pub agent: String,
    /// Tells this occasion from others of the same kind and agent.
    pub episode: String,
    pub since: Time,
    pub title: String,
    pub text: String,
    pub buttons: Vec<Button>,
    /// Seconds to hold it back, while somebody closer may still deal with it.
    pub delay: Option<u64>,
    /// The person has opened the agent or pressed a button since it arose.
    #[serde(default, skip_serializing_if = "is_false")]
    #[ts(as = "Option<_>", optional)]
    pub seen: bool,
}

/// From the least urgent to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    TurnEnded,
    Reported,
    Idle,
    Collision,
    Quiet,
    Timeout,
    Overdue,
    Refused,
    Stopped,
    Asking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Button {
    pub key: String,
    pub label: String,
    pub press: Press,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Press {
    Act(Box<Action>),
    /// Opens the window at the agent, since the rest takes typing or reading.
    Open(Pane),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Pane {
    Row,
    Say,
    Review,
    Retry,
    Dispatch,
    Quit,
}

impl NoticeKind {
    /// Whether the agent cannot go on until the person acts.
    pub fn blocks(self) -> bool {
        matches!(self, NoticeKind::Asking | NoticeKind::Stopped | NoticeKind::Refused)
    }

    /// Whether it only brings news, and so is over once the person has looked.
    pub fn is_news(self) -> bool {
        matches!(self, NoticeKind::Reported | NoticeKind::TurnEnded)
    }
}

impl Button {
    pub fn act(label: &str, action: Action) -> Button {
        Button::new(label, Press::Act(Box::new(action)))
    }

    pub fn open(label: &str, pane: Pane) -> Button {
        Button::new(label, Press::Open(pane))
    }

    fn new(label: &str, press: Press) -> Button {
        Button { key: label.to_lowercase().replace(' ', "-"), label: label.to_owned(), press }
    }
}

impl Notice {
    /// `headline` follows the agent's label, as in "#3 ada" "has reported".
    pub fn new(kind: NoticeKind, agent: &Agent, since: Time, headline: &str, words: &str) -> Notice {
        Notice {
            kind,
            agent: agent.id.clone(),
            episode: since.0.to_string(),
            since,
            title: format!("{} {headline}", agent.label()),
            text: text::line(words, TEXT_LIMIT),
            buttons: Vec::new(),
            delay: None,
            seen: false,
        }
    }

    pub fn with(mut self, buttons: impl IntoIterator<Item = Button>) -> Notice {
        self.buttons.extend(buttons);
        self
    }

    pub fn key(&self) -> String {
        format!("{} {} {}", self.agent, crate::fleet::word(self.kind), self.episode)
    }
}

pub fn asking(agent: &Agent, question: &Question) -> Notice {
    let ask = &question.ask;
    let headline = match ask.kind {
        AskKind::Question => "has a question",
        AskKind::Permission => "asks for permission",
        AskKind::Plan => "has a plan",
    };
    let mut notice = Notice::new(NoticeKind::Asking, agent, question.since, headline, &ask.first.text);
    let answer =
        |label: &str| Action::Answer { question: question.id.as_str().into(), answers: vec![label.to_owned()] };
    let whole_command_shown = ask.command.is_some() && ask.detail.is_none() && notice.text == ask.first.text;
    let simple = ask.more.is_empty() && !ask.first.multiple && (1..=4).contains(&ask.first.options.len());
    notice.buttons = match ask.kind {
        _ if !question.answerable => vec![go_to_terminal(agent)],
        AskKind::Permission if whole_command_shown => {
            vec![Button::act(ALLOW, answer(ALLOW)), Button::act(DENY, answer(DENY))]
        }
        AskKind::Permission => vec![Button::open("Review", Pane::Row), Button::act(DENY, answer(DENY))],
        AskKind::Question if simple => {
            let option = |(label, number): (&String, u32)| Button {
                key: number.to_string(),
                ..Button::act(&text::line(label, 40), answer(label))
            };
            ask.first.options.iter().zip(1..).map(option).collect()
        }
        AskKind::Question => vec![Button::open("Answer", Pane::Row)],
        AskKind::Plan => vec![Button::open("Review", Pane::Row)],
    };
    notice.episode = question.id.clone();
    notice.delay = match &agent.helper {
        None => Some(PEER_ASKING_DELAY.as_secs()),
        Some(helper) if helper.dispatcher != "user" && ask.kind == AskKind::Question => {
            Some(LED_ASKING_DELAY.as_secs())
        }
        Some(_) => None,
    };
    notice
}

/// For a peer's command past its limit, or a helper's close to it.
pub fn overdue(agent: &Agent) -> Option<Notice> {
    let command = agent.commands.iter().find(|command| command.overdue)?;
    let headline = if agent.helper.is_some() { "has a command close to its limit" } else { "has an overdue command" };
    let (target, id) = (Target::from(agent), command.id.clone());
    let mut notice = Notice::new(NoticeKind::Overdue, agent, command.since, headline, &command.text);
    notice.episode = command.id.clone();
    let end = Button::act("End command", Action::EndCommand { agent: target.clone(), command: Some(id.clone()) });
    Some(notice.with([end, allow_longer(target, id)]))
}

pub fn allow_longer(agent: Target, command: String) -> Button {
    Button::act("Allow longer", Action::Extend { agent, command: Some(command), max_tokens: None, max_time: None })
}

pub fn turn_ended(agent: &Agent, length: Duration) -> Notice {
    let headline = format!("is idle after {}", show_duration(length));
    let words = agent.trouble.as_ref().or(agent.last_words.as_ref()).map_or("", String::as_str);
    let words = text::ending(words, TEXT_LIMIT);
    Notice::new(NoticeKind::TurnEnded, agent, agent.since.unwrap_or_default(), &headline, &words)
        .with([go_to_terminal(agent)])
}

/// For a peer whose process died in mid-turn.
pub fn fallen(agent: &Agent) -> Notice {
    let words = agent.resume.as_ref().map(|command| format!("Resume it with: {command}")).unwrap_or_default();
    Notice::new(NoticeKind::Stopped, agent, agent.since.unwrap_or_default(), "died in mid-turn", &words)
        .with([Button::open("Resume", Pane::Row), Button::act("Dismiss", Action::Dismiss { agent: agent.into() })])
}

fn go_to_terminal(agent: &Agent) -> Button {
    Button::act("Go to terminal", Action::Focus { agent: agent.into() })
}

/// One notice for each pair of live agents that edited the same file within their windows.
pub fn collisions(editors: &[(&Agent, &[PathBuf])]) -> Vec<Notice> {
    let mut by_file: BTreeMap<&Path, BTreeSet<(&str, usize)>> = BTreeMap::new();
    for (index, (agent, edited)) in editors.iter().enumerate().filter(|(_, (agent, _))| agent.activity.is_some()) {
        for file in *edited {
            by_file.entry(file).or_default().insert((&agent.id, index));
        }
    }
    let mut by_pair: BTreeMap<(usize, usize), Vec<String>> = BTreeMap::new();
    for (file, agents) in by_file {
        let mut agents = agents.into_iter().map(|(_, index)| index);
        let Some(first) = agents.next() else { continue };
        for other in agents {
            let short = file.strip_prefix(&editors[first].0.project).unwrap_or(file);
            by_pair.entry((first, other)).or_default().push(short.display().to_string());
        }
    }
    let notice = |((first, other), files): ((usize, usize), Vec<String>)| {
        let (first, other) = (editors[first].0, editors[other].0);
        let since = first.started.max(other.started).unwrap_or_default();
        let headline = format!("and {} edited the same file", other.label());
        let notice = Notice::new(NoticeKind::Collision, first, since, &headline, &text::list(&files, 3));
        Notice { episode: other.id.clone(), ..notice }
    };
    by_pair.into_iter().map(notice).collect()
}
