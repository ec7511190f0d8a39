//! Moments, durations, and a clock that leaves out the time the machine slept.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Refusal, refuse};

/// Milliseconds since 1970, written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS)]
#[serde(from = "Timestamp", into = "Timestamp")]
#[ts(type = "string")]
pub struct Time(pub i64);

/// The time now, and the stretches before it that no deadline may count.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    pub now: Time,
    pub naps: Vec<Nap>,
}

/// A suspend, or a forward jump of the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nap {
    pub from: Time,
    pub to: Time,
}

impl Clock {
    pub fn at(now: Time) -> Clock {
        Clock { now, naps: Vec::new() }
    }

    pub fn awake_since(&self, then: Time) -> Duration {
        let asleep: Duration = self.naps.iter().map(|nap| nap.to.min(self.now) - nap.from.max(then)).sum();
        (self.now - then).saturating_sub(asleep)
    }

    /// How much of `length`, counted from `then`, is still to come. Zero once it has passed.
    pub fn left(&self, then: Time, length: Duration) -> Duration {
        length.saturating_sub(self.awake_since(then))
    }
}

/// The nearest of the deadlines that a computation came across, so that its caller knows when to repeat it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Alarm(pub Option<Duration>);

impl Alarm {
    pub fn set(&mut self, after: Duration) {
        self.0 = Some(self.0.map_or(after, |earlier| earlier.min(after)));
    }

    /// Whether `length` has passed since `then`. If not, the alarm is set for when it will have.
    pub fn passed(&mut self, clock: &Clock, then: Time, length: Duration) -> bool {
        let left = clock.left(then, length);
        if !left.is_zero() {
            self.set(left);
        }
        left.is_zero()
    }
}

/// Reads `90s`, `2m` or `1h 30m`. Only zero may go without a unit.
pub fn parse_duration(text: &str) -> Result<Duration, Refusal> {
    let text = text.trim().to_lowercase();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    match text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(length) if length.is_negative() => refuse!("\"{text}\" is negative"),
        Ok(length) if length.as_hours() > 24 * 3650 => refuse!("\"{text}\" is more than ten years"),
        Ok(length) => Ok(length.unsigned_abs()),
        Err(_) => refuse!("\"{text}\" is not a duration; write it with a unit, such as \"90s\", \"2m\" or \"1h\""),
    }
}

/// As [`parse_duration`], but as on other command lines a bare number is seconds.
pub fn parse_length(text: &str) -> Result<Duration, Refusal> {
    text.trim().parse::<u32>().map_or_else(|_| parse_duration(text), |seconds| Ok(Duration::from_secs(seconds.into())))
}

/// `45s`, `3m10s`, `2h5m` or `3d4h`.
pub fn show_duration(length: Duration) -> String {
    let seconds = length.as_secs();
    let pair = |large: u64, unit: &str, small: u64, part: &str| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{part}"),
    };
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => pair(seconds / 60, "m", seconds % 60, "s"),
        3600..172_800 => pair(seconds / 3600, "h", seconds % 3600 / 60, "m"),
        _ => pair(seconds / 86_400, "d", seconds % 86_400 / 3600, "h"),
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, length: Duration) -> Time {
        Time(self.0.saturating_add(i64::try_from(length.as_millis()).unwrap_or(i64::MAX)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, length: Duration) -> Time {
        Time(self.0.saturating_sub(i64::try_from(length.as_millis()).unwrap_or(i64::MAX)))
    }
}

/// Never negative, since clocks do go back.
impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl From<Timestamp> for Time {
    fn from(stamp: Timestamp) -> Time {
        Time(stamp.as_millisecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Timestamp {
        Timestamp::from_millisecond(time.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        Time(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl FromStr for Time {
    type Err = jiff::Error;
    fn from_str(text: &str) -> Result<Time, jiff::Error> {
        text.parse::<Timestamp>().map(Time::from)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from(*self).fmt(formatter)
    }
}
