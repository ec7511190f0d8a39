//! Marks what comes from a host as that host's, so that its ids clash with none here and its buttons act only there.

use std::sync::Arc;

use turnminder_rules::action::Failure;
use turnminder_rules::delta::Delta;
use turnminder_rules::notice::{Button, Press};
use turnminder_rules::question::Question;
use turnminder_rules::{Action, Agent, Reply};

pub fn delta(mut delta: Delta, host: &str) -> Delta {
    let fleet = &mut delta.fleet;
    fleet.agents.iter_mut().for_each(|each| agent(Arc::make_mut(each), host));
    fleet.questions.iter_mut().for_each(|each| question(each, host));
    fleet.problems.iter_mut().for_each(|problem| *problem = format!("{host}: {problem}"));
    for notice in &mut fleet.notices {
        id(&mut notice.agent, host);
        notice.title = format!("{} on {host}", notice.title);
        notice.buttons.iter_mut().for_each(|each| button(each, host));
    }
    delta.gone.iter_mut().for_each(|each| id(each, host));
    delta
}

pub fn result(mut result: Result<Reply, Failure>, host: &str) -> Result<Reply, Failure> {
    match &mut result {
        Err(failure) => failure.offer.iter_mut().for_each(|offer| button(offer, host)),
        Ok(Reply::Dispatched(dispatched)) => agent(&mut dispatched.agent, host),
        Ok(Reply::Detail(detail)) => {
            agent(&mut detail.agent, host);
            detail.questions.iter_mut().for_each(|each| question(each, host));
        }
        Ok(Reply::Waited(waited)) => {
            waited.agents.iter_mut().for_each(|each| agent(each, host));
            waited.questions.iter_mut().for_each(|each| question(each, host));
        }
        Ok(Reply::Agents(agents)) => agents.iter_mut().for_each(|each| agent(each, host)),
        Ok(Reply::Questions(questions)) => questions.iter_mut().for_each(|each| question(each, host)),
        Ok(Reply::Log(changes)) => changes.iter_mut().for_each(|change| id(&mut change.agent, host)),
        Ok(Reply::Timelines(timelines)) => timelines.iter_mut().for_each(|timeline| id(&mut timeline.agent, host)),
        Ok(_) => {}
    }
    result
}

fn id(id: &mut String, host: &str) {
    *id = format!("{}@{host}", id.replace('@', "_"));
}

fn agent(agent: &mut Agent, host: &str) {
    id(&mut agent.id, host);
    // A pid means nothing on this machine.
    (agent.host, agent.pid) = (Some(host.to_owned()), None);
    agent
        .helper
        .iter_mut()
        .filter(|helper| helper.dispatcher != "user")
        .for_each(|helper| id(&mut helper.dispatcher, host));
}

fn question(question: &mut Question, host: &str) {
    id(&mut question.id, host);
    id(&mut question.agent, host);
}

fn button(button: &mut Button, host: &str) {
    if let Press::Act(action) = &mut button.press {
        **action = Action::On { host: host.to_owned(), inner: action.clone() };
    }
}
