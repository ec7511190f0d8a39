//! One hook process is one question: it holds a peer's prompt open in the store until either side answers it.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use turnminder_os::Local;
use turnminder_rules::team::{Asked, Party};

use crate::Core;
use crate::bell::Bell;

/// An approved command starts with no event to tell of it.
const LOOK_EVERY: Duration = Duration::from_millis(300);

/// What the hook prints. Whatever goes wrong, that is no opinion, and the terminal goes on as ever.
pub fn run(core: &Core, runtime: &str, input: &[u8]) -> Value {
    hold(core, runtime, input).ok().flatten().unwrap_or(json!({}))
}

fn hold(core: &Core, runtime: &str, input: &[u8]) -> Result<Option<Value>> {
    let runtime = turnminder_runtimes::named(runtime)?;
    let Some(mut prompt) = turnminder_runtimes::parse_line(input).and_then(|input| runtime.hook(input, core.site()))
    else {
        return Ok(None);
    };
    let asked = Asked {
        agent: Party::Peer(prompt.peer()),
        ask: prompt.ask(),
        hook: Some(turnminder_os::this_process()),
        ..Asked::default()
    };
    let id = core.apply(|team, at| team.add_question(Asked { at, ..asked }))?;
    let bell = Bell::new(core, &prompt.folders());
    let answer = loop {
        let Some(asked) = core.team()?.questions.remove(&id) else { return Ok(None) };
        match asked.answer {
            _ if !prompt.is_open(&Local) => break None,
            Some(answer) => break Some(answer),
            None => bell.wait(LOOK_EVERY),
        };
    };
    // The answerer waits for this, to learn whether the answer was in time.
    core.apply(|team, now| match answer {
        Some(_) => drop(team.questions.entry(id).and_modify(|asked| asked.forwarded = Some(now))),
        None => drop(team.questions.remove(&id)),
    })?;
    Ok(answer.map(|answer| prompt.output(&answer)))
}
