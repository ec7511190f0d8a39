//! What an agent asks, and how a person's words become an answer.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use ts_rs::TS;

use crate::{Refusal, Time, is_false, refuse, text};

pub const ALLOW: &str = "Allow";
pub const ALLOW_FOR_HELPER: &str = "Allow for this helper";
pub const ALLOW_FOR_PROJECT: &str = "Always in this project";
pub const DENY: &str = "Deny";
pub const DENIED: &str = "The person said no";
const APPROVE: &str = "Approve";
const KEEP_PLANNING: &str = "Keep planning";

/// An open question, as the fleet shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Question {
    pub id: String,
    pub agent: String,
    pub since: Time,
    /// False where only the agent's own terminal can take the answer.
    pub answerable: bool,
    /// True where `turnminder connect` would make such a question answerable.
    #[serde(default, skip_serializing_if = "is_false")]
    #[ts(as = "Option<_>", optional)]
    pub connect_would_help: bool,
    #[serde(flatten)]
    pub ask: Ask,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct Ask {
    pub kind: AskKind,
    #[serde(flatten)]
    pub first: Part,
    /// Further questions that are answered together with the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    pub more: Vec<Part>,
    /// The whole command that a permission is for.
    pub command: Option<String>,
    /// The whole diff, plan or input that a yes would accept.
    pub detail: Option<String>,
    /// The agent's reason for a permission.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
pub struct Part {
    pub text: String,
    pub options: Vec<String>,
    /// A description for each option, where the agent gave them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    pub hints: Vec<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    #[ts(as = "Option<_>", optional)]
    pub multiple: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum AskKind {
    #[default]
    Question,
    Permission,
    Plan,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    /// The labels or the free text, for each part in turn.
    Chosen(Vec<Vec<String>>),
    Allow(Scope),
    Deny(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Once,
    Helper,
    Project,
}

impl Answer {
    /// What the model reads of it, whatever else its runtime puts around that.
    pub fn words(&self) -> Vec<String> {
        match self {
            Answer::Chosen(chosen) => chosen.concat(),
            Answer::Deny(reason) => vec![denial(reason)],
            Answer::Allow(_) => Vec::new(),
        }
    }
}

impl Part {
    pub fn new(text: impl Into<String>, options: &[&str]) -> Part {
        Part { text: text.into(), options: options.iter().map(|&option| option.into()).collect(), ..Part::default() }
    }

    /// A label comes before a number, since labels can be numbers.
    fn option(&self, words: &str) -> Option<&String> {
        let words = words.trim();
        let exact = self.options.iter().find(|option| *option == words);
        let label = exact.or_else(|| self.options.iter().find(|option| option.to_lowercase() == words.to_lowercase()));
        label.or_else(|| self.options.get(words.parse::<usize>().ok()?.checked_sub(1)?))
    }

    fn choose(&self, words: &str) -> Vec<String> {
        if let Some(option) = self.option(words) {
            return vec![option.clone()];
        }
        // The window parts several choices by line, since a label may hold a comma.
        let separator = if words.contains('\n') { '\n' } else { ',' };
        let several: Option<Vec<String>> = words.split(separator).map(|each| self.option(each).cloned()).collect();
        several.filter(|_| self.multiple).unwrap_or_else(|| vec![words.to_owned()])
    }
}

impl Ask {
    pub fn question(mut parts: Vec<Part>) -> Ask {
        let first = if parts.is_empty() { Part::new("A question", &[]) } else { parts.remove(0) };
        Ask { first, more: parts, ..Ask::default() }
    }

    pub fn permission(text: impl Into<String>, detail: Option<String>) -> Ask {
        Ask { kind: AskKind::Permission, first: Part::new(text, &[ALLOW, DENY]), detail, ..Ask::default() }
    }

    pub fn command(command: &str) -> Ask {
        Ask { command: Some(command.to_owned()), ..Ask::permission(format!("Run: {command}"), None) }
    }

    pub fn plan(plan: Option<String>) -> Ask {
        let first = Part::new("Go ahead with this plan?", &[APPROVE, KEEP_PLANNING]);
        Ask { kind: AskKind::Plan, first, detail: plan, ..Ask::default() }
    }

    /// Adds the choices that only make sense for a helper, whose grants turnminder keeps.
    pub fn for_helper(mut self) -> Ask {
        if self.kind == AskKind::Permission {
            let always = self.command.as_ref().map(|_| ALLOW_FOR_PROJECT);
            let options = [Some(ALLOW), Some(ALLOW_FOR_HELPER), always, Some(DENY)];
            self.first.options = options.into_iter().flatten().map(String::from).collect();
        }
        self
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.first).chain(&self.more)
    }

    /// Reads one text for each part. Nothing but a clear yes allows anything.
    pub fn read_answer(&self, texts: &[String]) -> Result<Answer, Refusal> {
        let wanted = self.more.len() + 1;
        if texts.len() != wanted {
            refuse!("this takes {}, one for each part, and {} given", text::count(wanted, "answer"), texts.len());
        }
        texts.iter().try_for_each(|words| text::check_message("answer", words))?;
        if self.kind == AskKind::Question {
            return Ok(Answer::Chosen(self.parts().zip(texts).map(|(part, words)| part.choose(words)).collect()));
        }
        let words = texts[0].trim();
        let (verb, reason) = words.split_once([' ', ':', ',', '\n']).unwrap_or((words, ""));
        match self.first.option(words).map(String::as_str) {
            Some(ALLOW | APPROVE) => Ok(Answer::Allow(Scope::Once)),
            Some(ALLOW_FOR_HELPER) => Ok(Answer::Allow(Scope::Helper)),
            Some(ALLOW_FOR_PROJECT) => Ok(Answer::Allow(Scope::Project)),
            Some(_) => Ok(Answer::Deny(String::new())),
            None if words.eq_ignore_ascii_case("allow") => Ok(Answer::Allow(Scope::Once)),
            None if verb.eq_ignore_ascii_case("deny") => Ok(Answer::Deny(reason.trim().to_owned())),
            None if self.kind == AskKind::Plan => Ok(Answer::Deny(words.to_owned())),
            None => refuse!("answer with one of: {}; or `deny` and a reason", self.first.options.join(", ")),
        }
    }

    /// The question and its answer in words, for an agent that no longer has the request open.
    pub fn retell(&self, answer: &Answer) -> String {
        match answer {
            Answer::Chosen(chosen) => {
                let pairs = self.parts().zip(chosen);
                let lines =
                    pairs.map(|(part, words)| format!("You asked: {}\nThe answer: {}", part.text, words.join(", ")));
                lines.collect::<Vec<_>>().join("\n\n")
            }
            Answer::Allow(_) => format!("You asked: {}\nThe person allows it. Go ahead.", self.first.text),
            Answer::Deny(reason) => format!("You asked: {}\n{}", self.first.text, denial(reason)),
        }
    }
}

/// What the model reads after a no.
pub fn denial(reason: &str) -> String {
    match reason {
        "" => format!("{DENIED}."),
        _ => format!("{DENIED}: {reason}"),
    }
}
