//! Each plain setting: its key, its description, and how its value is read and shown.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use toml_edit::{Item, Value};
use turnminder_rules::notice::NoticeKind;
use turnminder_rules::time::{parse_duration, show_duration};
use turnminder_rules::{Settings, fleet};

pub enum Slot<'a> {
    Length(&'a mut Duration),
    Count(&'a mut u32),
    Switch(&'a mut bool),
    Words(&'a mut Vec<String>),
    Kinds(&'a mut Vec<NoticeKind>),
}

pub fn slots(settings: &mut Settings) -> [(&'static str, Slot<'_>, &'static str); 20] {
    use Slot::*;
    [
        ("ask_every", Length(&mut settings.ask_every), "Repeat a notice that blocks an agent this often; 0 is once"),
        ("idle_after", Length(&mut settings.idle_after), "Tell me of a helper that has been idle this long"),
        ("idle_every", Length(&mut settings.idle_every), "Repeat that this often; 0 is once"),
        ("idle_repeats", Count(&mut settings.idle_repeats), "At most this many times; 0 is no limit"),
        (
            "quiet_after",
            Length(&mut settings.quiet_after),
            "Tell me of a working helper that has been silent this long",
        ),
        ("long_turn", Length(&mut settings.long_turn), "Tell me when a session's turn of at least this length ends"),
        ("mute", Kinds(&mut settings.mute), "Kinds of notice that I never want"),
        ("bash_timeout", Length(&mut settings.bash_timeout), "End a helper's command after this long, from 5s to 30m"),
        ("sleep_after", Length(&mut settings.sleep_after), "Free an idle helper's memory after this long"),
        ("working", Count(&mut settings.working), "Helpers at work at once; 0 is no limit"),
        ("kept", Count(&mut settings.kept), "Unfinished helpers of one kind in a project; 0 is no limit"),
        ("max_depth", Count(&mut settings.max_depth), "Levels of helpers below me or a session; 0 is no limit"),
        (
            "unattended_turns",
            Count(&mut settings.unattended_turns),
            "Ask me after this many turns of a helper without me",
        ),
        ("agents_may_dispatch", Switch(&mut settings.agents_may_dispatch), "Agents may start helpers"),
        ("stale_after", Length(&mut settings.stale_after), "A session with no sign of life this long reads unknown"),
        ("only_named", Switch(&mut settings.only_named), "Show only sessions in the folders under [peers]"),
        ("start_at_login", Switch(&mut settings.start_at_login), "Start turnminder when I log in"),
        ("hosts", Words(&mut settings.hosts), "Other machines to watch, as ssh knows them"),
        ("on_notice", Words(&mut settings.on_notice), "A command that gets each notice as JSON"),
        ("on_notice_text", Switch(&mut settings.on_notice_text), "That command gets the notice's text too"),
    ]
}

pub fn slot<'a>(settings: &'a mut Settings, key: &str) -> Result<Slot<'a>> {
    slots(settings)
        .into_iter()
        .find(|(name, ..)| *name == key)
        .map(|(_, slot, _)| slot)
        .context("there is no such setting")
}

impl Slot<'_> {
    pub fn read(self, item: &Item) -> Result<()> {
        let plain = item.as_str().map_or_else(
            || item.as_value().map(|value| value.clone().decorated("", "").to_string()),
            |text| Some(text.into()),
        );
        let plain = plain.context("this should be a value, not a table")?;
        let words = || -> Result<Vec<String>> {
            let each = item.as_array().map(|array| array.iter().map(|word| word.as_str().map(String::from)).collect());
            each.flatten().context("this should be a list of words in quotes, such as [\"a\", \"b\"]")
        };
        match self {
            Slot::Length(length) => *length = parse_duration(&plain)?,
            Slot::Count(count) => {
                *count = item
                    .as_integer()
                    .map_or(plain.trim().parse().ok(), |number| number.try_into().ok())
                    .with_context(|| format!("{plain} is not a whole number"))?;
            }
            Slot::Switch(switch) => {
                *switch = plain
                    .trim()
                    .to_lowercase()
                    .parse()
                    .ok()
                    .with_context(|| format!("{plain} is neither true nor false"))?
            }
            Slot::Words(list) => *list = words()?,
            Slot::Kinds(kinds) => {
                let kind = |word: String| serde_json::from_value(word.into()).map_err(|error| anyhow!("{error}"));
                *kinds = words()?.into_iter().map(kind).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// As a person types it into the window, and as [`Slot::value_of`] reads it.
    pub fn show(&self) -> String {
        match self {
            Slot::Length(length) => show_duration(**length),
            Slot::Count(count) => count.to_string(),
            Slot::Switch(switch) => switch.to_string(),
            Slot::Words(words) => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
            Slot::Kinds(kinds) => kinds.iter().map(fleet::word).collect::<Vec<_>>().join(" "),
        }
    }

    pub fn value_of(&self, typed: &str) -> Result<Value> {
        Ok(match self {
            Slot::Length(_) => typed.into(),
            Slot::Count(_) | Slot::Switch(_) => typed.parse().unwrap_or_else(|_| typed.into()),
            Slot::Words(_) | Slot::Kinds(_) => {
                let words = shlex::split(typed).context("a quote is not closed")?;
                words.iter().map(|word| word.trim_end_matches(',')).collect()
            }
        })
    }
}
