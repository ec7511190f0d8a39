//! The peers that have no process any more, from their transcripts.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnminder_rules::peer::Sighting;
use turnminder_rules::team::ENDED_SHOWN_FOR;
use turnminder_runtimes::conversation::Conversation;
use turnminder_runtimes::transcript::Depth;
use turnminder_runtimes::{RUNTIMES, Runtime, files};

use super::{Peer, Survey};
use crate::Core;

impl Survey {
    /// Those that ended lately, but for the sessions that are `taken`.
    pub fn ended(&self, core: &Core, taken: &HashSet<&str>) -> Vec<Peer> {
        let since = turnminder_os::now() - ENDED_SHOWN_FOR;
        let mut found = BTreeMap::new();
        for runtime in RUNTIMES {
            let about = runtime.about();
            let seen_homes = self
                .peers
                .values()
                .filter(|peer| peer.sighting.runtime == about.name)
                .map(|peer| peer.sighting.home.clone());
            for home in seen_homes.chain([about.own_home(core.site())]).collect::<HashSet<_>>() {
                let mut transcripts = runtime.transcripts_since(&home, since);
                transcripts.sort_by_cached_key(|(_, path)| files::modified(path));
                for (session, path) in transcripts.into_iter().filter(|(session, _)| !taken.contains(session.as_str()))
                {
                    let sighting = ended_sighting(runtime, &home, session, path);
                    found.extend(sighting.filter(|ended| ended.since >= since).map(|ended| (ended.id.clone(), ended)));
                }
            }
        }
        found.into_values().map(|sighting| Peer::new(Arc::new(sighting))).collect()
    }
}

fn ended_sighting(runtime: &dyn Runtime, home: &Path, session: String, path: PathBuf) -> Option<Sighting> {
    let cwd = runtime.starting_folder(&path).unwrap_or_default();
    let mut conversation = Conversation::new(path, &cwd, runtime.about().format, Depth::Glance);
    conversation.main.catch_up();
    let digest = &conversation.main.digest;
    Some(Sighting {
        id: format!("{}:{session}", runtime.about().name),
        runtime: runtime.about().name,
        session: Some(session),
        home: home.to_owned(),
        cwd: digest.folder.clone().filter(|folder| !folder.as_os_str().is_empty())?,
        why: "no live process has this session".into(),
        since: digest.last_sign?,
        ..conversation.sighting()
    })
}
