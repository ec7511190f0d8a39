//! Folds the facts of a transcript into the state of a conversation.

mod fact;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::fact::{Call, End, Entry, Fact, Work};
use crate::question::Ask;
use crate::recent::{CallView, TURNS, Window};
use crate::shell::{self, Touched};
use crate::{Time, paths, text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub started: Option<Time>,
    pub ended: Option<(Time, End)>,
}

#[derive(Clone, Debug, Default)]
pub struct Digest {
    pub turn: Option<Turn>,
    pub open_calls: Vec<(Time, Call)>,
    pub offer: Option<(Time, String, Ask)>,
    /// How often the request that the turn waits for has failed.
    pub retries: u32,
    /// The subagents that the last turn has started.
    pub spawned: Vec<(Time, String)>,
    pub last_words: Option<String>,
    pub last_sign: Option<Time>,
    pub folder: Option<PathBuf>,
    pub title: Option<String>,
    pub model: Option<String>,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub tokens: u64,
    pub read_only: bool,
    pub read: Window<PathBuf>,
    pub surfaced: Window<PathBuf>,
    pub edited: Window<PathBuf>,
    pub calls: Window<CallView>,
    /// Keeps the four lists from sliding, for the checks that ask what an agent has ever touched.
    pub keeps_everything: bool,
    turn_number: u32,
    turn_starts: Vec<Time>,
    last_response: Option<(String, u64)>,
    /// When the model last began something new.
    moved_on: Option<Time>,
    polling: bool,
}

pub const LAST_WORDS_LIMIT: usize = 400;
/// Process start times are rounded down to a tick.
const START_SLACK: Duration = Duration::from_millis(40);
const TARGET_LIMIT: usize = 80;
const OPEN_CALLS_LIMIT: usize = 64;

impl Digest {
    pub fn fold(&mut self, Entry { at, fact }: Entry) {
        self.last_sign = at.or(self.last_sign);
        let now = self.last_sign.unwrap_or_default();
        match fact {
            Fact::TurnStarted => self.start_turn(at),
            Fact::InTurn(started) => {
                self.retries = 0;
                if !self.in_turn() {
                    self.turn = Some(Turn { started: started.or(at), ended: None });
                }
            }
            Fact::Alive => {}
            Fact::TurnEnded(end) => {
                self.turn.get_or_insert_default().ended = Some((now, end));
                self.open_calls.clear();
            }
            Fact::Retrying => {
                let failed = |(_, end): &mut (Time, End)| matches!(end, End::Failed(_));
                self.retries += u32::from(self.turn.as_mut().and_then(|turn| turn.ended.take_if(failed)).is_some());
            }
            Fact::Spawned(id) => self.spawned.push((now, id)),
            Fact::Prompt { .. } => self.offer = None,
            Fact::Speech(words) if words.trim().is_empty() => {}
            Fact::Speech(words) => self.last_words = Some(text::ending(&words, LAST_WORDS_LIMIT)),
            Fact::Called(call) => {
                self.polling = call.work == Work::Poll;
                if !self.polling && self.open_calls.is_empty() {
                    self.moved_on = Some(now);
                }
                self.note_call(&call);
                if self.open_calls.len() == OPEN_CALLS_LIMIT {
                    self.open_calls.remove(0);
                }
                self.open_calls.push((now, call));
            }
            Fact::Returned { id, failed, output } => {
                if let Some(index) = self.open_calls.iter().position(|(_, call)| call.id == id) {
                    let (_, call) = self.open_calls.remove(index);
                    self.note_files(&call, failed, &output);
                }
            }
            Fact::Did { call, failed, output } => {
                self.note_call(&call);
                self.note_files(&call, failed, &output);
                // The script that is still open got past its approval.
                self.open_calls
                    .iter_mut()
                    .filter(|(_, open)| open.target == call.target)
                    .for_each(|(_, open)| open.ask = None);
            }
            Fact::Offered { id, ask } => self.offer = Some((now, id, ask)),
            Fact::Usage { id, tokens, context } => {
                let counted = self.last_response.take().filter(|(last, _)| Some(last) == id.as_ref());
                self.tokens =
                    self.tokens.saturating_sub(counted.map_or(0, |(_, tokens)| tokens)).saturating_add(tokens);
                self.last_response = id.map(|id| (id, tokens));
                self.context_tokens = Some(context).filter(|&context| context > 0).or(self.context_tokens);
            }
            Fact::ContextWindow(size) => self.context_window = Some(size),
            Fact::Model(model) => self.model = Some(model),
            Fact::Title(title) => self.title = Some(text::cut(&title, 200)),
            Fact::Folder(folder) => self.folder = Some(folder),
            Fact::ReadOnly(read_only) => self.read_only = read_only,
            Fact::Input(_) => {}
        }
    }

