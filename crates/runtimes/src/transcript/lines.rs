//! Splits a file into lines, in either direction, with a bounded buffer.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use super::abridge::Abridger;

/// A longer line has its strings cut short.
pub const LINE_LIMIT: u64 = 1 << 20;
const FIRST_CHUNK: u64 = 8 << 10;
const CHUNK: u64 = 128 << 10;

pub struct Line<'a> {
    pub bytes: &'a [u8],
    pub start: u64,
    pub end: u64,
    /// It ends with a line break.
    pub is_whole: bool,
}

pub fn for_each_line(file: &mut File, range: Range<u64>, mut visit: impl FnMut(Line)) -> io::Result<()> {
    file.seek(SeekFrom::Start(range.start))?;
    let length = range.end - range.start;
    let mut reader = BufReader::with_capacity(length.min(CHUNK) as usize, file.take(length));
    let (mut bytes, mut start) = (Vec::new(), range.start);
    loop {
        bytes.clear();
        let mut end = start + (&mut reader).take(LINE_LIMIT).read_until(b'\n', &mut bytes)? as u64;
        let mut is_whole = bytes.ends_with(b"\n");
        if end - start == LINE_LIMIT && !is_whole {
            let mut abridger = Abridger::default();
            abridger.feed(&bytes);
            while let (chunk @ [_, ..], false) = (reader.fill_buf()?, is_whole) {
                let line_break = memchr::memchr(b'\n', chunk);
                let used = line_break.map_or(chunk.len(), |index| index + 1);
                abridger.feed(&chunk[..used]);
                reader.consume(used);
                (end, is_whole) = (end + used as u64, line_break.is_some());
            }
            bytes = abridger.finish();
        }
        if end == start {
            return Ok(());
        }
        visit(Line { bytes: &bytes, start, end, is_whole });
        start = end;
    }
}

pub struct Backwards<'a> {
    file: &'a mut File,
    /// The file's bytes from `buffer_start` on.
    buffer: Vec<u8>,
    buffer_start: u64,
    /// Where the line that is to be returned next ends.
    end: u64,
    chunk: u64,
    long_line: Vec<u8>,
}

impl Backwards<'_> {
    pub fn new(file: &mut File, length: u64) -> Backwards<'_> {
        Backwards {
            file,
            buffer: Vec::new(),
            buffer_start: length,
            end: length,
            chunk: FIRST_CHUNK,
            long_line: Vec::new(),
        }
    }

    /// The line before the last one returned, unless it starts before `floor`.
    pub fn previous(&mut self, floor: u64) -> io::Result<Option<Line<'_>>> {
        let end = self.end;
        if end <= floor {
            return Ok(None);
        }
        let mut unsearched = end - 1;
        let start = loop {
            let known = unsearched.saturating_sub(self.buffer_start) as usize;
            if let Some(index) = memchr::memrchr(b'\n', &self.buffer[..known]) {
                break self.buffer_start + index as u64 + 1;
            }
            if self.buffer_start == 0 {
                break 0;
            }
            if self.buffer_start < floor {
                return Ok(None);
            }
            unsearched = unsearched.min(self.buffer_start);
            self.load_earlier(end)?;
        };
        if start < floor {
            return Ok(None);
        }
        self.end = start;
        if let Some(bytes) = self.buffer.get((start - self.buffer_start) as usize..(end - self.buffer_start) as usize) {
            return Ok(Some(Line { bytes, start, end, is_whole: bytes.ends_with(b"\n") }));
        }
        let mut is_whole = false;
        for_each_line(self.file, start..end, |line| (self.long_line, is_whole) = (line.bytes.to_vec(), line.is_whole))?;
        Ok(Some(Line { bytes: &self.long_line, start, end, is_whole }))
    }

    /// Keeps the part of the current line that is loaded already, unless that has grown long.
    fn load_earlier(&mut self, end: u64) -> io::Result<()> {
        let start = self.buffer_start.saturating_sub(self.chunk);
        let kept = if end - self.buffer_start > CHUNK { 0 } else { (end - self.buffer_start) as usize };
        let fresh = (self.buffer_start - start) as usize;
        self.buffer.resize(self.buffer.len().max(fresh + kept), 0);
        self.buffer.copy_within(..kept, fresh);
        self.buffer.truncate(fresh + kept);
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_exact(&mut self.buffer[..fresh])?;
        (self.buffer_start, self.chunk) = (start, (self.chunk * 2).min(CHUNK));
        Ok(())
    }
}
