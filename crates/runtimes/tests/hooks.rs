//! Claude Code's hook tells its own call from an earlier one, though the transcript lags.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use serde_json::json;
use turnminder_os::Local;
use turnminder_runtimes::Site;

#[test]
fn a_hook_outlasts_the_same_command_of_the_step_before() {
    let (home, pid) = (tempfile::tempdir().unwrap(), std::process::id());
    let (sessions, path) = (home.path().join(".claude/sessions"), home.path().join("transcript.jsonl"));
    fs::create_dir_all(&sessions).unwrap();
    fs::write(sessions.join(format!("{pid}.json")), r#"{"sessionId": "s", "status": "waiting"}"#).unwrap();
    let (mut transcript, input) = (File::create(&path).unwrap(), json!({"command": "make"}));
    let (before, after) = (turnminder_os::now(), turnminder_os::now() + Duration::from_mins(1));
    let mut write = |kind: &str, at, block| {
        writeln!(transcript, "{}", json!({"type": kind, "timestamp": at, "message": {"content": [block]}})).unwrap()
    };
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Bash", "input": input});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id});
    let environment = [("CLAUDE_PID".into(), pid.to_string())].into();
    let site = Site { user_home: home.path().into(), environment, ..Site::default() };
    let asked = json!({"session_id": "s", "transcript_path": path, "tool_name": "Bash", "tool_input": input});

    write("assistant", before, call("earlier"));
    let mut prompt = turnminder_runtimes::named("claude").unwrap().hook(asked, &site).unwrap();
    assert!(prompt.is_open(&Local));
    write("user", before, result("earlier"));
    assert!(prompt.is_open(&Local));
    write("assistant", before, call("own"));
    assert!(prompt.is_open(&Local));
    write("user", after, result("own"));
    assert!(!prompt.is_open(&Local));
}
