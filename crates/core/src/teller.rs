//! One channel's turn to tell notices, shared with every other process through the store.

use std::collections::HashSet;

use turnminder_rules::notice::Notice;
use turnminder_rules::telling::{self, Ledger, Told};
use turnminder_rules::time::Alarm;

use crate::Core;
use crate::watcher::View;

pub struct Teller {
    core: Core,
    channel: Channel,
    /// What the store said last, which spares it a look on every change. It stands in while the store cannot be used.
    ledger: Ledger,
    is_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    Desktop,
    /// The person's `on_notice`, which gets no repeats.
    Command,
    /// Each `watch` has a reader of its own, so only at its start does it leave out what another has told.
    Watch,
}

impl Teller {
    pub fn new(core: &Core, channel: Channel) -> Teller {
        Teller { core: core.clone(), channel, ledger: Ledger::new(), is_first: true }
    }

    /// The notices that are due and that `admit` lets through, which count as told from here on.
    pub fn take<'a>(
        &mut self,
        view: &'a View,
        alarm: &mut Alarm,
        mut admit: impl FnMut(Vec<&'a Notice>, &Ledger) -> Vec<&'a Notice>,
    ) -> Vec<&'a Notice> {
        let (clock, audible) = (view.clock(), telling::audible(&view.fleet, &view.settings));
        let current: HashSet<String> = view.fleet.notices.iter().map(Notice::key).collect();
        self.ledger.retain(|key, _| current.contains(key));
        let channel = self.channel;
        let due = |notices: &[&'a Notice], ledger: &Ledger, alarm: &mut Alarm| {
            let may_repeat = |notice: &&Notice| channel != Channel::Command || !ledger.contains_key(&notice.key());
            telling::due(
                &notices.iter().copied().filter(may_repeat).collect::<Vec<_>>(),
                ledger,
                &view.settings,
                &clock,
                alarm,
            )
        };
        let trusts_store = std::mem::take(&mut self.is_first) || channel != Channel::Watch;
        let candidates = due(&audible, &self.ledger, alarm);
        if candidates.is_empty() {
            return candidates;
        }
        let keys: Vec<String> = candidates.iter().map(|notice| notice.key()).collect();
        let name = match channel {
            Channel::Desktop => "desktop",
            Channel::Command => "command",
            Channel::Watch => "watch",
        };
        // `admit` may ask the desktop, so it runs between two short transactions.
        if trusts_store {
            self.ledger
                .extend(self.core.write(|store| store.tell(name, &keys, |stored| stored.clone())).unwrap_or_default());
        }
        let mut taken = admit(due(&candidates, &self.ledger, alarm), &self.ledger);
        let claim = |stored: &mut Ledger| {
            taken.retain(|notice| {
                !trusts_store
                    || stored.get(&notice.key()).is_none_or(|told| Some(told) == self.ledger.get(&notice.key()))
            });
            stored.extend(
                taken.iter().map(|notice| (notice.key(), Told::again(self.ledger.get(&notice.key()), clock.now))),
            );
        };
        let _ = self.core.write(|store| store.tell(name, &keys, claim));
        for notice in &taken {
            self.ledger.insert(notice.key(), Told::again(self.ledger.get(&notice.key()), clock.now));
        }
        // Only to set the alarm for their repeats.
        due(&taken, &self.ledger, alarm);
        taken
    }
}
