//! When a notice is told, and told again.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::notice::{Notice, NoticeKind};
use crate::time::Alarm;
use crate::{Clock, Fleet, Settings, Time};

/// What one channel has told, by notice key.
pub type Ledger = BTreeMap<String, Told>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub last: Time,
    pub count: u32,
}

impl Told {
    pub fn again(earlier: Option<&Told>, now: Time) -> Told {
        Told { last: now, count: earlier.map_or(0, |told| told.count) + 1 }
    }

    /// Whether a notice of this kind, told so far as `self`, is due to be repeated.
    pub fn is_due(&self, kind: NoticeKind, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> bool {
        let every = match kind {
            NoticeKind::Idle if settings.idle_repeats == 0 || self.count <= settings.idle_repeats => {
                settings.idle_every
            }
            kind if kind.blocks() => settings.ask_every,
            _ => Duration::ZERO,
        };
        !every.is_zero() && alarm.passed(clock, self.last, every)
    }
}

/// The notices that the person has not muted or paused.
pub fn audible<'a>(fleet: &'a Fleet, settings: &Settings) -> Vec<&'a Notice> {
    let muted = |notice: &Notice| {
        settings.mute.contains(&notice.kind) || fleet.agent(&notice.agent).is_some_and(|agent| agent.muted)
    };
    fleet.notices.iter().filter(|notice| fleet.paused_until.is_none() && !muted(notice)).collect()
}

/// Those of `notices` that are to be told now, for the first time or again.
pub fn due<'a>(
    notices: &[&'a Notice],
    ledger: &Ledger,
    settings: &Settings,
    clock: &Clock,
    alarm: &mut Alarm,
) -> Vec<&'a Notice> {
    let is_due = |notice: &&Notice| match ledger.get(&notice.key()) {
        None => notice.delay.is_none_or(|delay| alarm.passed(clock, notice.since, Duration::from_secs(delay))),
        Some(told) => !notice.seen && told.is_due(notice.kind, settings, clock, alarm),
    };
    notices.iter().copied().filter(is_due).collect()
}
