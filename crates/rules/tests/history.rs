//! Changes of activity, and the spans that the strip and the day are drawn from.

use proptest::prelude::*;
use turnminder_rules::Activity::{self, Idle, Unknown, Waiting, Working};
use turnminder_rules::Time;
use turnminder_rules::history::{Change, Event, timelines};

fn changes(seen: impl IntoIterator<Item = (Option<Activity>, i64)>) -> Vec<Change> {
    seen.into_iter().fold(Vec::new(), |mut changes, (activity, at)| {
        changes.extend(Change::following(changes.last(), "claude:1", "api", activity, Time(at)));
        changes
    })
}

#[test]
fn a_wait_within_a_turn_neither_ends_it_nor_starts_another() {
    let seen = [Some(Idle), Some(Working), Some(Working), Some(Waiting), Some(Working), Some(Idle), None];
    let events: Vec<Event> = changes(seen.into_iter().zip(0..)).iter().map(|change| change.event).collect();
    assert_eq!(
        events,
        [Event::Seen, Event::TurnStarted, Event::Waiting, Event::Resumed, Event::TurnEnded, Event::Gone]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn history_never_repeats_or_runs_back_and_its_spans_agree_with_it(
        seen in prop::collection::vec((prop::option::of(prop::sample::select(&[Idle, Working, Waiting, Unknown])), 0..100i64), 0..20),
        from in 0..100i64,
    ) {
        let changes = changes(seen);
        for pair in changes.windows(2) {
            prop_assert!(pair[0].at <= pair[1].at && pair[0].after == pair[1].before && pair[1].before != pair[1].after);
        }
        let spans: Vec<_> = timelines(&changes, Time(from), |_| Time(100)).into_iter().flat_map(|line| line.spans).collect();
        for moment in (0..100).map(Time) {
            let was = changes.iter().rfind(|change| change.at <= moment).and_then(|change| change.after);
            let drawn: Vec<_> = spans.iter().filter(|span| (span.from..span.to).contains(&moment)).map(|span| span.activity).collect();
            prop_assert_eq!(drawn, Vec::from_iter(was.filter(|_| moment >= Time(from))));
        }
    }
}
