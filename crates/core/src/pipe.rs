//! Lines from another program's pipe, in bounded memory.

use std::io::{BufRead, BufReader, Read};

const LINE_LIMIT: u64 = 64 << 20;

/// A line past the limit comes in pieces, which do not parse.
pub fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = (&mut reader).take(LINE_LIMIT).read_until(b'\n', &mut line).ok()?;
        (length > 0).then_some(line)
    })
}
