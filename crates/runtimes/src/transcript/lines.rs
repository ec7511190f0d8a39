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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    type Found = Vec<(Vec<u8>, u64, u64, bool)>;

    /// Lengths around each of the buffer's limits.
    fn length() -> impl Strategy<Value = u64> {
        let around = |limit: u64| limit - 2..limit + 2;
        prop_oneof![6 => 0..40u64, 2 => around(FIRST_CHUNK), 2 => around(CHUNK), 1 => around(LINE_LIMIT)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn both_directions_find_the_same_lines(lengths in prop::collection::vec(length(), 0..8), is_cut: bool) {
            let line = |(index, &length)| format!("\"{index}{}\"\n", "x".repeat(length as usize));
            let mut text: String = lengths.iter().enumerate().map(line).collect();
            text.truncate(text.len().saturating_sub(usize::from(is_cut)));
            let (mut file, size) = (tempfile::tempfile().unwrap(), text.len() as u64);
            file.write_all(text.as_bytes()).unwrap();

            let keep = |found: &mut Found, line: Line| found.push((line.bytes.into(), line.start, line.end, line.is_whole));
            let (mut forwards, mut backwards) = (Found::new(), Found::new());
            for_each_line(&mut file, 0..size, |line| keep(&mut forwards, line)).unwrap();
            let mut reader = Backwards::new(&mut file, size);
            while let Some(line) = reader.previous(0).unwrap() {
                keep(&mut backwards, line);
            }
            backwards.reverse();

            prop_assert!(forwards == backwards);
            prop_assert_eq!(forwards.len(), lengths.len());
            for ((bytes, start, end, is_whole), line) in forwards.iter().zip(text.split_inclusive('\n')) {
                prop_assert_eq!((end - start, *is_whole), (line.len() as u64, line.ends_with('\n')));
                prop_assert!(bytes == line.as_bytes() || line.len() as u64 >= LINE_LIMIT);
            }
        }
    }
}
