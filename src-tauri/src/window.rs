//! The window, which is made on demand and holds no page while it is closed.

pub mod kept;
pub mod page;

use std::sync::Mutex;

use tauri::{AppHandle, Manager, WebviewUrl, WebviewWindow, WebviewWindowBuilder, WindowEvent};
use turnminder_core::locked;
use turnminder_rules::notice::Pane;

use self::kept::Keeping;
use self::page::{Open, Page};
use crate::{desktop, tray};

const LABEL: &str = "main";
const FIRST_SIZE: (f64, f64) = (460.0, 640.0);

pub fn toggle(app: &AppHandle) {
    in_turn(app, |app| match app.get_webview_window(LABEL).filter(is_in_view) {
        Some(window) => window.close(),
        None => bring_up(app),
    });
}

pub fn open(app: &AppHandle, agent: Option<String>, pane: Pane) {
    in_turn(app, move |app| {
        if agent.is_some() || pane != Pane::Row {
            app.state::<Page>().open(Open { agent, pane });
        }
        bring_up(app)
    });
}

/// On Windows, making a window in an event handler deadlocks, so it is done aside, one request at a time.
fn in_turn(app: &AppHandle, work: impl FnOnce(&AppHandle) -> tauri::Result<()> + Send + 'static) {
    static TURN: Mutex<()> = Mutex::new(());
    let app = app.clone();
    std::thread::spawn(move || {
        let _turn = locked(&TURN);
        if let Err(error) = work(&app) {
            eprintln!("turnminder: cannot open or close the window: {error}");
        }
    });
}

fn is_in_view(window: &WebviewWindow) -> bool {
    window.is_visible().unwrap_or(false) && !window.is_minimized().unwrap_or(false)
}

fn bring_up(app: &AppHandle) -> tauri::Result<()> {
    let was_closed = app.state::<Page>().reopen();
    let Some(window) = app.get_webview_window(LABEL) else { return make(app) };
    if was_closed {
        desktop::reload_page(&window)?;
        if let Some((x, y)) = position(app) {
            window.set_position(tauri::LogicalPosition { x, y })?;
        }
        window.show()?;
    }
    window.unminimize()?;
    window.set_focus()
}

fn make(app: &AppHandle) -> tauri::Result<()> {
    let is_own_page = |url: &tauri::Url| url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost");
    let mut builder =
        WebviewWindowBuilder::new(app, LABEL, WebviewUrl::default()).title("turnminder").on_navigation(is_own_page);
    if let Some((x, y)) = position(app) {
        builder = builder.position(x, y);
    }
    let (width, height) = app.state::<Keeping>().read(|kept| kept.size).unwrap_or(FIRST_SIZE);
    let window = builder.inner_size(width, height).min_inner_size(360.0, 360.0).build()?;
    let own = window.clone();
    window.on_window_event(move |event| match event {
        WindowEvent::CloseRequested { api, .. } => {
            note_place(&own);
            own.state::<Page>().close();
            // With no tray, the app ends with its window.
            if own.app_handle().tray_by_id(tray::ID).is_some() {
                desktop::close_window(&own, api);
            }
        }
        WindowEvent::Focused(false) => note_place(&own),
        _ => {}
    });
    Ok(())
}

/// Where it last was, unless that screen has been unplugged.
fn position(app: &AppHandle) -> Option<(f64, f64)> {
    let (x, y) = app.state::<Keeping>().read(|kept| kept.position)?;
    let shows_it = |monitor: &tauri::Monitor| {
        let scale = monitor.scale_factor();
        let (corner, size) = (monitor.position().to_logical::<f64>(scale), monitor.size().to_logical::<f64>(scale));
        (corner.x..corner.x + size.width).contains(&(x + 60.0))
            && (corner.y..corner.y + size.height).contains(&(y + 20.0))
    };
    app.available_monitors().ok()?.iter().any(shows_it).then_some((x, y))
}

fn note_place(window: &WebviewWindow) {
    let scale = window.scale_factor().unwrap_or(1.0);
    let is_plain = is_in_view(window) && !window.is_maximized().unwrap_or(false);
    if let (Ok(size), Ok(position), true) = (window.inner_size(), window.outer_position(), is_plain) {
        let (size, position) = (size.to_logical(scale), position.to_logical(scale));
        window.state::<Keeping>().change(|kept| {
            (kept.size, kept.position) = (Some((size.width, size.height)), Some((position.x, position.y)))
        });
    }
}
