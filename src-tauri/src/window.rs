//! The window, which is made on demand and destroyed on close, and the four commands that its page has.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tauri::{AppHandle, Emitter, Manager, State, WebviewUrl, WebviewWindow, WebviewWindowBuilder, WindowEvent};
use turnminder_core::{Core, failure, locked};
use turnminder_rules::action::Failure;
use turnminder_rules::delta::Delta;
use turnminder_rules::notice::Pane;
use turnminder_rules::team::Caller;
use turnminder_rules::{Action, Fleet, Reply};

const LABEL: &str = "main";

pub struct Window {
    file: PathBuf,
    kept: Mutex<Kept>,
    page: Mutex<Page>,
    /// Held while a window is being made, so that two clicks make one.
    making: Mutex<()>,
}

/// What outlasts the window and the app.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Kept {
    size: Option<(f64, f64)>,
    position: Option<(f64, f64)>,
    drafts: Option<String>,
    #[serde(skip)]
    is_saving: bool,
}

#[derive(Default)]
struct Page {
    fleet: Arc<Fleet>,
    /// It has asked for the fleet, and so is sent each change.
    is_listening: bool,
    pending: Option<Open>,
}

#[derive(Clone, Serialize)]
pub struct Open {
    agent: Option<String>,
    pane: Pane,
}

#[derive(Serialize)]
pub struct Start {
    fleet: Arc<Fleet>,
    drafts: Option<String>,
    open: Option<Open>,
}

impl Window {
    pub fn new(core: &Core) -> Window {
        let file = core.places().data.join("window.json");
        let kept = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Window { file, kept: Mutex::new(kept), page: Mutex::default(), making: Mutex::default() }
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        locked(&self.page).fleet.clone()
    }

    pub fn save(&self) {
        let content = {
            let mut kept = locked(&self.kept);
            kept.is_saving = false;
            serde_json::to_string(&*kept).unwrap_or_default()
        };
        let _ = turnminder_core::replace_file(&self.file, &content);
    }
}

#[tauri::command]
pub fn start(window: State<Window>) -> Start {
    let mut page = locked(&window.page);
    page.is_listening = true;
    Start { fleet: page.fleet.clone(), drafts: locked(&window.kept).drafts.clone(), open: page.pending.take() }
}

#[tauri::command]
pub async fn act(core: State<'_, Core>, action: Action) -> Result<Reply, Failure> {
    let core = core.inner().clone();
    let done = tauri::async_runtime::spawn_blocking(move || core.act(action, &Caller::PERSON)).await;
    done.map_err(anyhow::Error::from).flatten().map_err(failure)
}

#[tauri::command]
pub fn keep_drafts(app: AppHandle, drafts: String) {
    keep(&app, |kept| kept.drafts = Some(drafts));
}

#[tauri::command]
pub async fn quit(app: AppHandle, stop: bool) -> Result<(), Failure> {
    if stop {
        act(app.state(), Action::StopAll {}).await?;
    }
    app.exit(0);
    Ok(())
}

pub fn show(app: &AppHandle, fleet: &Arc<Fleet>) {
    let window = app.state::<Window>();
    let delta = {
        let mut page = locked(&window.page);
        let old = std::mem::replace(&mut page.fleet, fleet.clone());
        page.is_listening.then(|| Delta::between(&old, fleet))
    };
    let _ = delta.map(|delta| app.emit_to(LABEL, "delta", delta));
}

pub fn toggle(app: &AppHandle) {
    match app.get_webview_window(LABEL).filter(|window| !window.is_minimized().unwrap_or(false)) {
        Some(window) => drop(window.close()),
        None => open(app, None, Pane::Row),
    }
}

/// On Windows, making a window in an event handler deadlocks, so it is done aside.
pub fn open(app: &AppHandle, agent: Option<String>, pane: Pane) {
    let app = app.clone();
    std::thread::spawn(move || {
        let state = app.state::<Window>();
        let _making = locked(&state.making);
        let wanted = (agent.is_some() || pane != Pane::Row).then_some(Open { agent, pane });
        let mut page = locked(&state.page);
        page.pending = wanted;
        let is_listening = page.is_listening;
        let for_page = page.pending.take_if(|_| is_listening);
        drop(page);
        let _ = for_page.map(|wanted| app.emit_to(LABEL, "open", wanted));
        let shown = app
            .get_webview_window(LABEL)
            .map_or_else(|| make(&app), |window| window.unminimize().and_then(|()| window.set_focus()));
        if let Err(error) = shown {
            eprintln!("turnminder: cannot open the window: {error}");
        }
    });
}

fn make(app: &AppHandle) -> tauri::Result<()> {
    let (size, position) = {
        let state = app.state::<Window>();
        let kept = locked(&state.kept);
        (kept.size.unwrap_or((460.0, 640.0)), kept.position)
    };
    let is_own_page = |url: &tauri::Url| url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost");
    let mut builder =
        WebviewWindowBuilder::new(app, LABEL, WebviewUrl::default()).title("turnminder").on_navigation(is_own_page);
    // The screen that it was on may have been unplugged.
    let is_on_screen = |&(x, y): &(f64, f64)| {
        app.available_monitors().unwrap_or_default().iter().any(|monitor| {
            let scale = monitor.scale_factor();
            let (corner, size) = (monitor.position().to_logical::<f64>(scale), monitor.size().to_logical::<f64>(scale));
            (corner.x..corner.x + size.width).contains(&(x + 60.0))
                && (corner.y..corner.y + size.height).contains(&(y + 20.0))
        })
    };
    if let Some((x, y)) = position.filter(is_on_screen) {
        builder = builder.position(x, y);
    }
    let window = builder.inner_size(size.0, size.1).min_inner_size(360.0, 360.0).build()?;
    let own = window.clone();
    window.on_window_event(move |event| match event {
        WindowEvent::CloseRequested { .. } | WindowEvent::Focused(false) => note_place(&own),
        WindowEvent::Destroyed => locked(&own.state::<Window>().page).is_listening = false,
        _ => {}
    });
    Ok(())
}

fn note_place(window: &WebviewWindow) {
    let scale = window.scale_factor().unwrap_or(1.0);
    let is_plain = !window.is_minimized().unwrap_or(false) && !window.is_maximized().unwrap_or(false);
    if let (Ok(size), Ok(position), true) = (window.inner_size(), window.outer_position(), is_plain) {
        let (size, position) = (size.to_logical(scale), position.to_logical(scale));
        keep(window.app_handle(), |kept| {
            (kept.size, kept.position) = (Some((size.width, size.height)), Some((position.x, position.y)))
        });
    }
}

/// Saves a moment later, so that typing costs one write and not one for each key.
fn keep(app: &AppHandle, change: impl FnOnce(&mut Kept)) {
    let state = app.state::<Window>();
    let mut kept = locked(&state.kept);
    change(&mut kept);
    if !std::mem::replace(&mut kept.is_saving, true) {
        let app = app.clone();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            app.state::<Window>().save();
        });
    }
}
