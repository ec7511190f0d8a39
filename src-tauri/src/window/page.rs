//! The four commands that the page has, and the news that it is sent.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use tauri::{AppHandle, Manager, State, Webview};
use turnminder_core::{Core, failure, locked};
use turnminder_rules::action::Failure;
use turnminder_rules::delta::Delta;
use turnminder_rules::notice::Pane;
use turnminder_rules::team::Caller;
use turnminder_rules::{Action, Fleet, Reply};

use super::kept::{Drafts, Keeping};
use crate::notifier::Notifier;

#[derive(Default)]
pub struct Page(Mutex<Link>);

#[derive(Default)]
struct Link {
    fleet: Arc<Fleet>,
    listener: Option<Listener>,
    /// How many pages have started.
    count: u32,
    /// For a page that has yet to start.
    pending: Option<Open>,
    is_closed: bool,
}

/// A page that has started, and so is sent each change.
#[derive(Clone)]
struct Listener {
    number: u32,
    view: Webview,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum News {
    Delta(Delta),
    Open(Open),
    /// The drafts that an action of an earlier page has used up.
    Spent(Vec<String>),
}

#[derive(Serialize)]
pub struct Open {
    pub agent: Option<String>,
    pub pane: Pane,
}

#[derive(Serialize)]
pub struct Start {
    fleet: Arc<Fleet>,
    drafts: Drafts,
    open: Option<Open>,
}

impl Listener {
    /// Tauri's events and channels would each keep something for a page that has ended.
    fn send(&self, news: News) {
        let _ = serde_json::to_string(&news).map(|news| self.view.eval(format!("globalThis.hearNews?.({news})")));
    }
}

impl Page {
    pub fn fleet(&self) -> Arc<Fleet> {
        locked(&self.0).fleet.clone()
    }

    pub fn show(&self, fleet: &Arc<Fleet>) {
        let mut link = locked(&self.0);
        let (old, listener) = (std::mem::replace(&mut link.fleet, fleet.clone()), link.listener.clone());
        drop(link);
        listener.inspect(|listener| listener.send(News::Delta(Delta::between(&old, fleet))));
    }

    pub(super) fn open(&self, wanted: Open) {
        let mut link = locked(&self.0);
        let Some(listener) = link.listener.clone() else { return link.pending = Some(wanted) };
        drop(link);
        listener.send(News::Open(wanted));
    }

    fn listener(&self) -> Option<Listener> {
        locked(&self.0).listener.clone()
    }

    pub(super) fn close(&self) {
        let mut link = locked(&self.0);
        (link.listener, link.pending, link.is_closed) = (None, None, true);
    }

    /// Returns whether it was closed.
    pub(super) fn reopen(&self) -> bool {
        std::mem::take(&mut locked(&self.0).is_closed)
    }
}

#[tauri::command]
pub fn start(page: State<Page>, keeping: State<Keeping>, view: Webview) -> Start {
    let mut link = locked(&page.0);
    // The call of a page that was closed as it loaded can still arrive.
    let mut open = None;
    if !link.is_closed {
        link.count += 1;
        (link.listener, open) = (Some(Listener { number: link.count, view }), link.pending.take());
    }
    Start { fleet: link.fleet.clone(), drafts: keeping.read(|kept| kept.drafts.clone()), open }
}

/// The window may be closed before the outcome is known, so what must follow from it is done here.
#[tauri::command]
pub async fn act(app: AppHandle, action: Action, spent: Vec<String>) -> Result<Reply, Failure> {
    let (core, page) = (app.state::<Core>().inner().clone(), app.state::<Page>());
    let (asker, is_query) = (page.listener().map(|listener| listener.number), action.only_reads());
    let done = tauri::async_runtime::spawn_blocking(move || core.act(action, &Caller::PERSON)).await;
    let outcome = done.map_err(anyhow::Error::from).flatten().map_err(failure).and_then(Reply::unless_failed);
    let listener = page.listener();
    let is_unseen = listener.as_ref().is_none_or(|listener| Some(listener.number) != asker);
    match &outcome {
        Ok(_) if !spent.is_empty() => {
            app.state::<Keeping>().change(|kept| kept.drafts.retain(|(key, _)| !spent.contains(key)));
            listener.filter(|_| is_unseen).inspect(|listener| listener.send(News::Spent(spent)));
        }
        Err(failure) if is_unseen && !is_query => app.state::<Notifier>().tell_failure(&failure.message),
        _ => {}
    }
    outcome
}

#[tauri::command]
pub fn keep_drafts(keeping: State<Keeping>, drafts: Drafts) {
    keeping.change(|kept| kept.drafts = drafts);
}

#[tauri::command]
pub async fn quit(app: AppHandle, stop: bool) -> Result<(), Failure> {
    if stop {
        act(app.clone(), Action::StopAll {}, Vec::new()).await?;
    }
    app.exit(0);
    Ok(())
}
