//! Puts notices on the desktop, and carries out their buttons. It has a thread of its own, since a desktop can freeze.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use tauri::{AppHandle, Manager};
use turnminder_core::teller::{Channel, Teller};
use turnminder_core::watcher::View;
use turnminder_core::{Core, failure, has_focus};
use turnminder_rules::action::{Done, Target};
use turnminder_rules::notice::{Notice, NoticeKind, Pane, Press};
use turnminder_rules::screen::{Screen, Slot, Step};
use turnminder_rules::team::Caller;
use turnminder_rules::time::Alarm;
use turnminder_rules::{Action, Reply, telling, text};

use crate::desktop::Desktop;
use crate::window;

/// How soon a notice that is held back by a locked screen or a focused terminal is considered again.
const RECONSIDER: Duration = Duration::from_secs(3);
/// The key of a click on the notification itself.
pub const CLICK: &str = "default";

#[derive(Clone)]
pub struct Notifier(Sender<Input>);

/// What a desktop is asked to show.
#[derive(Default)]
pub struct Card {
    pub title: String,
    pub text: String,
    /// Keys and labels.
    pub buttons: Vec<(String, String)>,
    /// It stays until it is dealt with.
    pub is_lasting: bool,
}

/// What a desktop tells of the notification with an id.
pub enum Heard {
    Pressed(u32, String),
    Closed(u32),
    /// The notification daemon is a new one, which has none of the old ids.
    #[cfg(target_os = "linux")]
    Restarted,
}

enum Input {
    View(View),
    Heard(Heard),
    /// A button was refused, or has something to say.
    Outcome(String, Card),
    Clear(Sender<()>),
}

struct Worker {
    app: AppHandle,
    sender: Sender<Input>,
    desktop: Desktop,
    teller: Teller,
    screen: Screen,
    ids: BTreeMap<Slot, u32>,
    /// The kind and episode of the notice that each notification shows.
    occasions: BTreeMap<u32, (NoticeKind, String)>,
    view: View,
}

impl Card {
    fn plain(title: String, words: &str) -> Card {
        Card { title, text: text::line(words, 300), ..Card::default() }
    }
}

impl Notifier {
    pub fn start(app: &AppHandle) -> Notifier {
        let (sender, inputs) = channel();
        let (app, own, heard) = (app.clone(), sender.clone(), sender.clone());
        std::thread::spawn(move || {
            let desktop = Desktop::connect(move |news| heard.send(Input::Heard(news)).unwrap_or_default());
            let teller = Teller::new(&app.state::<Core>(), Channel::Desktop);
            Worker {
                app,
                sender: own,
                desktop,
                teller,
                screen: Screen::default(),
                ids: BTreeMap::new(),
                occasions: BTreeMap::new(),
                view: View::default(),
            }
            .run(&inputs);
        });
        Notifier(sender)
    }

    pub fn show(&self, view: &View) {
        let _ = self.0.send(Input::View(view.clone()));
    }

    /// For an action whose window was closed before it failed. It is about no agent, so a click opens the list.
    pub fn tell_failure(&self, cause: &str) {
        let _ = self.0.send(Input::Outcome(String::new(), Card::plain("What you sent did not work".into(), cause)));
    }

    /// Takes everything off the screen, where its buttons would do nothing once we have gone.
    pub fn clear(&self) {
        let (done, cleared) = channel();
        let _ = self.0.send(Input::Clear(done));
        let _ = cleared.recv_timeout(Duration::from_secs(1));
    }
}

