//! Who is calling: the nearest keeper or agent among this process's ancestors, and with none, the person.

use anyhow::{Result, bail};
use serde_json::Value;
use turnminder_os::{Local, Process};
use turnminder_rules::fleet::Access;
use turnminder_rules::team::{Caller, Party};
use turnminder_runtimes::{RUNTIMES, Runtime, of_process};

use crate::environment::HELPER_MARK;
use crate::{Core, survey};

impl Core {
    /// `meta` is that of an MCP call, in which Codex names the calling thread.
    pub fn caller(&self, meta: &Value) -> Result<Caller> {
        let environment = &self.site().environment;
        self.check_outside_sandbox()?;
        let ancestors: Vec<Process> = turnminder_os::ancestors(&Local, std::process::id()).skip(1).collect();
        let may_be_helper =
            environment.contains_key(HELPER_MARK) || ancestors.iter().any(|above| above.name == "turnminder");
        if may_be_helper {
            // Whatever a helper starts, another agent too, acts with that helper's rights.
            let team = self.team()?;
            let by_keeper =
                ancestors.iter().find_map(|above| team.helpers.values().find(|helper| helper.keeper == Some(above.id)));
            if let Some(helper) = by_keeper
                .or_else(|| team.helpers.values().find(|helper| environment.get(HELPER_MARK) == Some(&helper.token)))
            {
                return Ok(Caller { party: Party::Helper(helper.number), process: None, access: helper.access });
            }
        }

        match ancestors.iter().find_map(|above| Some((of_process(&above.name)?, above))) {
            Some((runtime, agent)) => self.peer_caller(runtime, agent, meta),
            None => Ok(Caller::PERSON),
        }
    }

    /// A sandbox hides the other processes, so from inside one every agent would look dead.
    pub fn check_outside_sandbox(&self) -> Result<()> {
        if let Some(runtime) = RUNTIMES.iter().find(|runtime| runtime.is_sandbox(&self.site().environment, &Local)) {
            bail!(
                "turnminder cannot work inside {}'s sandbox; use its MCP tools instead (`turnminder connect` adds them)",
                runtime.about().title
            );
        }
        Ok(())
    }

    fn peer_caller(&self, runtime: &dyn Runtime, agent: &Process, meta: &Value) -> Result<Caller> {
        let named = runtime.calling_session(&self.site().environment, meta);
        let peers = survey::glance(self, runtime);
        let by_session =
            peers.iter().find(|peer| named.as_ref().is_some_and(|(session, _)| peer.session.as_ref() == Some(session)));
        let peer = by_session.or_else(|| peers.iter().find(|peer| named.is_none() && peer.engine == Some(agent.id)));
        let unlisted = || {
            format!(
                "{}:{}",
                runtime.about().name,
                named.clone().map_or(format!("pid-{}", agent.id.pid), |(session, _)| session)
            )
        };
        let (id, process) = peer.map_or_else(|| (unlisted(), Some(agent.id)), |peer| (peer.id.clone(), peer.process));
        let read_only = named.is_some_and(|(_, read_only)| read_only) || peer.is_some_and(|peer| peer.read_only);
        // A process that runs several sessions at once, such as an editor's server, identifies none of them.
        let is_shared = peer.is_none() || peers.iter().filter(|other| other.process == process).count() > 1;
        if !self.team()?.helpers.is_empty() {
            self.apply(|team, _| team.rebind(&id, process, !is_shared))?;
        }
        Ok(Caller { party: Party::Peer(id), process, access: if read_only { Access::Ask } else { Access::Edit } })
    }
}
