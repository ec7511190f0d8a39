//! The messages and answers that a transcript holds, to tell which letters an agent had taken in before it died.

use crate::Time;
use crate::digest::{Entry, Fact};
use crate::question::{AskKind, DENIED, denial};
use crate::team::Letter;

#[derive(Debug, Default)]
pub struct Heard {
    messages: Vec<Message>,
    /// The ids of the calls that asked a question.
    questions: Vec<String>,
    /// What the model was given as an answer or a denial.
    answers: Vec<(Option<Time>, String)>,
}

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
        self.note_answer(*at, fact);
        let (text, key, is_unconfirmed) = match fact {
            Fact::Input(text) => (text, None, true),
            Fact::Prompt { text, key } => {
                self.messages.pop_if(|last| last.is_unconfirmed && opening(&last.text) == opening(text));
                (text, key.clone(), false)
            }
            _ => return,
        };
        self.messages.push(Message { at: *at, text: text.clone(), key, is_unconfirmed });
    }

    fn note_answer(&mut self, at: Option<Time>, fact: &Fact) {
        let answer = match fact {
            Fact::Called(call) if call.ask.as_ref().is_some_and(|ask| ask.kind == AskKind::Question) => {
                return self.questions.push(call.id.clone());
            }
            Fact::Returned { id, failed: false, output } if self.questions.contains(id) => output.clone(),
            Fact::Returned { output: text, .. } | Fact::Input(text) if text.contains(DENIED) => text.clone(),
            // A runtime that only marks the call as declined.
            Fact::Did { failed: true, .. } => denial(""),
            _ => return,
        };
        self.answers.push((at, answer));
    }

    /// Whether a letter that was handed over under `key` is there. Each message stands for one letter only.
    pub fn take(&mut self, key: &str, letter: &Letter) -> bool {
        let (text, handed) = (&letter.text, letter.handed);
        if let Some(words) = &letter.echo {
            let has_words = |output: &str| words.iter().all(|word| output.contains(word));
            return self.answers.extract_if(.., |(at, output)| *at >= handed && has_words(output)).next().is_some();
        }
        let by_key = self.messages.iter().position(|message| message.key.as_deref() == Some(key));
        let by_text =
            || self.messages.iter().position(|message| message.at >= handed && opening(&message.text) == opening(text));
        if let Some(index) = by_key.or_else(by_text) {
            self.messages.remove(index);
            return true;
        }
        // A runtime may join the messages that queue up, a line apart, under the key of the last.
        let mut later = self.messages.iter_mut().filter(|message| message.at >= handed && message.key.is_some());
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