impl Worker {
    fn run(mut self, inputs: &Receiver<Input>) {
        let mut alarm = Alarm::default();
        loop {
            let first = inputs.recv_timeout(std::mem::take(&mut alarm).0.unwrap_or(Duration::MAX));
            if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                return;
            }
            for input in first.into_iter().chain(inputs.try_iter()) {
                match input {
                    Input::View(view) => self.view = view,
                    Input::Heard(heard) => self.hear(heard),
                    Input::Outcome(agent, card) => self.put(Slot::Agent(agent), &card),
                    Input::Clear(_done) => return self.ids.values().for_each(|&id| self.desktop.close(id)),
                }
            }
            self.tell(&mut alarm);
        }
    }

    fn tell(&mut self, alarm: &mut Alarm) {
        let view = self.view.clone();
        let current = telling::audible(&view.fleet, &view.settings);
        let (mut is_held, mut in_sight) = (false, HashSet::new());
        let mut taken = self.teller.take(&view, alarm, |mut due, ledger| {
            let count = due.len();
            let is_repeat = |notice: &&Notice| ledger.contains_key(&notice.key());
            if due.iter().any(is_repeat) && self.desktop.is_locked() {
                due.retain(|notice| !is_repeat(notice));
            }
            let is_watched = |notice: &&&Notice| {
                view.fleet
                    .agent(&notice.agent)
                    .is_some_and(|agent| agent.helper.is_none() && agent.pid.is_some_and(has_focus))
            };
            in_sight = due.iter().filter(is_watched).map(|notice| notice.agent.as_str()).collect();
            // News that the person has seen in the terminal is spent. A wait is told once they look away.
            due.retain(|notice| notice.kind.is_news() || !in_sight.contains(notice.agent.as_str()));
            is_held = due.len() < count;
            self.screen.admit(&current, due)
        });
        taken.retain(|notice| !in_sight.contains(notice.agent.as_str()));
        if is_held {
            alarm.set(RECONSIDER);
        }
        let steps = self.screen.update(&current, &taken, turnminder_os::now());
        self.take_steps(steps);
    }

    fn take_steps(&mut self, steps: Vec<Step>) {
        for step in steps {
            match step {
                Step::Show(notice) => {
                    let buttons =
                        notice.buttons.iter().map(|button| (button.key.clone(), button.label.clone())).collect();
                    let is_lasting = notice.kind.blocks() || notice.kind == NoticeKind::Overdue;
                    self.put(
                        Slot::Agent(notice.agent),
                        &Card { title: notice.title, text: notice.text, buttons, is_lasting },
                    );
                }
                Step::Summarise { title, text, blocks } => {
                    self.put(Slot::Summary, &Card { title, text, is_lasting: blocks, ..Card::default() })
                }
                Step::Withdraw(slot) => self.ids.remove(&slot).into_iter().for_each(|id| self.desktop.close(id)),
            }
        }
    }

    fn put(&mut self, slot: Slot, card: &Card) {
        let shown = if let Slot::Agent(agent) = &slot { self.screen.notice(agent) } else { None };
        let occasion = shown.map(|notice| (notice.kind, notice.episode.clone()));
        // A press that is already on its way must not land on the same button of a later question or command.
        let is_later_one = |id: &mut u32| {
            self.occasions.get(id).zip(occasion.as_ref()).is_some_and(|(was, is)| was.0 == is.0 && was.1 != is.1)
        };
        let mut old = self.ids.remove(&slot);
        old.take_if(is_later_one).into_iter().for_each(|id| self.desktop.close(id));
        if let Some(id) = self.desktop.show(old, card) {
            self.ids.insert(slot, id);
            self.occasions.extend(occasion.map(|occasion| (id, occasion)));
        }
        self.occasions.retain(|id, _| self.ids.values().any(|shown| shown == id));
    }

    fn hear(&mut self, heard: Heard) {
        let (id, key) = match heard {
            Heard::Pressed(id, key) => (id, Some(key)),
            Heard::Closed(id) => (id, None),
            #[cfg(target_os = "linux")]
            Heard::Restarted => {
                self.ids.clear();
                let steps = self.screen.restore();
                return self.take_steps(steps);
            }
        };
        let Some((slot, _)) = self.ids.extract_if(.., |_, shown| *shown == id).next() else { return };
        if let Some(key) = key {
            // Some daemons leave a notification up after its button was pressed.
            self.desktop.close(id);
            self.press(&slot, &key);
        }
        self.screen.closed(&slot);
    }

    fn press(&self, slot: &Slot, key: &str) {
        let Slot::Agent(agent) = slot.clone() else { return window::open(&self.app, None, Pane::Row) };
        let button = self
            .screen
            .notice(&agent)
            .and_then(|notice| notice.buttons.iter().find(|button| button.key == key))
            .cloned();
        let (app, sender) = (self.app.clone(), self.sender.clone());
        std::thread::spawn(move || {
            let act = |action| app.state::<Core>().act(action, &Caller::PERSON);
            let seen = Action::Seen { agent: Target(agent.clone()) };
            let (label, action) =
                match button.map_or((String::new(), Press::Open(Pane::Row)), |button| (button.label, button.press)) {
                    (label, Press::Act(action)) => (label, *action),
                    (_, Press::Open(pane)) => {
                        window::open(&app, Some(agent), pane);
                        return drop(act(seen));
                    }
                };
            let _ = act(seen);
            let (title, words) = match act(action).map_err(failure).and_then(Reply::unless_failed) {
                Err(failure) => (format!("{label} did not work"), failure.message),
                Ok(Reply::Done(Done { place: Some(place), .. })) => {
                    ("Its window cannot be raised".into(), format!("It is {place}."))
                }
                Ok(_) => return,
            };
            let _ = sender.send(Input::Outcome(agent, Card::plain(title, &words)));
        });
    }
}
