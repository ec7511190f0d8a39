//! Replies as text for a terminal. Whatever an agent wrote is made visible on its way out.

mod detail;
mod table;

use std::time::Duration;

use turnminder_core::doctor::{Check, Verdict};
use turnminder_rules::action::{Diff, Line, Speaker, Waited};
use turnminder_rules::fleet::word;
use turnminder_rules::history::{Change, Timeline};
use turnminder_rules::question::{Part, Question};
use turnminder_rules::team::Todo;
use turnminder_rules::time::show_duration;
use turnminder_rules::{Activity, Agent, Fleet, Reply, Time, text};

use self::detail::detail;
use self::table::table;

pub fn json(reply: &Reply) -> serde_json::Result<String> {
    #[derive(serde::Deserialize)]
    struct Tagged<'a> {
        #[serde(borrow)]
        value: &'a serde_json::value::RawValue,
    }
    let tagged = serde_json::to_string(reply)?;
    serde_json::from_str::<Tagged>(&tagged).map(|tagged| tagged.value.get().to_owned())
}

pub fn text(reply: &Reply) -> String {
    let or = |lines: String, nothing: &str| if lines.is_empty() { nothing.to_owned() } else { lines };
    text::visible(&match reply {
        Reply::Done(done) => done.message.clone(),
        Reply::Dispatched(dispatched) => {
            let agent = &dispatched.agent;
            let opening = format!(
                "Started helper {} on {} in {}",
                agent.label(),
                agent.runtime.as_deref().unwrap_or_default(),
                agent.cwd
            );
            [vec![opening], dispatched.notes.clone()].concat().join("\n")
        }
        Reply::Waited(waited) => or(self::waited(waited), "No helper is at work."),
        Reply::Fleet(all) => fleet(all),
        Reply::Agents(all) => or(agents(all.iter(), &[]), "No helpers."),
        Reply::Detail(one) => detail(one),
        Reply::Conversation(lines) => or(lines.iter().map(spoken).collect(), "Nothing has been said yet."),
        Reply::Diff(changes) => or(diff(changes), "No changes."),
        Reply::Models(models) => models.join("\n"),
        Reply::Questions(all) => or(all.iter().map(question).collect::<Vec<_>>().join("\n"), "No open questions."),
        Reply::Todo(one) => table([todo(one)]),
        Reply::Todos(all) => or(table(all.iter().map(todo)), "No to-dos."),
        Reply::Log(changes) => {
            or(table(changes.iter().map(change)), "No history yet. Sessions have one while the app or `watch` runs.")
        }
        Reply::Timelines(all) => or(table(all.iter().map(totals)), "Nothing was watched in that time."),
        Reply::Choices(choices) => choices.projects.join("\n"),
        Reply::Settings(view) => {
            let rows = view
                .settings
                .iter()
                .map(|setting| vec![setting.key.clone(), setting.value.clone(), setting.about.clone()]);
            format!("{}\n{}", view.path.display(), table(rows))
        }
    })
}

pub fn fleet(fleet: &Fleet) -> String {
    if fleet.agents.is_empty() {
        return "No agents are running. Start claude, codex or pi, or `turnminder helper dispatch`.".into();
    }
    text::visible(&format!("{}\n{}", fleet.summary, agents(fleet.agents.iter().map(AsRef::as_ref), &fleet.questions)))
}

/// What an agent is about, in a line.
pub fn note(agent: &Agent, questions: &[Question]) -> String {
    let asked =
        questions.iter().find(|question| question.agent == agent.id).map(|question| question.ask.first.text.clone());
    let holding = agent.commands.iter().find(|command| !command.background).map(|command| {
        format!(
            "$ {} ({}{})",
            text::line(&command.text, 60),
            age(command.since),
            if command.overdue { ", overdue" } else { "" }
        )
    });
    let words = agent.last_words.as_ref().map(|words| format!("\"{}\"", text::ending(&text::line(words, 400), 80)));
    let words = words.filter(|_| agent.activity != Some(Activity::Working));
    let main = asked.or(holding).or(agent.trouble.clone()).or(agent.doing.clone()).or(words).unwrap_or_default();
    let behind = agent.commands.iter().filter(|command| command.background).count();
    let behind = if behind > 0 { format!("{} running  ", text::count(behind, "command")) } else { String::new() };
    format!("{behind}{}", text::line(&main, 100))
}

