//! The `turnminder` program. It turns arguments into an [`Action`] and prints the reply; it has no rules of its own.

mod arguments;
mod mcp;
mod print;
mod to_action;
mod watch;

use std::io::{Read, Write};
use std::process::{Command as Program, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{CommandFactory, Parser};
use turnminder_core::doctor::{self, Verdict};
use turnminder_core::{Core, Role, hook, keeper, logging, remote};
use turnminder_rules::{Action, Reply, text};

use crate::arguments::{Arguments, Command};

const HOOK_INPUT_LIMIT: u64 = 16 << 20;

pub fn main() -> ExitCode {
    let Arguments { command, json, host } = Arguments::parse();
    match run(command, json, host) {
        Ok(code) => code,
        // Whoever was reading has all that they wanted.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Option<Command>, json: bool, host: Option<String>) -> Result<ExitCode> {
    let role = match command {
        Some(Command::Keeper { .. } | Command::Hook { .. }) => Role::Background,
        Some(Command::Mcp | Command::Serve) => Role::Service,
        _ => Role::Command,
    };
    let core = Core::new(role)?;
    if role == Role::Command {
        core.check_outside_sandbox()?;
    }
    if role != Role::Command || matches!(command, Some(Command::Watch)) {
        logging::start(&core);
    }
    let outcome = match command {
        None => start_tray(&core),
        Some(Command::Watch) => watch::run(&core, json),
        Some(Command::Mcp) => mcp::serve(&core),
        Some(Command::Serve) => remote::serve(&core),
        Some(Command::Keeper { number }) => keeper::keep(&core, number),
        Some(Command::Hook { runtime }) => {
            let mut input = Vec::new();
            std::io::stdin().take(HOOK_INPUT_LIMIT).read_to_end(&mut input)?;
            say(&hook::run(&core, &runtime, &input).to_string())
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "turnminder", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Some(Command::Manual { folder }) => Ok(clap_mangen::generate_to(Arguments::command(), folder)?),
        Some(Command::Doctor) => check(&core, json),
        Some(Command::Act(verb)) => to_action::action(verb).and_then(|action| match host {
            Some(host) => act(&core, Action::On { host, inner: Box::new(action) }, json),
            None => act(&core, action, json),
        }),
    };
    core.hang_up();
    outcome.map(|()| ExitCode::SUCCESS)
}

fn act(core: &Core, action: Action, json: bool) -> Result<()> {
    let reply = match action {
        // Anybody may look, so the quickest command need not find out who is asking.
        Action::Status { all } => Reply::Fleet(Box::new(core.status(all == Some(true)))),
        action => {
            core.settings_problems()
                .iter()
                .filter(|_| action != Action::Settings {})
                .for_each(|problem| complain(problem));
            core.act(action, &core.caller(&serde_json::Value::Null)?)?
        }
    };
    let problems = match &reply {
        Reply::Fleet(fleet) => fleet.problems.as_slice(),
        Reply::Settings(view) => view.problems.as_slice(),
        _ => &[],
    };
    problems.iter().for_each(|problem| complain(problem));
    let failure = match &reply {
        Reply::Waited(waited) if waited.timed_out => Some("timed out; nothing has replied, ended or asked yet"),
        reply => reply.failure(),
    };
    if json {
        say(&print::json(&reply)?)?;
    } else if failure.is_none() {
        say(&print::text(&reply))?;
    }
    failure.map_or(Ok(()), |cause| bail!("{cause}"))
}

fn check(core: &Core, json: bool) -> Result<()> {
    let checks = doctor::checks(core);
    say(&if json { serde_json::to_string(&checks)? } else { print::checks(&checks) })?;
    match checks.iter().filter(|check| check.verdict == Verdict::Problem).count() {
        0 => Ok(()),
        problems => bail!("found {}", text::count(problems, "problem")),
    }
}

fn start_tray(core: &Core) -> Result<()> {
    turnminder_core::check_display()?;
    let program = core.places().tray_program();
    // Once it is detached, nobody would hear that a library is missing.
    let trial = turnminder_os::output_within(Program::new(&program).arg("--version"), b"", Duration::from_secs(30));
    let trial =
        trial.with_context(|| format!("cannot run {}; `turnminder status` works without it", program.display()))?;
    if !trial.status.success() {
        bail!("{}", text::line(&String::from_utf8_lossy(&trial.stderr), 300));
    }
    Ok(turnminder_os::detach(Program::new(program).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))?)
}

fn say(output: &str) -> Result<()> {
    Ok(std::io::stdout().write_all(format!("{}\n", output.trim_end_matches('\n')).as_bytes())?)
}

fn complain(problem: &str) {
    let _ = writeln!(std::io::stderr(), "turnminder: {}", text::visible(problem));
}
