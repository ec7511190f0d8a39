//! Changes of activity, and the stretches of time between them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::{Activity, Time};

pub const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Change {
    pub at: Time,
    pub agent: String,
    pub name: String,
    pub event: Event,
    pub before: Option<Activity>,
    pub after: Option<Activity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// First seen, or seen again after a gap.
    Seen,
    TurnStarted,
    Waiting,
    /// Back at work within the same turn.
    Resumed,
    Unknown,
    TurnEnded,
    Gone,
    /// Nothing watched from here on.
    Gap,
}

/// One agent's stretch of the day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Timeline {
    pub agent: String,
    pub name: String,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Span {
    pub from: Time,
    pub to: Time,
    pub activity: Activity,
}

impl Change {
    /// The change that follows `last`, if the activity is a different one. It is never dated before `last`.
    pub fn following(
        last: Option<&Change>,
        agent: &str,
        name: &str,
        after: Option<Activity>,
        at: Time,
    ) -> Option<Change> {
        let before = last.and_then(|last| last.after);
        let event = match (before, after) {
            _ if before == after => return None,
            (_, None) => Event::Gone,
            (None, _) => Event::Seen,
            (_, Some(Activity::Idle)) => Event::TurnEnded,
            (_, Some(Activity::Waiting)) => Event::Waiting,
            (_, Some(Activity::Unknown)) => Event::Unknown,
            (Some(Activity::Idle), _) => Event::TurnStarted,
            _ => Event::Resumed,
        };
        let at = last.map_or(at, |last| at.max(last.at));
        Some(Change { at, agent: agent.to_owned(), name: name.to_owned(), event, before, after })
    }
}

/// Joins `changes`, given in order, into spans from `from` on. An agent's last span runs to `end(agent)`.
pub fn timelines(changes: &[Change], from: Time, end: impl Fn(&str) -> Time) -> Vec<Timeline> {
    let mut by_agent: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        by_agent.entry(&change.agent).or_default().push(change);
    }
    let timeline = |(agent, changes): (&str, Vec<&Change>)| {
        let ends = changes.iter().skip(1).map(|next| next.at).chain([end(agent)]);
        let span =
            |(change, to): (&&Change, Time)| Some(Span { from: change.at.max(from), to, activity: change.after? });
        let spans: Vec<_> = changes.iter().zip(ends).filter_map(span).filter(|span| span.from < span.to).collect();
        let name = changes.last()?.name.clone();
        (!spans.is_empty()).then(|| Timeline { agent: agent.to_owned(), name, spans })
    };
    by_agent.into_iter().filter_map(timeline).collect()
}
