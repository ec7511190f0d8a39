//! Times the shell commands that hold a helper up.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::text;
use crate::time::Alarm;

pub const DEFAULT_LIMIT: Duration = Duration::from_secs(180);
pub const LONGEST_LIMIT: Duration = Duration::from_mins(30);
const SHORTEST_LIMIT: Duration = Duration::from_secs(5);
const WARNING: Duration = Duration::from_secs(30);
const STRIKES: u32 = 3;
/// Parallel commands start a moment apart, and still overrun as one.
const SAME_TIME: Duration = Duration::from_secs(1);

/// One helper's clocks. Its times are of a clock that stands still while the machine sleeps.
#[derive(Debug, Default)]
pub struct Watchdog {
    starts: HashMap<String, Duration>,
    ended: HashSet<String>,
    strikes: u32,
}

pub struct Timed<'a> {
    pub id: &'a str,
    pub text: &'a str,
    /// How long it had run when it was first seen.
    pub head_start: Duration,
    pub background: bool,
    pub limit: Duration,
    /// The timeout that the call itself asked for.
    pub own_limit: Option<Duration>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    /// The commands that are close to their limit.
    pub overdue: Vec<String>,
    pub strike: Option<Strike>,
    pub alarm: Alarm,
}

#[derive(Debug, PartialEq)]
pub struct Strike {
    pub commands: Vec<String>,
    /// The text of the first of them.
    pub command: String,
    pub reason: String,
    pub strikes_left: u32,
}

pub fn bounded(limit: Option<Duration>) -> Duration {
    limit.filter(|limit| !limit.is_zero()).unwrap_or(DEFAULT_LIMIT).clamp(SHORTEST_LIMIT, LONGEST_LIMIT)
}

pub fn reason(limit: Duration, command: &str) -> String {
    let opening = format!("bash command exceeded the {}s per-command timeout and was aborted", limit.as_secs());
    match text::line(command, 120) {
        command if command.is_empty() => opening,
        command => format!("{opening}: `{command}`"),
    }
}

impl Watchdog {
    pub fn new_turn(&mut self) {
        self.strikes = 0;
    }

    pub fn check(&mut self, now: Duration, commands: &[Timed]) -> Verdict {
        let running = |id: &String| commands.iter().any(|command| command.id == id);
        self.starts.retain(|id, _| running(id));
        self.ended.retain(running);
        let mut timed = Vec::new();
        for command in commands {
            // The clock is offset so that a head start never takes it below zero.
            let now = now + LONGEST_LIMIT;
            let start = *self.starts.entry(command.id.to_owned()).or_insert(now.saturating_sub(command.head_start));
            if !command.background && !self.ended.contains(command.id) {
                let limit = command.limit.max(command.own_limit.unwrap_or_default()).min(LONGEST_LIMIT);
                timed.push((start + limit, (start + limit).saturating_sub(now), limit, command));
            }
        }
        timed.sort_by_key(|(deadline, ..)| *deadline);
        let mut verdict = Verdict::default();
        if let Some(&(_, Duration::ZERO, limit, first)) = timed.first() {
            let overrun = timed.extract_if(.., |(_, left, ..)| *left <= SAME_TIME);
            let commands: Vec<_> = overrun.map(|(.., command)| command.id.to_owned()).collect();
            self.ended.extend(commands.clone());
            self.strikes += 1;
            let (command, reason) = (first.text.to_owned(), reason(limit, first.text));
            verdict.strike =
                Some(Strike { commands, command, reason, strikes_left: STRIKES.saturating_sub(self.strikes) });
        }
        for (_, left, limit, command) in timed {
            let warns = limit >= 2 * WARNING;
            if warns && left <= WARNING {
                verdict.overdue.push(command.id.to_owned());
            }
            verdict.alarm.set(if warns && left > WARNING { left - WARNING } else { left });
        }
        verdict
    }
}

impl Strike {
    /// What the model is told.
    pub fn message(&self) -> String {
        format!(
            "{}\n{} left in this turn; the last one ends it. For a long job, run it in the background and check on \
             it, or give the call a longer timeout (30 minutes at most).",
            self.reason,
            text::count(self.strikes_left as usize, "strike"),
        )
    }
}
