//! Gets a helper from its record to a ready agent: worktree, set-up, sign-in, model check and conversation.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use turnminder_rules::team::{Engine, Helper, LetterKind, Party, Team};
use turnminder_rules::text;
use turnminder_rules::watchdog::LONGEST_LIMIT;
use turnminder_runtimes::Runtime;
use turnminder_runtimes::drive::{Driver, Event, Job, Offers, Out};

use super::agent::Agent;
use super::{Keeper, Wake};
use crate::places::resolved;
use crate::{Core, worktree};

const START_PATIENCE: Duration = Duration::from_secs(90);
const PROJECT_INSTRUCTIONS_LIMIT: usize = 32 << 10;

pub struct Opened {
    pub agent: Agent,
    pub session: String,
    pub transcript: Option<PathBuf>,
}

/// What a runtime offers, asked of a process that is started for that alone.
pub(crate) fn offers(core: &Core, runtime: &dyn Runtime) -> Result<Offers> {
    let (about, token) = (runtime.about(), uuid::Uuid::new_v4().to_string());
    let engine = Engine { launch: core.launch(about)?, ..Engine::default() };
    let own_folder = core.places().helper_folder(&token);
    turnminder_os::make_private_folder(&own_folder)?;
    let helper = Helper { token, engine, cwd: own_folder.clone(), ..Helper::default() };
    let (sender, wakes) = channel();
    let asked = spawn(core, runtime, &helper, Job::default(), &sender)
        .and_then(|mut agent| hear_offers(&mut agent, &wakes, &|| Ok(())));
    let _ = std::fs::remove_dir_all(own_folder);
    asked.with_context(|| format!("{} did not start", about.title))
}

pub fn open(keeper: &Keeper, helper: &Helper) -> Result<Opened> {
    let runtime = turnminder_runtimes::named(&helper.engine.runtime)?;
    let (about, team) = (runtime.about(), keeper.core.team()?);
    turnminder_os::make_private_folder(&keeper.core.places().helper_folder(&helper.token))?;
    prepare_worktree(keeper, helper)?;
    if !helper.cwd.is_dir() {
        bail!("its folder {} is gone; `take` or `finish` still saves what git has of its work", helper.cwd.display());
    }
    // An agent that died before it wrote anything down has no conversation to resume.
    let job_is_unheard = team.inbox(&Party::Helper(helper.number)).any(|letter| letter.kind == LetterKind::Job);
    let session = helper.engine.session.clone().filter(|_| !job_is_unheard);
    if session.is_some() && transcript(helper).is_none() {
        bail!("{} no longer has its conversation; `retry` starts the job afresh in the same folder", about.title);
    }
    let checks_model = helper.engine.session.is_none() && !helper.engine.unlisted_model;
    let instructions = instructions(helper, &team) + &project_instructions(&helper.cwd, about.instruction_files);
    let job = Job { model: helper.engine.model.clone(), checks_model, session, instructions, ..Job::default() };
    let mut agent = spawn(&keeper.core, runtime, helper, job, &keeper.sender)?;

    let wanted = || keeper.check_wanted();
    let offers =
        hear_offers(&mut agent, &keeper.wakes, &wanted).with_context(|| format!("{} did not start", about.title))?;
    if !offers.signed_in {
        bail!("{} is signed out; {}", about.title, about.sign_in_hint);
    }
    let is_known = |model: &&String| offers.models.contains(model) || offers.also.contains(model);
    if let Some(model) = helper.engine.model.as_ref().filter(|model| checks_model && !is_known(model)) {
        let listed = text::list(&offers.models, 30);
        bail!(
            "{} does not list the model \"{model}\". It lists: {listed}. To use it all the same, add --unlisted-model",
            about.title
        );
    }
    let ready =
        |event| if let Event::Ready { session, transcript } = event { Some((session, transcript)) } else { None };
    let started = exchange(&mut agent, &keeper.wakes, &wanted, |driver, out| driver.start(out), ready);
    let (session, transcript) = started.with_context(|| format!("{} did not open the conversation", about.title))?;
    Ok(Opened { agent, session, transcript })
}

/// The helper's transcript, if it exists yet.
pub(crate) fn transcript(helper: &Helper) -> Option<PathBuf> {
    let (engine, runtime) = (&helper.engine, turnminder_runtimes::named(&helper.engine.runtime).ok()?);
    let located = || runtime.locate(&engine.launch.home, engine.session.as_ref()?, &helper.cwd);
    engine.transcript.clone().filter(|path| path.exists()).or_else(located)
}

