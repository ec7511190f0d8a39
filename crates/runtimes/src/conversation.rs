//! A session's transcript together with those of its subagents, which count as part of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use turnminder_rules::action::{Line, Speaker};
use turnminder_rules::digest::{Call, Digest, End, Entry, Fact};
use turnminder_rules::peer::Sighting;
use turnminder_rules::recent::{Recent, Window};
use turnminder_rules::{Time, text};

use crate::files;
use crate::transcript::{Depth, Format, Transcript};

const SUBAGENT_LIMIT: usize = 32;
const SHOWN_LINES: usize = 400;
const SHOWN_LINE_LIMIT: usize = 20_000;

pub struct Conversation {
    pub main: Transcript,
    subagents: BTreeMap<PathBuf, Transcript>,
    format: Format,
    depth: Depth,
}

impl Conversation {
    pub fn new(path: PathBuf, cwd: &Path, format: Format, depth: Depth) -> Conversation {
        let mut main = Transcript::new(path, format, depth);
        main.digest.folder = Some(cwd.to_owned());
        Conversation { main, subagents: BTreeMap::new(), format, depth }
    }

    /// All that the agent has ever touched, read anew with lists that do not slide.
    pub fn everything(&self) -> Recent {
        let folder = self.main.digest.folder.clone().unwrap_or_default();
        let mut whole = Conversation::new(self.main.path.clone(), &folder, self.format, Depth::Whole);
        whole.main.digest.keeps_everything = true;
        self.subagents.keys().for_each(|path| whole.add_subagent(path.clone()));
        whole.catch_up();
        whole.recent()
    }

    pub fn subagent_folder(&self) -> Option<PathBuf> {
        (self.format.subagent_folder)(&self.main.path)
    }

    pub fn add_subagent(&mut self, path: PathBuf) {
        let transcript = self
            .subagents
            .entry(path.clone())
            .or_insert_with(|| Transcript::of_subagent(path, self.format, self.depth));
        transcript.digest.folder = transcript.digest.folder.take().or(self.main.digest.folder.clone());
        transcript.digest.keeps_everything = self.main.digest.keeps_everything;
    }

    /// Reads what is new in the main transcript and in the subagents' of the turns that still count.
    pub fn catch_up(&mut self) -> bool {
        let changed = self.main.catch_up();
        self.catch_up_subagents() || changed
    }

    pub fn catch_up_subagents(&mut self) -> bool {
        let since = if self.depth == Depth::Whole { Time(0) } else { self.main.digest.window_start() };
        let mut found =
            self.subagent_folder().map(|folder| files::transcripts_since(&folder, 0, since)).unwrap_or_default();
        if found.len() > SUBAGENT_LIMIT {
            found.sort_by_cached_key(|path| std::cmp::Reverse(files::modified(path)));
        }
        found.into_iter().take(SUBAGENT_LIMIT).for_each(|path| self.add_subagent(path));
        let changed = self.subagents.values_mut().map(Transcript::catch_up).filter(|&changed| changed).count();
        self.subagents.retain(|_, transcript| transcript.digest.last_sign.is_none_or(|at| at >= since));
        changed > 0
    }

    pub fn digests(&self) -> impl Iterator<Item = &Digest> + Clone {
        std::iter::once(&self.main).chain(self.subagents.values()).map(|transcript| &transcript.digest)
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &(Time, Call)> {
        self.digests().flat_map(|digest| &digest.open_calls)
    }

    pub fn sighting(&self) -> Sighting {
        Sighting {
            transcript: self.main.exists().then(|| self.main.path.clone()),
            subagent_transcripts: self.subagents.keys().cloned().collect(),
            unreadable: std::iter::once(&self.main)
                .chain(self.subagents.values())
                .filter_map(Transcript::problem)
                .collect(),
            ..Sighting::from_digests(&self.main.digest, self.digests().skip(1))
        }
    }

    pub fn tokens(&self) -> u64 {
        self.digests().fold(0, |total, digest| total.saturating_add(digest.tokens))
    }

    pub fn recent(&self) -> Recent {
        let counts = |(index, digest): &(usize, &Digest)| {
            *index == 0 || digest.last_sign >= Some(self.main.digest.window_start())
        };
        let digests: Vec<&Digest> = self.digests().enumerate().filter(counts).map(|(_, digest)| digest).collect();
        Recent {
            read: merged(&digests, |digest| &digest.read),
            surfaced: merged(&digests, |digest| &digest.surfaced),
            edited: merged(&digests, |digest| &digest.edited),
            calls: merged(&digests, |digest| &digest.calls),
        }
    }
}

fn merged<T: Clone + PartialEq>(digests: &[&Digest], list: impl Fn(&Digest) -> &Window<T>) -> Vec<T> {
    let mut all: Vec<T> = digests.first().map(|main| list(main).entries().cloned().collect()).unwrap_or_default();
    for entry in digests.iter().skip(1).flat_map(|digest| list(digest).entries()) {
        if !all.contains(entry) {
            all.push(entry.clone());
        }
    }
    all
}

/// The end of a conversation, for a person to read.
pub fn lines(path: PathBuf, format: Format) -> Vec<Line> {
    let mut lines = std::collections::VecDeque::new();
    Transcript::new(path, format, Depth::Whole).catch_up_with(&mut |Entry { at, fact }| {
        let (speaker, words) = match fact {
            Fact::Prompt { text, .. } => (Speaker::Prompt, text.clone()),
            Fact::Speech(text) => (Speaker::Agent, text.clone()),
            Fact::Offered { ask, .. } => (Speaker::Agent, ask.detail.clone().unwrap_or_default()),
            Fact::Called(call) | Fact::Did { call, .. } if call.is_shown() => {
                (Speaker::Tool, format!("{} {}", call.name, text::cut(&call.target, 300)))
            }
            Fact::TurnEnded(End::Failed(message)) => (Speaker::Error, message.clone()),
            _ => return,
        };
        if !words.trim().is_empty() {
            lines.push_back(Line { at: *at, speaker, text: text::cut(words.trim(), SHOWN_LINE_LIMIT) });
            lines.drain(..lines.len().saturating_sub(SHOWN_LINES));
        }
    });
    lines.into()
}
