//! Follows one transcript: backwards to the line that is needed, then only from the last offset.
//!
//! Neither time nor memory depends on the size of the file, and memory does not depend on the length of a line.

mod abridge;
mod lines;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use encoding_rs::UTF_8;
use turnminder_rules::digest::{Digest, Entry, Fact};
use turnminder_rules::recent::TURNS;

use self::lines::{Backwards, for_each_line};

/// How one runtime writes its transcripts.
#[derive(Clone, Copy)]
pub struct Format {
    /// Adds a line's facts. Returns false if it is not JSON.
    pub parse: fn(&str, &mut Vec<Entry>) -> bool,
    pub parse_subagent: fn(&str, &mut Vec<Entry>) -> bool,
    /// Whether the state rests on the last turn marker, which must then be found however far back it is.
    pub needs_marker: bool,
    /// Where a session's subagents write, for a runtime that keeps them together.
    pub subagent_folder: fn(&Path) -> Option<PathBuf>,
}

/// How far back the first read goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// The state and the last words.
    Glance,
    /// The window of recent work.
    Recent,
    /// Totals, and everything ever touched.
    Whole,
}

pub struct Transcript {
    pub path: PathBuf,
    pub digest: Digest,
    parse: fn(&str, &mut Vec<Entry>) -> bool,
    needs_marker: bool,
    depth: Depth,
    read: Option<Position>,
    bad_lines: usize,
    error: Option<String>,
}

struct Position {
    /// Just past the last whole line.
    offset: u64,
    /// The bytes before `offset`, which tell an append from a rewrite.
    seam: Vec<u8>,
    stamp: (u64, Option<SystemTime>),
}

impl Depth {
    pub fn bytes(self) -> u64 {
        match self {
            Depth::Glance => 256 << 10,
            Depth::Recent => 8 << 20,
            Depth::Whole => 64 << 20,
        }
    }
}

impl Transcript {
    /// Reads nothing until [`Transcript::catch_up`].
    pub fn new(path: PathBuf, format: Format, depth: Depth) -> Transcript {
        let (parse, needs_marker) = (format.parse, format.needs_marker);
        Transcript {
            path,
            digest: Digest::default(),
            parse,
            needs_marker,
            depth,
            read: None,
            bad_lines: 0,
            error: None,
        }
    }

    pub fn of_subagent(path: PathBuf, format: Format, depth: Depth) -> Transcript {
        Transcript::new(path, Format { parse: format.parse_subagent, ..format }, depth)
    }

    /// Reads what is new. Returns whether anything was.
    pub fn catch_up(&mut self) -> bool {
        self.catch_up_with(&mut |_| {})
    }

