//! Every recorded situation of the real CLIs, held against its truth.
#![cfg(target_os = "linux")]

mod replay;

use serde_json::{Value, json};
use turnminder_rules::peer::{Place, Sighting, State};
use turnminder_rules::time::Alarm;
use turnminder_rules::{Clock, Settings};
use turnminder_runtimes::RUNTIMES;
use turnminder_runtimes::transcript::{Depth, last_line_with};

use self::replay::Scene;

/// The row in the terms of a truth.
fn row(sighting: &Sighting, scene: &Scene) -> Value {
    let agent = sighting.agent(&Place::default(), &Settings::default(), &Clock::at(scene.now), &mut Alarm::default());
    let mut row = json!(agent);
    row["commands"] = agent.commands.iter().map(|command| (command.text.clone(), command.background)).collect();
    row["question"] = json!(sighting.question().map(|question| question.ask.first.text));
    row
}

fn faults(scene: &Scene, depth: Depth) -> Vec<String> {
    let mut rows: Vec<Value> = scene.look(depth).iter().map(|sighting| row(sighting, scene)).collect();
    let mut faults = Vec::new();
    for truth in scene.truths.iter().filter(|truth| !truth["activity"].is_null()) {
        let (name, key) = (&truth["situation"], if truth["runtime"] == "pi" { "pid" } else { "session" });
        let Some(row) = rows.extract_if(.., |row| row[key] == truth[key]).next() else {
            faults.push(format!("{name}: no row"));
            continue;
        };
        let always = ["session", "cwd", "activity", "waiting_for", "commands", "question"];
        // The branch is read from the project's folder, which no recording has.
        let further = truth["shown"].as_object().into_iter().flat_map(|shown| shown.keys().map(String::as_str));
        for field in always.into_iter().chain(further.filter(|field| *field != "branch")) {
            let wanted = truth["shown"].get(field).unwrap_or(&truth[field]);
            faults.extend((row[field] != *wanted).then(|| format!("{name}: {field} is {}, not {wanted}", row[field])));
        }
    }
    faults.extend(rows.iter().map(|row| format!("a false row: {} in {}", row["activity"], row["cwd"])));
    faults
}

fn assert_right(runtime: &str) -> anyhow::Result<()> {
    let (mut truths, mut found) = (0, Vec::new());
    for name in Scene::names(runtime) {
        let scene = Scene::load(&name)?;
        truths += scene.truths.len();
        for depth in [Depth::Glance, Depth::Recent] {
            found.extend(faults(&scene, depth).into_iter().map(|fault| format!("{name}, {depth:?}: {fault}")));
        }
    }
    assert!(truths > 0, "{runtime} has no recordings");
    assert!(found.is_empty(), "of {truths} truths:\n{}", found.join("\n"));
    Ok(())
}

#[test]
fn claude_code_is_read_right_in_every_situation() {
    assert_right("claude").unwrap();
}

#[test]
fn codex_is_read_right_in_every_situation() {
    assert_right("codex").unwrap();
}

#[test]
fn pi_is_read_right_in_every_situation() {
    assert_right("pi").unwrap();
}

#[test]
fn a_session_file_does_not_pass_to_a_later_process_with_its_pid() {
    let mut scene = Scene::load("claude-1").unwrap();
    assert!(!scene.look(Depth::Glance).is_empty());
    for process in scene.processes.iter_mut().filter(|process| process.name == "claude") {
        (process.start, process.started) = (process.start + 100_000, scene.now.0);
    }
    assert_eq!(scene.look(Depth::Glance), []);
}

#[test]
fn setting_the_clock_forward_changes_no_state_under_a_watcher() {
    const JUMP: i64 = 1_800_000;
    for name in Scene::names("") {
        let (mut scene, mut watches) = (Scene::load(&name).unwrap(), RUNTIMES.map(|runtime| runtime.watch()));
        let mut states = |scene: &Scene| -> Vec<_> {
            scene.sweep(&mut watches, Depth::Recent).iter().map(|seen| (seen.id.clone(), seen.state.clone())).collect()
        };
        let before = states(&scene);
        scene.processes.iter_mut().for_each(|process| process.started += JUMP);
        scene.now.0 += JUMP;
        assert_eq!(states(&scene), before, "{name}");
    }
}

#[test]
fn a_transcript_that_is_being_made_is_never_called_unreadable() {
    for name in ["claude-6", "codex-1", "pi-1"] {
        let scene = Scene::load(name).unwrap();
        let files = scene.look(Depth::Glance).into_iter().filter_map(|seen| seen.transcript.clone());
        let files: Vec<_> = files.map(|file| (std::fs::read(&file).unwrap(), file)).take(2).collect();
        assert!(!files.is_empty(), "{name}");
        let problems: Vec<String> = std::thread::scope(|scope| {
            let looks = (0..150).flat_map(|_| scene.look(Depth::Glance));
            let reader = scope.spawn(|| looks.flat_map(|seen| seen.unreadable.clone()).collect());
            for (content, file) in files.iter().cycle().take_while(|_| !reader.is_finished()) {
                std::fs::remove_file(file).unwrap();
                std::fs::write(file, content).unwrap();
            }
            reader.join().unwrap()
        });
        assert_eq!(problems, [""; 0], "{name}");
    }
}

#[test]
fn a_pi_turns_unknown_only_if_the_doubt_lasts() {
    let is_sessionless = |truth: &&Value| truth["situation"] == "no-session-thinking";
    let (mut scene, mut watches) = (Scene::load("pi-4").unwrap(), RUNTIMES.map(|runtime| runtime.watch()));
    let pid = scene.truths.iter().find(is_sessionless).unwrap()["pid"].clone();
    let mut after = |milliseconds: i64, connected: bool| {
        scene.now.0 += milliseconds;
        scene.processes.iter_mut().find(|process| pid == process.pid).unwrap().connected = connected;
        let found = scene.sweep(&mut watches, Depth::Recent);
        found.iter().find(|seen| pid == seen.process.unwrap().pid).unwrap().state.clone()
    };
    assert_eq!(after(0, false), State::Idle);
    assert_eq!([after(10, true), after(900, false), after(900, true), after(900, true)], [const { State::Idle }; 4]);
    assert_eq!(after(200, true), State::Unknown);
    assert_eq!(after(10, false), State::Idle);
}

#[test]
fn a_codex_session_works_on_while_its_subagent_has_yet_to_write() {
    let mut scene = Scene::load("codex-2").unwrap();
    let truth = scene.truths.iter().find(|truth| truth["situation"] == "subagent-no-daemon").unwrap().clone();
    let rows = |scene: &Scene| -> Vec<_> {
        let own = scene.look(Depth::Recent).into_iter().filter(|seen| truth["pid"] == seen.engine.unwrap().pid);
        own.collect()
    };
    let before = rows(&scene).remove(0);
    std::fs::write(&before.subagent_transcripts[0], "").unwrap();
    let spawn = last_line_with(before.transcript.as_ref().unwrap(), "SubAgentActivity").unwrap();
    scene.now.0 = serde_json::from_str::<Value>(&spawn).unwrap()["payload"]["completed_at_ms"].as_i64().unwrap();
    let after: Vec<_> = rows(&scene).iter().map(|seen| (seen.id.clone(), seen.state.clone())).collect();
    assert_eq!(after, [(before.id.clone(), State::Working)]);
    scene.now.0 += 10_000;
    assert_eq!(rows(&scene)[0].state, State::Idle);
}