    pub fn in_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.ended.is_none())
    }

    pub fn is_awaiting_model(&self) -> bool {
        self.in_turn() && self.open_calls.is_empty()
    }

    /// When the oldest turn of the window began.
    pub fn window_start(&self) -> Time {
        self.turn_starts.first().copied().unwrap_or_default()
    }

    /// Whether the turn is held up by a command that started at `started`: the model has not moved on from it.
    pub fn is_held_by(&self, started: Time) -> bool {
        let latest = self.moved_on.is_none_or(|moved_on| moved_on <= started + START_SLACK);
        // A shell line that the person typed is a turn of its own, with no call in it.
        let turn_started = self.turn.as_ref().and_then(|turn| turn.started);
        let typed = self.moved_on < turn_started && turn_started <= Some(started + START_SLACK);
        self.in_turn() && latest && (self.polling || typed || !self.open_calls.is_empty())
    }

    /// Whether a call within the window was for this command, path or pattern.
    pub fn has_called(&self, target: &str) -> bool {
        let target = text::cut(target, TARGET_LIMIT);
        self.calls.entries().any(|call| call.target == target)
    }

    /// `Edit src/cache.rs`, for the newest open call.
    pub fn doing(&self) -> Option<String> {
        let (_, call) = self.open_calls.iter().rfind(|(_, call)| call.is_shown())?;
        let inside = self.folder.as_ref().and_then(|folder| Path::new(&call.target).strip_prefix(folder).ok());
        let target = inside.and_then(Path::to_str).unwrap_or(&call.target);
        Some(text::line(&format!("{} {}", call.name, text::cut(target, 100)), 100))
    }

    /// The provider's words, if the last turn ended on an error.
    pub fn failure(&self) -> Option<&str> {
        match &self.turn.as_ref()?.ended {
            Some((_, End::Failed(message))) => Some(message),
            _ => None,
        }
    }

    fn start_turn(&mut self, at: Option<Time>) {
        self.turn = Some(Turn { started: at, ended: None });
        (self.offer, self.polling, self.retries) = (None, false, 0);
        self.spawned.clear();
        self.open_calls.clear();
        if !self.keeps_everything {
            self.turn_number += 1;
            self.turn_starts.push(at.unwrap_or_default());
            self.turn_starts.drain(..self.turn_starts.len().saturating_sub(TURNS as usize));
            for window in [&mut self.read, &mut self.surfaced, &mut self.edited] {
                window.slide_to(self.turn_number);
            }
            self.calls.slide_to(self.turn_number);
        }
    }

    fn note_call(&mut self, call: &Call) {
        if call.is_shown() {
            self.calls.see(call.view(), self.turn_number);
        }
    }

    fn note_files(&mut self, call: &Call, failed: bool, output: &str) {
        let folder = self.folder.as_deref().unwrap_or(Path::new(""));
        let target = || vec![paths::resolve(folder, &call.target)];
        let touched = match call.work {
            _ if failed => return,
            Work::Shell => shell::touched(&call.target, folder, output),
            Work::Read => Touched { read: target(), ..Touched::default() },
            Work::Edit => Touched { edited: target(), ..Touched::default() },
            Work::Search => Touched { surfaced: shell::listed(output, folder), ..Touched::default() },
            Work::Poll | Work::Script | Work::Foreign | Work::Other => return,
        };
        let lists = [
            (&mut self.read, touched.read),
            (&mut self.surfaced, touched.surfaced),
            (&mut self.edited, touched.edited),
        ];
        for (window, paths) in lists {
            paths.into_iter().for_each(|path| window.see(path, self.turn_number));
        }
    }
}