fn spawn(core: &Core, runtime: &dyn Runtime, helper: &Helper, job: Job, wakes: &Sender<Wake>) -> Result<Agent> {
    let environment = core.agent_environment(runtime.about(), helper)?;
    let job = Job {
        cwd: helper.cwd.clone(),
        project: helper.project.clone(),
        home: helper.engine.launch.home.clone(),
        access: helper.access,
        program: core.places().program.clone(),
        variables: environment.keys().cloned().collect(),
        own_folder: core.places().helper_folder(&helper.token),
        ..job
    };
    Agent::spawn(helper, runtime.driver(job)?, environment, wakes)
}

fn hear_offers(agent: &mut Agent, wakes: &Receiver<Wake>, wanted: &dyn Fn() -> Result<()>) -> Result<Offers> {
    exchange(
        agent,
        wakes,
        wanted,
        |driver, out| driver.open(out),
        |event| if let Event::Offers(offers) = event { Some(offers) } else { None },
    )
}

/// Has the driver `ask`, and listens to the agent until `pick` finds the answer.
fn exchange<T>(
    agent: &mut Agent,
    wakes: &Receiver<Wake>,
    wanted: &dyn Fn() -> Result<()>,
    ask: impl FnOnce(&mut dyn Driver, &mut Out),
    pick: impl Fn(Event) -> Option<T>,
) -> Result<T> {
    let (deadline, mut events) = (Instant::now() + START_PATIENCE, agent.drive(ask));
    loop {
        for event in events.drain(..) {
            match event {
                Event::Failed(cause) => bail!("{cause}"),
                other => {
                    if let Some(found) = pick(other) {
                        return Ok(found);
                    }
                }
            }
        }
        match wakes.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Wake::Line(line)) => events = agent.drive(|driver, out| driver.hear(&line, out)),
            Ok(Wake::Exit(pid)) if pid == agent.pid() => bail!("{}", agent.cause_of_exit()),
            Ok(_) => wanted()?,
            Err(_) => bail!("it gave no answer for {} seconds", START_PATIENCE.as_secs()),
        }
    }
}

fn prepare_worktree(keeper: &Keeper, helper: &Helper) -> Result<()> {
    let Some(plan) = helper.worktree.as_ref().filter(|worktree| worktree.own.is_none()) else { return Ok(()) };
    let own = worktree::make(plan, &helper.cwd)?;
    plan.setup.as_ref().map(|line| run_setup(keeper, helper, line)).transpose()?;
    keeper.core.change(|team, _| {
        team.helper_mut(helper.number)?.worktree.iter_mut().for_each(|worktree| worktree.own = Some(own.clone()));
        Ok(())
    })
}

fn run_setup(keeper: &Keeper, helper: &Helper, line: &str) -> Result<()> {
    let log_path = keeper.core.places().helper_folder(&helper.token).join("setup.log");
    let log = std::fs::File::create(&log_path)?;
    let mut command = turnminder_os::shell(line);
    turnminder_os::die_with_parent(&mut command)
        .current_dir(&helper.cwd)
        .env(crate::environment::HELPER_MARK, &helper.token);
    let mut child = command
        .env("PATH", &helper.engine.launch.path)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > LONGEST_LIMIT {
            bail!("the project's setup, `{line}`, did not end within 30 minutes");
        }
        if keeper.wakes.recv_timeout(Duration::from_millis(25)).is_ok() {
            keeper.check_wanted()?;
        }
    };
    if !status.success() {
        let output = String::from_utf8_lossy(&std::fs::read(log_path)?).into_owned();
        bail!("the project's setup, `{line}`, failed ({status}):\n{}", text::ending(&output, 1500));
    }
    Ok(())
}

fn instructions(helper: &Helper, team: &Team) -> String {
    let place = match helper.worktree {
        Some(_) => {
            "Your folder is a git worktree of your own. Leave your changes in it: they are committed and merged for you, so you need not commit."
        }
        None => "Your folder is shared with other people's work, so change only what the job needs.",
    };
    format!(
        "You are helper {}, started through turnminder for one bounded job. Nobody watches your terminal. {place}\n\
         The last message of your turn is your report: say what you did, what you checked, and what is left.\n\
         If you need a decision, ask with your question tool rather than in prose.\n\
         A shell command that holds you up is ended at a time limit. Run a server or a long job in the background.\n\n{}",
        helper.label(),
        team.describe_todos(helper.number, &helper.todos),
    )
}

/// The project's own guidance, which the runtime skips along with the hooks of a folder that it does not trust.
fn project_instructions(cwd: &Path, names: &[&str]) -> String {
    // A link that the helper made must not bring in a file from outside.
    let inside =
        |name: &&str| Some(resolved(&cwd.join(name))).filter(|path| path.starts_with(resolved(cwd)) && path.is_file());
    let read = |name: &&str| {
        Some(format!(
            "\nThe project's {name} says:\n\n{}\n",
            text::cut(&std::fs::read_to_string(inside(name)?).ok()?, PROJECT_INSTRUCTIONS_LIMIT)
        ))
    };
    names.iter().filter_map(read).collect()
}
