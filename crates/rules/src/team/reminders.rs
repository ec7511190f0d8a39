//! Notices to an agent that dispatched a helper. Each names the action that deals with it.

use super::{Helper, LetterKind, Party, Team};
use crate::notice::NoticeKind;
use crate::question::{AskKind, Part};
use crate::telling::Told;
use crate::time::Alarm;
use crate::{Clock, Settings};

struct Reminder {
    key: String,
    kind: NoticeKind,
    text: String,
    /// Whether its first telling wakes the dispatcher. A repeat never does.
    wakes: bool,
}

impl Team {
    /// Posts the notices that are due to dispatchers, and takes back the unread ones that are no longer true.
    pub fn remind(&mut self, settings: &Settings, clock: &Clock, alarm: &mut Alarm) {
        let led = self.helpers.values().filter(|helper| helper.dispatcher() != Party::Person);
        let all: Vec<_> = led
            .map(|helper| (helper.number, helper.dispatcher(), self.reminders(helper, settings, clock, alarm)))
            .collect();
        for (number, dispatcher, reminders) in all {
            let own = Party::Helper(number);
            let is_true = |key: &String| reminders.iter().any(|reminder| reminder.key == *key);
            self.letters.retain(|_, letter| match &letter.kind {
                LetterKind::Notice(key) if letter.from == own && letter.handed.is_none() => is_true(key),
                _ => true,
            });
            let Some(helper) = self.helpers.get_mut(&number) else { continue };
            helper.reminded.retain(|key, _| is_true(key));
            let mut due = Vec::new();
            for reminder in reminders {
                let told = helper.reminded.get(&reminder.key).copied();
                if told.is_none_or(|told| told.is_due(reminder.kind, settings, clock, alarm)) {
                    helper.reminded.insert(reminder.key.clone(), Told::again(told.as_ref(), clock.now));
                    due.push((told.is_none() && reminder.wakes, reminder));
                }
            }
            for (wakes, Reminder { key, text, .. }) in due {
                let kind = LetterKind::Notice(key);
                if wakes {
                    self.post(own.clone(), dispatcher.clone(), kind, text, clock.now);
                } else if !self.inbox(&dispatcher).any(|letter| letter.kind == kind) {
                    self.post_to_inbox(own.clone(), dispatcher.clone(), kind, text, clock.now);
                }
            }
        }
    }

    fn reminders(&self, helper: &Helper, settings: &Settings, clock: &Clock, alarm: &mut Alarm) -> Vec<Reminder> {
        let (label, number) = (helper.label(), helper.number);
        let mut reminders = Vec::new();
        for asked in self.open_questions(&Party::Helper(number)) {
            let part = |part: &Part| match part.options.as_slice() {
                [] => format!("{}\n", part.text),
                options => format!("{}\nOptions: {}\n", part.text, options.join(" | ")),
            };
            let plan = asked.ask.detail.as_deref().filter(|_| asked.ask.kind == AskKind::Plan).unwrap_or_default();
            let text = if asked.is_for_person_only() {
                format!(
                    "Helper {label} waits for the person, who has been asked: {}\nNext: `wait`.",
                    asked.ask.first.text
                )
            } else {
                let parts: String = asked.ask.parts().map(part).collect();
                format!("Helper {label} asks:\n{plan}{parts}Next: `question_answer` with question {}.", asked.id)
            };
            let key = format!("question {}", asked.id);
            reminders.push(Reminder { key, kind: NoticeKind::Asking, text, wakes: !asked.is_for_person_only() });
        }
        for notice in self.notices(helper, &self.agent(helper), settings, clock, alarm) {
            let (wakes, next) = match notice.kind {
                NoticeKind::Idle => (false, "`say`, `keep` or `finish`"),
                NoticeKind::Quiet => (true, "`say` or `stop`"),
                NoticeKind::Refused if helper.is_at_work() => (true, "`wait`, or `stop` and `retry`"),
                // Endings reach the dispatcher as results.
                _ => continue,
            };
            let about = if notice.kind == NoticeKind::Idle { "" } else { &notice.text };
            let text = format!("Helper {}. {about}\nNext: {next} helper {number}.", notice.title);
            reminders.push(Reminder { key: notice.key(), kind: notice.kind, text, wakes });
        }
        reminders
    }
}
