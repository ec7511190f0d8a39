//! The host's end of a link: the fleet goes out on standard output, and actions come in on standard input.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::Result;
use turnminder_rules::action::Failure;
use turnminder_rules::delta::Delta;
use turnminder_rules::{Action, Fleet, Reply};

use super::{FromHost, PROTOCOL, ToHost, write_lines};
use crate::watcher::{self, Scope};
use crate::{Core, failure, pipe};

/// The other end beats too, so this much silence is a link that TCP has not given up on yet.
const SILENCE: Duration = Duration::from_secs(30);
const RECEIPT_PATIENCE: Duration = Duration::from_mins(35);

pub fn serve(core: &Core) -> Result<()> {
    let caller = core.caller(&serde_json::Value::Null)?;
    // A stalled link must not hold up the watcher, so one thread does all the writing.
    let (outbox, outgoing) = channel();
    std::thread::spawn(move || write_lines(std::io::stdout(), &outgoing, || FromHost::Beat));
    outbox.send(FromHost::Hello { protocol: PROTOCOL, version: env!("CARGO_PKG_VERSION").into() })?;
    let (deltas, mut told) = (outbox.clone(), Arc::<Fleet>::default());
    let _watching = watcher::watch(core, Scope::ThisMachine, move |view| {
        let _ = deltas.send(FromHost::Delta(Box::new(Delta::between(&told, &view.fleet))));
        told = view.fleet.clone();
    })?;

    let (heard, incoming) = channel();
    std::thread::spawn(move || pipe::lines(std::io::stdin()).try_for_each(|line| heard.send(line)));
    // The scope's end waits for the actions under way, so a cut link never leaves one half done.
    std::thread::scope(|scope| {
        while let Ok(line) = incoming.recv_timeout(SILENCE) {
            let Ok(ToHost::Act { token, action }) = serde_json::from_slice(&line) else { continue };
            let (outbox, caller) = (&outbox, &caller);
            scope.spawn(move || {
                let act = |action| core.act(action, caller).map_err(failure);
                let result = if action.only_reads() { act(*action) } else { once(core, &token, *action, act) };
                let _ = outbox.send(FromHost::Reply { token, result: Box::new(result) });
            });
        }
    });
    Ok(())
}

/// Carries an action out, unless its token has been here before. Then it gives the result of that time.
fn once(
    core: &Core,
    token: &str,
    action: Action,
    act: impl Fn(Action) -> Result<Reply, Failure>,
) -> Result<Reply, Failure> {
    type Receipt = Option<Result<Reply, Failure>>;
    let key = format!("receipt {token}");
    let note =
        |receipt: &Receipt| core.write(|store| store.put_note(&key, receipt, receipt.is_some(), turnminder_os::now()));
    if matches!(action, Action::On { .. }) {
        return Err(Failure { message: "a host does not pass actions on to its own hosts".into(), offer: None });
    }
    if note(&None).map_err(failure)? {
        let result = act(action);
        let _ = note(&Some(result.clone()));
        return result;
    }
    let began = Instant::now();
    while began.elapsed() < RECEIPT_PATIENCE {
        if let Some(result) = core.read(|store| store.note::<Receipt>(&key)).map_err(failure)?.flatten() {
            return result;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Err(Failure { message: "that was begun before the link was cut, and its outcome is not known".into(), offer: None })
}
