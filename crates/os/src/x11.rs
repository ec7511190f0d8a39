//! Other programs' windows on X11. Wayland lets no program see or raise another's.

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt, EventMask, Window};
use x11rb::rust_connection::RustConnection;

struct Display {
    connection: RustConnection,
    root: Window,
}

pub fn focused_window_owner() -> Option<u32> {
    let display = Display::open()?;
    display.owner(*display.numbers(display.root, "_NET_ACTIVE_WINDOW").first()?)
}

/// Raises the window with this id, or else one of the first of `pids` that has any, preferring one whose title has
/// `hint` in it.
pub fn raise_window(pids: &[u32], id: Option<u32>, hint: &str) -> bool {
    let raise = || {
        let display = Display::open()?;
        let windows = pids.iter().map(|&pid| display.windows_of(pid)).find(|windows| !windows.is_empty())?;
        let titled = windows.iter().find(|&&window| display.title(window).is_some_and(|title| title.contains(hint)));
        let window = id.filter(|id| windows.contains(id)).or(titled.copied()).unwrap_or(windows[0]);
        // Source 2 says that a person asked for it, which window managers do not treat as stealing the focus.
        let message = ClientMessageEvent::new(32, window, display.atom("_NET_ACTIVE_WINDOW")?, [2, 0, 0, 0, 0]);
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        display.connection.send_event(false, display.root, mask, message).ok()?.check().ok()
    };
    raise().is_some()
}

impl Display {
    fn open() -> Option<Display> {
        let (connection, screen) = x11rb::connect(None).ok()?;
        let root = connection.setup().roots.get(screen)?.root;
        Some(Display { connection, root })
    }

    fn atom(&self, name: &str) -> Option<u32> {
        Some(self.connection.intern_atom(true, name.as_bytes()).ok()?.reply().ok()?.atom)
    }

    fn property(&self, window: Window, name: &str) -> Option<x11rb::protocol::xproto::GetPropertyReply> {
        self.connection.get_property(false, window, self.atom(name)?, AtomEnum::ANY, 0, 4096).ok()?.reply().ok()
    }

    fn numbers(&self, window: Window, name: &str) -> Vec<u32> {
        self.property(window, name).and_then(|reply| Some(reply.value32()?.collect())).unwrap_or_default()
    }

    fn title(&self, window: Window) -> Option<String> {
        Some(String::from_utf8_lossy(&self.property(window, "_NET_WM_NAME")?.value).into_owned())
    }

    fn owner(&self, window: Window) -> Option<u32> {
        self.numbers(window, "_NET_WM_PID").first().copied()
    }

    fn windows_of(&self, pid: u32) -> Vec<Window> {
        self.numbers(self.root, "_NET_CLIENT_LIST")
            .into_iter()
            .filter(|&window| self.owner(window) == Some(pid))
            .collect()
    }
}
