//! The messages that a transcript holds, to tell which letters an agent had taken in before it died.

use crate::Time;
use crate::digest::{Entry, Fact};

#[derive(Debug, Default)]
pub struct Heard(Vec<Message>);

#[derive(Debug)]
struct Message {
    at: Option<Time>,
    text: String,
    key: Option<String>,
    /// Only its `Input` has been written so far.
    is_unconfirmed: bool,
}

impl Heard {
    pub fn note(&mut self, Entry { at, fact }: &Entry) {
        let (text, key, is_unconfirmed) = match fact {
            Fact::Input(text) => (text, None, true),
            Fact::Prompt { text, key } => {
                self.0.pop_if(|last| last.is_unconfirmed && opening(&last.text) == opening(text));
                (text, key.clone(), false)
            }
            _ => return,
        };
        self.0.push(Message { at: *at, text: text.clone(), key, is_unconfirmed });
    }

    /// Whether a letter that was handed over at `handed` is there. Each message stands for one letter only.
    pub fn take(&mut self, key: &str, text: &str, handed: Option<Time>) -> bool {
        let by_key = self.0.iter().position(|message| message.key.as_deref() == Some(key));
        let by_text =
            || self.0.iter().position(|message| message.at >= handed && opening(&message.text) == opening(text));
        if let Some(index) = by_key.or_else(by_text) {
            self.0.remove(index);
            return true;
        }
        // A runtime may join the messages that queue up, a line apart, under the key of the last.
        let mut later = self.0.iter_mut().filter(|message| message.at >= handed && message.key.is_some());
        later.any(|message| remove_lines(&mut message.text, &format!("{text}\n")))
    }
}

/// A very long line of a transcript is abridged, so messages are compared by how they begin.
fn opening(text: &str) -> &str {
    text[..text.floor_char_boundary(4096)].trim()
}

fn remove_lines(text: &mut String, lines: &str) -> bool {
    let mut starts = text.match_indices(lines).map(|(start, _)| start);
    let start = starts.find(|&start| start == 0 || text[..start].ends_with('\n'));
    start.map(|start| text.replace_range(start..start + lines.len(), "")).is_some()
}
