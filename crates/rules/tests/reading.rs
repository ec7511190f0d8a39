//! The rules that turn what a runtime wrote into what is shown: shell commands, the window, and the stale bound.

use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use turnminder_rules::digest::{Call, Digest, Entry, Fact, Work};
use turnminder_rules::peer::{SeenCommand, Sighting, State};
use turnminder_rules::shell::touched;
use turnminder_rules::time::{Alarm, Nap};
use turnminder_rules::{Activity, Clock, ProcessId, Settings, Time};

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.strip_prefix("/p").unwrap_or(path).to_string_lossy()).collect::<Vec<_>>().join(",")
}

#[cfg(unix)]
#[test]
fn plain_commands_tell_what_they_read_surface_and_edit() {
    // The command, its output, and then what it read, surfaced and edited.
    let cases = [
        ("cat a.rs 'b c.rs'", "", ["a.rs,b c.rs", "", ""]),
        ("cd src && head -n 20 ../a.rs | tail -5", "", ["a.rs", "", ""]),
        ("sed -n '1,9p' a.rs; nl -ba b.rs", "", ["a.rs,b.rs", "", ""]),
        ("sed -i 's/a/b/' a.rs", "", ["", "", "a.rs"]),
        ("LC_ALL=C rg -n needle src", "src/a.rs:3:fn needle() {}\nsrc/a.rs:9:x", ["", "src/a.rs", ""]),
        ("grep -n needle a.rs", "3:needle", ["", "a.rs", ""]),
        ("grep -n needle a.rs", "", ["", "", ""]),
        ("find . -name '*.rs'", "./a.rs\n./src/b.rs", ["", "a.rs,src/b.rs", ""]),
        ("ls src", "a.rs", ["", "src/a.rs", ""]),
        ("make 2>&1 >/dev/null | tee -a log.txt", "", ["", "", "log.txt"]),
        ("sort <in.txt >>out.txt", "", ["in.txt", "", "out.txt"]),
        ("cat > a.txt <<'END'\ncat b.txt > c.txt\nEND\ncat d.txt", "", ["d.txt", "", "a.txt"]),
        ("echo 'a > b.txt; cat c.txt'", "", ["", "", ""]),
        ("cat $FILE *.rs", "", ["", "", ""]),
        ("cat a.rs # not b.rs; nor > c.rs", "", ["a.rs", "", ""]),
        ("(cd src && cat a.rs); cat b.rs", "", ["src/a.rs,b.rs", "", ""]),
        ("cd $DIR && echo > a.rs", "", ["", "", ""]),
        ("if [[ $a > b ]]; then cat a.rs; fi", "", ["a.rs", "", ""]),
    ];
    for (command, output, wanted) in cases {
        let found = touched(command, Path::new("/p"), output);
        assert_eq!([names(&found.read), names(&found.surfaced), names(&found.edited)], wanted, "{command}");
    }
}

fn activity(sighting: &Sighting, clock: &Clock) -> (Option<Activity>, Option<Duration>) {
    let mut alarm = Alarm::default();
    (sighting.verdict(&Settings::default(), clock, &mut alarm).0, alarm.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_command_gives_paths_that_are_worked_out(command in r#"(cat |cd |sed -i |rg |[a./é ;&|<>()'"\\\n#$-]){0,30}"#, output: String) {
        let found = touched(&command, Path::new("/p"), &output);
        for path in [found.read, found.surfaced, found.edited].concat() {
            prop_assert!(path.has_root() && path.components().all(|part| part.as_os_str() != ".."), "{path:?}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_quoted_name_is_read_as_it_is(name in r#"[a-zé][a-zé ;&|<>()'"\#]{0,12}"#) {
        let command = format!("cat {}", shlex::try_quote(&name)?);
        prop_assert_eq!(touched(&command, Path::new("/p"), "").read, [Path::new("/p").join(name)]);
    }

    #[test]
    fn an_entry_lasts_four_turns_and_keeps_its_place(turns in prop::collection::vec(prop::collection::vec(0..8u8, 0..4), 1..14)) {
        let (mut digest, mut wanted) = (Digest::default(), Vec::<PathBuf>::new());
        let path = |file: &u8| PathBuf::from(format!("file{file}"));
        for (number, files) in turns.iter().enumerate() {
            digest.fold(Entry { at: None, fact: Fact::TurnStarted });
            let earlier = &turns[number.saturating_sub(3)..number];
            wanted.retain(|kept| earlier.iter().flatten().any(|file| path(file) == *kept));
            for file in files.iter().map(path) {
                let call = Call::new("", "Edit", file.to_string_lossy(), Work::Edit);
                digest.fold(Entry { at: None, fact: Fact::Did { call, failed: false, output: String::new() } });
                wanted.extend((!wanted.contains(&file)).then_some(file));
            }
            prop_assert_eq!(&digest.edited.entries().cloned().collect::<Vec<_>>(), &wanted);
            prop_assert_eq!(digest.calls.entries().count(), wanted.len());
        }
    }

    #[test]
    fn only_waking_silence_makes_work_unknown(before in 0..700u64, asleep in 0..100_000u64, after in 0..700u64) {
        let [before, asleep, after] = [before, asleep, after].map(Duration::from_secs);
        let last_sign = Time(1_000_000);
        let nap = Nap { from: last_sign + before, to: last_sign + before + asleep };
        let clock = Clock { now: nap.to + after, naps: vec![nap] };
        let working = Sighting { state: State::Working, sign_of_life: last_sign, ..Sighting::default() };
        let left = Settings::default().stale_after.checked_sub(before + after).filter(|left| !left.is_zero());
        let silent = if left.is_some() { Activity::Working } else { Activity::Unknown };
        prop_assert_eq!(activity(&working, &clock), (Some(silent), left));

        for (background, wanted) in [(false, Activity::Working), (true, silent)] {
            let command = SeenCommand { process: ProcessId { pid: 1, start: 1 }, text: "make".into(), since: last_sign, background };
            prop_assert_eq!(activity(&Sighting { commands: vec![command], ..working.clone() }, &clock).0, Some(wanted));
        }
        prop_assert_eq!(activity(&Sighting { state: State::Idle, ..working.clone() }, &clock).0, Some(Activity::Idle));
        let set_back = Clock::at(last_sign - asleep);
        prop_assert_eq!(activity(&working, &set_back).0, Some(Activity::Working));
    }
}
