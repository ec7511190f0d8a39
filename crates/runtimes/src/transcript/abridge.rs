//! Shrinks a huge line of JSON as it streams past, by cutting its long strings and long arrays.

const STRING_LIMIT: usize = 16 << 10;
/// Past this much output, strings get shorter still and arrays take no more items.
const SOFT_LIMIT: usize = 256 << 10;
const TIGHT_STRING_LIMIT: usize = 256;
const HARD_LIMIT: usize = 1 << 20;
const DEPTH_LIMIT: usize = 1024;

#[derive(Default)]
pub struct Abridger {
    output: Vec<u8>,
    /// How much of the string that we are in has been kept.
    string: Option<usize>,
    /// The bytes of an escape that are still to come, and whether it is being kept.
    escape: Escape,
    keeps_escape: bool,
    /// For each open bracket, whether it is an array's.
    brackets: Vec<bool>,
    /// The depth of the array whose remaining items are being dropped.
    dropping: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Begun,
    Digits(u8),
}

impl Abridger {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let used = match self.string {
                Some(_) if self.escape != Escape::None => self.escaped(byte),
                Some(kept) => self.in_string(bytes, kept),
                None => self.between_strings(byte),
            };
            bytes = &bytes[used..];
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.output
    }

    fn escaped(&mut self, byte: u8) -> usize {
        self.escape = match self.escape {
            Escape::Begun if byte == b'u' => Escape::Digits(4),
            Escape::Digits(left @ 2..) => Escape::Digits(left - 1),
            _ => Escape::None,
        };
        if self.keeps_escape {
            self.keep(&[byte]);
        }
        1
    }

    fn in_string(&mut self, bytes: &[u8], kept: usize) -> usize {
        let limit = if self.output.len() > SOFT_LIMIT { TIGHT_STRING_LIMIT } else { STRING_LIMIT };
        let plain = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
        self.keep(&bytes[..plain.min(limit.saturating_sub(kept))]);
        self.string = Some(kept.saturating_add(plain + 1));
        match bytes.get(plain) {
            None => return plain,
            Some(b'"') => {
                self.string = None;
                self.keep(b"\"");
            }
            Some(_) => {
                (self.escape, self.keeps_escape) = (Escape::Begun, kept.saturating_add(plain) < limit);
                self.keep(if self.keeps_escape { b"\\" } else { b"" });
            }
        }
        plain + 1
    }

    fn between_strings(&mut self, byte: u8) -> usize {
        match byte {
            b'"' => self.string = Some(0),
            b'[' | b'{' if self.brackets.len() < DEPTH_LIMIT => self.brackets.push(byte == b'['),
            b']' | b'}' => {
                self.dropping.take_if(|depth| *depth == self.brackets.len());
                self.brackets.pop();
            }
            b',' if self.output.len() > SOFT_LIMIT && self.brackets.last() == Some(&true) => {
                self.dropping.get_or_insert(self.brackets.len());
            }
            _ => {}
        }
        self.keep(&[byte]);
        1
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.dropping.is_none() && self.output.len() < HARD_LIMIT {
            self.output.extend_from_slice(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn abridged(text: &str, chunk: usize) -> Vec<u8> {
        let mut abridger = Abridger::default();
        text.as_bytes().chunks(chunk).for_each(|chunk| abridger.feed(chunk));
        abridger.finish()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_short_line_is_unchanged(words in prop::collection::vec(".*", 0..5), chunk in 1..9usize) {
            let text = json!({"words": words}).to_string();
            prop_assert_eq!(abridged(&text, chunk), text.as_bytes());
        }

        #[test]
        fn a_long_line_stays_json_and_keeps_its_short_fields(
            piece in r#"[a"\\\n\x01é😀\[\]{},]{1,6}"#,
            (repeats, items) in prop_oneof![(5_000..40_000usize, 1..4usize), (1..9usize, 20_000..40_000usize)],
            chunk in 1..70_000usize,
        ) {
            let text = json!({"a": "first", "bulk": vec![piece.repeat(repeats); items], "z": "last"}).to_string();
            let output = abridged(&text, chunk);
            prop_assert!(output.len() < SOFT_LIMIT + 8 * STRING_LIMIT);
            let value: Value = serde_json::from_str(&String::from_utf8_lossy(&output)).unwrap();
            prop_assert_eq!((&value["a"], &value["z"]), (&json!("first"), &json!("last")));
            prop_assert!(value["bulk"][0].as_str().unwrap().starts_with(&piece));
        }
    }
}