    /// Like [`Transcript::catch_up`], and shows each entry to `visit` on its way.
    pub fn catch_up_with(&mut self, visit: &mut dyn FnMut(&Entry)) -> bool {
        let outcome = self.read_new(visit);
        // A file that is cut short under the reader is read again at the event that this causes.
        let lasts =
            |error: &&io::Error| !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof);
        let error = outcome.as_ref().err().filter(lasts).map(io::Error::to_string);
        let changed = error != self.error;
        self.error = error;
        outcome.unwrap_or(false) || changed
    }

    pub fn exists(&self) -> bool {
        self.read.is_some() || self.error.is_some()
    }

    pub fn is_unreadable(&self) -> bool {
        self.error.is_some() || (self.bad_lines > 0 && self.digest.last_sign.is_none())
    }

    /// What could not be read, for the person.
    pub fn problem(&self) -> Option<String> {
        let skipped = || {
            (self.bad_lines > 0).then(|| {
                format!("skipped {} that did not parse", turnminder_rules::text::count(self.bad_lines, "line"))
            })
        };
        self.error.clone().or_else(skipped).map(|problem| format!("{}: {problem}", self.path.display()))
    }

    fn read_new(&mut self, visit: &mut dyn FnMut(&Entry)) -> io::Result<bool> {
        let metadata = std::fs::metadata(&self.path)?;
        let stamp_of = |metadata: &std::fs::Metadata| (metadata.len(), metadata.modified().ok());
        if self.read.as_ref().is_some_and(|read| read.stamp == stamp_of(&metadata)) {
            return Ok(false);
        }
        // Opening a pipe would block for ever.
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut file = File::open(&self.path)?;
        // The path may lead to another file by now.
        let stamp @ (length, _) = stamp_of(&file.metadata()?);
        let appended = |read: &Position| read.stamp.0 < length && length - read.offset <= self.depth.bytes();
        let resumable = self
            .read
            .take()
            .filter(appended)
            .filter(|read| seam(&mut file, read.offset).is_ok_and(|now| now == read.seam));
        let offset = match resumable {
            Some(read) => self.read_forwards(&mut file, read.offset, length, visit)?,
            None => self.read_afresh(&mut file, length, visit)?,
        };
        self.read = Some(Position { offset, seam: seam(&mut file, offset)?, stamp });
        Ok(true)
    }

    fn read_forwards(&mut self, file: &mut File, from: u64, to: u64, visit: &mut dyn FnMut(&Entry)) -> io::Result<u64> {
        let (mut entries, mut offset) = (Vec::new(), from);
        for_each_line(file, from..to, |line| {
            if self.parse_line(line.bytes, line.is_whole, &mut entries) {
                offset = line.end;
            }
            for entry in entries.drain(..) {
                visit(&entry);
                self.digest.fold(entry);
            }
        })?;
        Ok(offset)
    }

    fn read_afresh(&mut self, file: &mut File, length: u64, visit: &mut dyn FnMut(&Entry)) -> io::Result<u64> {
        let old = std::mem::take(&mut self.digest);
        (self.digest.folder, self.digest.keeps_everything, self.bad_lines) = (old.folder, old.keeps_everything, 0);
        if self.depth == Depth::Whole && length <= self.depth.bytes() {
            return self.read_forwards(file, 0, length, visit);
        }
        let tail = self.read_backwards(file, length)?;
        // A deeper read is done again forwards, so that it holds one line at a time.
        if self.depth != Depth::Glance {
            self.bad_lines = 0;
            return self.read_forwards(file, tail.start, length, visit);
        }
        for entry in tail.entries.into_iter().rev() {
            visit(&entry);
            self.digest.fold(entry);
        }
        Ok(tail.offset)
    }

    fn read_backwards(&mut self, file: &mut File, length: u64) -> io::Result<Tail> {
        let (mut lines, mut found) = (Backwards::new(file, length), Found::default());
        let mut tail = Tail { start: length, offset: length, entries: Vec::new() };
        while !found.is_enough(self.depth) {
            let reach = if self.needs_marker && !found.marker { MARKER_SEARCH } else { self.depth.bytes() };
            let Some(line) = lines.previous(length.saturating_sub(reach))? else { break };
            let mut entries = Vec::new();
            if !self.parse_line(line.bytes, line.is_whole, &mut entries) {
                tail.offset = line.start;
            }
            tail.start = line.start;
            entries.iter().for_each(|entry| found.note(&entry.fact));
            if self.depth == Depth::Glance && tail.entries.len() < GLANCE_ENTRIES {
                tail.entries.extend(entries.into_iter().rev());
            }
        }
        Ok(tail)
    }

    /// Returns false for a last line that is still being written.
    fn parse_line(&mut self, bytes: &[u8], is_whole: bool, entries: &mut Vec<Entry>) -> bool {
        let (line, _) = UTF_8.decode_with_bom_removal(bytes.trim_ascii());
        let parsed = line.is_empty() || (self.parse)(&line, entries);
        self.bad_lines += usize::from(!parsed && is_whole);
        parsed || is_whole
    }
}

/// Past this, a file with no turn marker is not a transcript.
const MARKER_SEARCH: u64 = 1 << 30;
const GLANCE_ENTRIES: usize = 4096;

/// The end of a file, as far back as the depth needs.
struct Tail {
    start: u64,
    /// Where the next read begins, which is before a line that is still being written.
    offset: u64,
    /// For a glance only, the newest first.
    entries: Vec<Entry>,
}

#[derive(Default)]
struct Found {
    marker: bool,
    ended: bool,
    speech: bool,
    turns: u32,
}

impl Found {
    fn note(&mut self, fact: &Fact) {
        self.ended |= !self.marker && matches!(fact, Fact::TurnEnded(_));
        self.marker |= matches!(fact, Fact::TurnStarted | Fact::InTurn(_) | Fact::TurnEnded(_));
        self.speech |= matches!(fact, Fact::Speech(_) | Fact::Offered { .. });
        self.turns += u32::from(*fact == Fact::TurnStarted);
    }

    fn is_enough(&self, depth: Depth) -> bool {
        match depth {
            Depth::Glance => self.speech && (self.ended || self.turns > 0),
            Depth::Recent => self.turns >= TURNS,
            Depth::Whole => false,
        }
    }
}

/// The first line, where some runtimes say whose transcript it is.
pub fn first_line(path: &Path) -> Option<String> {
    let mut line = Vec::new();
    let file = std::fs::metadata(path).is_ok_and(|metadata| metadata.is_file()).then(|| File::open(path))?.ok()?;
    io::BufRead::read_until(&mut io::BufReader::new(file.take(lines::LINE_LIMIT)), b'\n', &mut line).ok()?;
    Some(UTF_8.decode_with_bom_removal(&line).0.into_owned())
}

/// The last line near the end of a file that has `needle` in it.
pub fn last_line_with(path: &Path, needle: &str) -> Option<String> {
    let mut file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    let mut lines = Backwards::new(&mut file, length);
    loop {
        let line = lines.previous(length.saturating_sub(Depth::Glance.bytes())).ok()??;
        if memchr::memmem::find(line.bytes, needle.as_bytes()).is_some() {
            return Some(String::from_utf8_lossy(line.bytes).into_owned());
        }
    }
}

fn seam(file: &mut File, offset: u64) -> io::Result<Vec<u8>> {
    let start = offset.saturating_sub(256);
    let mut bytes = vec![0; (offset - start) as usize];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
