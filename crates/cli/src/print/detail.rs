//! All that `show` prints of one agent.

use turnminder_rules::action::Detail;
use turnminder_rules::fleet::word;
use turnminder_rules::text;

use super::table::table;
use super::{age, indented, question, todo};

pub fn detail(detail: &Detail) -> String {
    let (agent, helper) = (&detail.agent, detail.agent.helper.as_ref());
    let context = agent
        .context_tokens
        .map(|used| agent.context_window.map_or(used.to_string(), |size| format!("{used} of {size}")));
    let fields = [
        ("id", Some(agent.id.clone())),
        (
            "state",
            Some(format!(
                "{}{}",
                agent.state(),
                agent.since.map(|since| format!(" for {}", age(since))).unwrap_or_default()
            )),
        ),
        ("why", Some(detail.why.clone())),
        ("trouble", agent.trouble.clone()),
        ("runtime", agent.runtime.clone()),
        ("model", agent.model.clone()),
        ("session", agent.session.clone()),
        ("title", agent.title.clone()),
        ("folder", Some(agent.cwd.clone())),
        ("branch", agent.branch.clone()),
        ("job", helper.map(|helper| helper.job.clone())),
        ("dispatcher", helper.map(|helper| helper.dispatcher.clone())),
        ("access", helper.map(|helper| word(helper.access))),
        ("not taken", helper.and_then(|helper| helper.changes).map(|changes| changes.to_string())),
        ("saved", helper.and_then(|helper| helper.saved.clone())),
        ("tokens", detail.tokens.map(|tokens| tokens.to_string())),
        ("context", context),
        ("resume", agent.resume.clone()),
    ];
    let rows = fields.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), text::line(&value?, 400)]));
    let paths = |paths: &[std::path::PathBuf]| -> Vec<String> {
        paths.iter().map(|path| path.strip_prefix(&agent.cwd).unwrap_or(path).display().to_string()).collect()
    };
    let command = |command: &turnminder_rules::fleet::Command| {
        let state = if command.overdue {
            "overdue"
        } else if command.background {
            "background"
        } else {
            "running"
        };
        format!("{} ({state}, {}, id {})", text::line(&command.text, 200), age(command.since), command.id)
    };
    let report = helper.and_then(|helper| helper.report.clone());
    let sections = [
        ("Questions", detail.questions.iter().map(question).collect()),
        ("Commands", agent.commands.iter().map(command).collect()),
        (
            if report.is_some() { "Report" } else { "Last words" },
            report.or(agent.last_words.clone()).into_iter().collect(),
        ),
        ("Named but not looked at", helper.and_then(|helper| helper.not_looked_at.clone()).unwrap_or_default()),
        ("To-dos", detail.todos.iter().map(|each| todo(each).join("  ")).collect()),
        ("Edited", paths(&detail.recent.edited)),
        ("Read", paths(&detail.recent.read)),
        ("Surfaced", paths(&detail.recent.surfaced)),
        (
            "Calls",
            detail.recent.calls.iter().map(|call| text::line(&format!("{} {}", call.name, call.target), 200)).collect(),
        ),
        ("Could not be read", detail.unreadable.clone()),
    ];
    let section = |(heading, entries): (&str, Vec<String>)| {
        (!entries.is_empty()).then(|| format!("\n{heading}\n{}", indented(&entries.join("\n"))))
    };
    format!("{}\n{}{}", agent.label(), table(rows), sections.into_iter().filter_map(section).collect::<String>())
}
