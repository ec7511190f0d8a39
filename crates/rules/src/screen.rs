//! Which notifications are on the screen: one for an agent at most, and one summary for a burst.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::notice::{Notice, TEXT_LIMIT};
use crate::{Time, text};

/// More than this many notifications within [`BURST_WINDOW`] become a summary.
const BURST: usize = 3;
const BURST_WINDOW: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct Screen {
    shown: BTreeMap<String, Notice>,
    summarised: BTreeMap<String, Notice>,
    recently: Vec<Time>,
}

/// A place on the screen. Showing something there replaces what it held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Agent(String),
    Summary,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Show(Box<Notice>),
    Summarise { title: String, text: String, blocks: bool },
    Withdraw(Slot),
}

impl Screen {
    /// Those of `due` that can go on the screen now. The rest stay due until the way is clear.
    pub fn admit<'a>(&self, current: &[&Notice], due: Vec<&'a Notice>) -> Vec<&'a Notice> {
        let mut best: BTreeMap<&str, &Notice> = BTreeMap::new();
        for notice in due {
            let shown = self.shown.get(&notice.agent).or_else(|| self.summarised.get(&notice.agent));
            let shown = shown.filter(|shown| still_true(shown, current).is_some());
            // Of two open questions, the first keeps the screen until it is answered.
            let outranked = shown.is_some_and(|shown| shown.kind >= notice.kind && shown.key() != notice.key());
            if !outranked && best.get(notice.agent.as_str()).is_none_or(|other| other.kind < notice.kind) {
                best.insert(&notice.agent, notice);
            }
        }
        best.into_values().collect()
    }

    /// Brings the screen in line with what is `current`, and puts the `admitted` notices on it.
    pub fn update(&mut self, current: &[&Notice], admitted: &[&Notice], now: Time) -> Vec<Step> {
        let mut steps = Vec::new();
        let summary_before: BTreeSet<String> = self.summarised.values().map(Notice::key).collect();
        self.summarised.retain(|_, notice| still_true(notice, current).is_some());
        self.recently.retain(|&at| at <= now && now - at < BURST_WINDOW);
        let fresh = admitted.iter().filter(|notice| !self.shown.contains_key(&notice.agent)).count();
        let burst = self.recently.len() + fresh > BURST;
        let mut summary_due = false;
        for &notice in admitted {
            let in_place = self.shown.contains_key(&notice.agent);
            self.recently.extend((!in_place).then_some(now));
            if !in_place && (burst || (self.summarised.len() > 1 && self.summarised.contains_key(&notice.agent))) {
                self.summarised.insert(notice.agent.clone(), notice.clone());
                summary_due = true;
            } else {
                self.summarised.remove(&notice.agent);
                self.shown.insert(notice.agent.clone(), notice.clone());
                steps.push(Step::Show(Box::new(notice.clone())));
            }
        }
        self.shown.retain(|agent, shown| {
            let Some(notice) = still_true(shown, current) else {
                steps.push(Step::Withdraw(Slot::Agent(agent.clone())));
                return false;
            };
            if notice.buttons != shown.buttons {
                *shown = notice.clone();
                steps.push(Step::Show(Box::new(notice.clone())));
            }
            true
        });
        if summary_due
            || !summary_before.into_iter().eq(self.summarised.values().map(Notice::key).collect::<BTreeSet<_>>())
        {
            steps.push(self.summary());
        }
        steps
    }

    /// The desktop or the person took it off the screen.
    pub fn closed(&mut self, slot: &Slot) {
        match slot {
            Slot::Agent(agent) => drop(self.shown.remove(agent)),
            Slot::Summary => self.summarised.clear(),
        }
    }

    /// The desktop has lost all that it showed. Returns the steps that bring back what still blocks an agent.
    pub fn restore(&mut self) -> Vec<Step> {
        self.shown.retain(|_, notice| notice.kind.blocks());
        self.summarised.retain(|_, notice| notice.kind.blocks());
        self.shown.values().map(|notice| Step::Show(Box::new(notice.clone()))).chain([self.summary()]).collect()
    }

    pub fn notice(&self, agent: &str) -> Option<&Notice> {
        self.shown.get(agent)
    }

    fn summary(&self) -> Step {
        let titles: Vec<&str> = self.summarised.values().map(|notice| notice.title.as_str()).collect();
        if titles.is_empty() {
            return Step::Withdraw(Slot::Summary);
        }
        let blocks = self.summarised.values().any(|notice| notice.kind.blocks());
        let title = format!("News from {}", text::count(titles.len(), "agent"));
        Step::Summarise { title, text: text::cut(&text::list(&titles, 4), 2 * TEXT_LIMIT), blocks }
    }
}

fn still_true<'a>(shown: &Notice, current: &[&'a Notice]) -> Option<&'a Notice> {
    let same =
        |notice: &&Notice| (&notice.agent, notice.kind, &notice.episode) == (&shown.agent, shown.kind, &shown.episode);
    current.iter().copied().find(same)
}
