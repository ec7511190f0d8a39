//! The watchdog, repeats and the screen, on an injected clock.

use std::time::Duration;

use turnminder_rules::notice::{Notice, NoticeKind};
use turnminder_rules::screen::{Screen, Slot, Step};
use turnminder_rules::telling::{self, Ledger, Told};
use turnminder_rules::time::{Alarm, Nap};
use turnminder_rules::watchdog::{self, Timed, Watchdog};
use turnminder_rules::{Agent, Clock, Settings, Time};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn command(id: &str) -> Timed<'_> {
    Timed { id, text: id, head_start: Duration::ZERO, background: false, limit: seconds(180), own_limit: None }
}

fn notice(kind: NoticeKind, agent: &str) -> Notice {
    Notice::new(kind, &Agent { id: agent.into(), name: agent.into(), ..Agent::default() }, Time(0), "", "")
}

/// The seconds at which a notice is told, if the clock only ever moves to the alarm.
fn told_at(notice: &Notice, settings: &Settings, naps: Vec<Nap>) -> Vec<i64> {
    let (mut clock, mut ledger, mut times) = (Clock { now: Time(0), naps }, Ledger::new(), Vec::new());
    while times.len() < 4 {
        let mut alarm = Alarm::default();
        if telling::due(&[notice], &ledger, settings, &clock, &mut alarm).is_empty() {
            let Some(after) = alarm.0 else { break };
            clock.now = clock.now + after;
        } else {
            ledger.insert(notice.key(), Told::again(ledger.get(&notice.key()), clock.now));
            times.push(clock.now.0 / 1000);
        }
    }
    times
}

#[test]
fn a_command_is_warned_of_and_then_ended() {
    let (mut watchdog, commands) = (Watchdog::default(), [command("find / -name x")]);
    assert_eq!(watchdog.check(seconds(0), &commands).alarm, Alarm(Some(seconds(150))));
    assert!(watchdog.check(seconds(149), &commands).overdue.is_empty());
    assert_eq!(watchdog.check(seconds(150), &commands).overdue, ["find / -name x"]);
    let reason = watchdog.check(seconds(180), &commands).strike.map(|strike| strike.reason);
    assert_eq!(
        reason.as_deref(),
        Some("bash command exceeded the 180s per-command timeout and was aborted: `find / -name x`")
    );
    assert_eq!(watchdog.check(seconds(181), &commands).strike, None);
}

#[test]
fn overruns_at_the_same_time_are_one_strike_and_a_new_turn_resets_the_count() {
    let mut watchdog = Watchdog::default();
    let overrun = |watchdog: &mut Watchdog, at: u64, ids: &[&str]| {
        let commands: Vec<Timed> = ids.iter().map(|id| command(id)).collect();
        watchdog.check(seconds(at), &commands);
        watchdog.check(seconds(at + 180), &commands).strike.map(|strike| (strike.commands.len(), strike.strikes_left))
    };
    assert_eq!(overrun(&mut watchdog, 0, &["a", "b"]), Some((2, 2)));
    assert_eq!(overrun(&mut watchdog, 200, &["c"]), Some((1, 1)));
    assert_eq!(overrun(&mut watchdog, 400, &["d"]), Some((1, 0)));
    watchdog.new_turn();
    assert_eq!(overrun(&mut watchdog, 600, &["e"]), Some((1, 2)));
}

#[test]
fn limits_are_bounded_and_the_background_is_not_timed() {
    let bounded =
        [None, Some(0), Some(1), Some(600), Some(9999)].map(|limit| watchdog::bounded(limit.map(seconds)).as_secs());
    assert_eq!(bounded, [180, 180, 5, 600, 1800]);
    let commands =
        [Timed { background: true, ..command("server") }, Timed { own_limit: Some(seconds(9999)), ..command("suite") }];
    let mut watchdog = Watchdog::default();
    assert!([0, 1799].iter().all(|&at| watchdog.check(seconds(at), &commands).strike.is_none()));
    assert_eq!(
        watchdog.check(seconds(1800), &commands).strike.map(|strike| strike.commands),
        Some(vec!["suite".into()])
    );
    assert!(watchdog::reason(seconds(5), "").ends_with("was aborted"));
    assert!(watchdog::reason(seconds(5), &"é".repeat(121)).ends_with(&format!("`{}...`", "é".repeat(117))));
}

#[test]
fn notices_repeat_as_set_and_not_while_the_machine_sleeps() {
    let (defaults, asking) = (Settings::default(), notice(NoticeKind::Asking, "a"));
    assert_eq!(told_at(&asking, &defaults, vec![]), [0, 300, 600, 900]);
    assert_eq!(told_at(&Notice { delay: Some(5), ..asking.clone() }, &defaults, vec![]), [5, 305, 605, 905]);
    assert_eq!(told_at(&Notice { seen: true, ..asking.clone() }, &defaults, vec![]), [0]);
    assert_eq!(told_at(&asking, &Settings { ask_every: Duration::ZERO, ..Settings::default() }, vec![]), [0]);
    assert_eq!(
        told_at(&asking, &defaults, vec![Nap { from: Time(100_000), to: Time(1_100_000) }]),
        [0, 1300, 1600, 1900]
    );
    assert_eq!(
        told_at(&notice(NoticeKind::Idle, "a"), &Settings { idle_repeats: 2, ..Settings::default() }, vec![]),
        [0, 600, 1200]
    );
    assert_eq!(told_at(&notice(NoticeKind::Quiet, "a"), &defaults, vec![]), [0]);
}

#[test]
fn a_lesser_notice_waits_until_the_more_urgent_one_is_withdrawn() {
    let (mut screen, asking, idle) =
        (Screen::default(), notice(NoticeKind::Asking, "a"), notice(NoticeKind::Idle, "a"));
    let both = [&idle, &asking];
    assert_eq!(screen.admit(&both, both.to_vec()), [&asking]);
    screen.update(&both, &[&asking], Time(0));
    assert!(screen.admit(&both, vec![&idle]).is_empty());
    assert_eq!(screen.admit(&[&idle], vec![&idle]), [&idle]);
    assert_eq!(screen.update(&[], &[], Time(1)), [Step::Withdraw(Slot::Agent("a".into()))]);
}

#[test]
fn a_burst_becomes_one_summary_and_a_trickle_does_not() {
    let notices = ["a", "b", "c", "d", "e"].map(|agent| notice(NoticeKind::Reported, agent));
    let shown_alone = |gap: i64| {
        let (mut screen, all) = (Screen::default(), notices.iter().collect::<Vec<_>>());
        let steps =
            notices.iter().zip(0..).flat_map(|(notice, index)| screen.update(&all, &[notice], Time(index * gap)));
        steps.filter(|step| matches!(step, Step::Show(_))).count()
    };
    assert_eq!((shown_alone(100), shown_alone(2000)), (3, 5));
}