pub fn checks(checks: &[Check]) -> String {
    let lines = |check: &Check| {
        let verdict = if check.verdict == Verdict::Problem { "PROBLEM".into() } else { word(check.verdict) };
        let remedy = check.remedy.as_ref().map(|remedy| vec![String::new(), String::new(), format!("→ {remedy}")]);
        std::iter::once(vec![verdict, check.name.clone(), check.detail.clone()]).chain(remedy)
    };
    text::visible(&table(checks.iter().flat_map(lines)))
}

pub fn clock(time: Time, format: &str) -> String {
    jiff::Timestamp::from(time).to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

fn agents<'a>(all: impl Iterator<Item = &'a Agent>, questions: &[Question]) -> String {
    let row = |agent: &Agent| {
        let project = agent.project.rsplit(['/', '\\']).next().unwrap_or_default();
        let (runtime, since) = (agent.runtime.clone().unwrap_or_default(), agent.since.map(age).unwrap_or_default());
        vec![agent.label(), runtime, text::line(project, 30), agent.state(), since, note(agent, questions)]
    };
    let mut rows: Vec<_> = all.map(row).collect();
    if !rows.is_empty() {
        rows.insert(0, ["AGENT", "RUNTIME", "PROJECT", "STATE", "FOR", ""].map(String::from).into());
    }
    table(rows)
}

fn question(question: &Question) -> String {
    let ask = &question.ask;
    let part = |part: &Part| {
        let options: String = part
            .options
            .iter()
            .zip(1..)
            .map(|(option, number)| format!("\n  {number}. {}", text::line(option, 200)))
            .collect();
        format!("{}{}{options}", part.text, if part.multiple { " (one or more, with commas)" } else { "" })
    };
    let reason = ask.reason.as_ref().map(|reason| format!("It says: {}", text::line(reason, 300)));
    let elsewhere = (!question.answerable).then(|| "Only its own terminal can take the answer.".to_owned());
    let body: Vec<String> =
        reason.into_iter().chain(ask.detail.clone()).chain(ask.parts().map(part)).chain(elsewhere).collect();
    format!(
        "{} {} from {}, {} ago\n{}",
        word(ask.kind),
        question.id,
        question.agent,
        age(question.since),
        indented(&body.join("\n"))
    )
}

fn waited(waited: &Waited) -> String {
    let agent = |agent: &Agent| {
        let report =
            agent.helper.as_ref().filter(|helper| helper.ending.is_some()).and_then(|helper| helper.report.as_ref());
        format!(
            "{}: {}\n{}",
            agent.label(),
            agent.state(),
            indented(agent.trouble.as_ref().or(report).map_or("", String::as_str))
        )
    };
    let agents = waited.agents.iter().map(agent).chain(waited.questions.iter().map(question));
    waited.mail.iter().map(|letter| format!("{letter}\n")).chain(agents).collect()
}

fn diff(diff: &Diff) -> String {
    let too_long = |path: &str| format!("{path}: left out, past the limit of 4 MiB on a diff\n");
    diff.files
        .iter()
        .map(|file| file.patch.clone().unwrap_or_else(|| too_long(&file.path)))
        .collect::<String>()
        .replace("\r\n", "\n")
}

fn spoken(line: &Line) -> String {
    let mark = match line.speaker {
        Speaker::Prompt => ">",
        Speaker::Agent => "●",
        Speaker::Tool => " ·",
        Speaker::Error => "!",
    };
    format!("{mark} {}\n", line.text.replace('\n', "\n  "))
}

fn todo(todo: &Todo) -> Vec<String> {
    let state = match (todo.closed, &todo.done, todo.holder) {
        (Some(_), ..) => "closed".into(),
        (_, Some(_), Some(holder)) => format!("done by #{holder}, not yet taken"),
        (.., Some(holder)) => format!("with #{holder}"),
        _ => "free".into(),
    };
    vec![todo.id.to_string(), state, text::line(&todo.text, 200)]
}

fn change(change: &Change) -> Vec<String> {
    let state = |activity: Option<Activity>| activity.map_or("–".into(), word);
    let states = format!("{} → {}", state(change.before), state(change.after));
    vec![clock(change.at, "%F %T"), text::line(&change.name, 60), word(change.event), states]
}

fn totals(timeline: &Timeline) -> Vec<String> {
    let total = |activity| {
        let length: Duration =
            timeline.spans.iter().filter(|span| span.activity == activity).map(|span| span.to - span.from).sum();
        format!("{} {}", word(activity), show_duration(length))
    };
    vec![text::line(&timeline.name, 60), total(Activity::Working), total(Activity::Waiting), total(Activity::Idle)]
}

fn age(since: Time) -> String {
    show_duration(turnminder_os::now() - since)
}

/// So that no line of an agent's can pass for one of ours.
fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
