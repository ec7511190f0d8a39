//! The difference between two fleets, which is what travels to the window and between machines.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Agent, Fleet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Delta {
    /// The new fleet, with only the agents that are new or have changed.
    pub fleet: Fleet,
    pub gone: Vec<String>,
}

impl Delta {
    pub fn between(old: &Fleet, new: &Fleet) -> Delta {
        let mut before: HashMap<&str, &Arc<Agent>> =
            old.agents.iter().map(|agent| (agent.id.as_str(), agent)).collect();
        let mut changed = |agent: &&Arc<Agent>| before.remove(agent.id.as_str()).is_none_or(|was| !is_same(was, agent));
        let agents = new.agents.iter().filter(&mut changed).cloned().collect();
        Delta { fleet: Fleet { agents, ..new.clone() }, gone: before.into_keys().map(String::from).collect() }
    }

    pub fn apply(self, old: &Fleet) -> Fleet {
        let mut new = self.fleet;
        let replaced: HashSet<String> = new.agents.iter().map(|agent| agent.id.clone()).chain(self.gone).collect();
        new.agents.extend(old.agents.iter().filter(|agent| !replaced.contains(&agent.id)).cloned());
        new.settle();
        new
    }
}

/// Whether two fleets are equal, which is quick to tell where they share their agents.
pub fn is_unchanged(old: &Fleet, new: &Fleet) -> bool {
    let agents = old.agents.len() == new.agents.len() && old.agents.iter().zip(&new.agents).all(|(a, b)| is_same(a, b));
    let rest = (&old.questions, &old.notices, &old.todos, &old.problems, old.paused_until);
    agents && rest == (&new.questions, &new.notices, &new.todos, &new.problems, new.paused_until)
}

fn is_same(one: &Arc<Agent>, other: &Arc<Agent>) -> bool {
    Arc::ptr_eq(one, other) || one == other
}
