//! Goes to a peer's terminal: its tmux pane first, then the terminal's own tab, then its window.

mod tmux;

use std::process::Command;
use std::time::Duration;

use turnminder_os::{Environment, Local, Machine, Process, ancestors};

use self::tmux::Tmux;

const ITERM: &str = include_str!("focus/iterm.applescript");
const TERMINAL: &str = include_str!("focus/terminal.applescript");

/// Returns where the session is, if the desktop lets nobody go there.
pub fn go_to(pid: u32, name: &str) -> Option<String> {
    let mut on_screen = Some(pid);
    let mut place = terminal_name(pid).map(|terminal| format!("on {terminal}")).unwrap_or(format!("process {pid}"));
    if let Some(tmux) = Tmux::of(pid) {
        let Some(pane) =
            tmux.ask(&["display-message", "-p", "-t", &tmux.pane, "#{session_name}:#{window_index}.#{pane_index}"])
        else {
            return Some(format!("{place}, in a tmux that does not answer"));
        };
        tmux.ask(&["select-window", "-t", &tmux.pane, ";", "select-pane", "-t", &tmux.pane]);
        let clients = tmux.clients();
        let Some(client) = clients
            .iter()
            .find(|client| client.pane == tmux.pane)
            .or(clients.iter().max_by_key(|client| client.used_at))
        else {
            return Some(format!("in tmux pane {pane}, with no terminal attached; run `tmux attach -t {}`", tmux.pane));
        };
        tmux.ask(&["switch-client", "-c", &client.name, "-t", &tmux.pane]);
        (on_screen, place) = (Some(client.pid), format!("in tmux pane {pane}, which is selected now"));
    }
    let raised = on_screen.is_some_and(|pid| {
        let environment = Local.environment(pid);
        let above: Vec<u32> = ancestors(&Local, pid).map(|process| process.id.pid).collect();
        let by_remote_control = select_tab(pid, &environment);
        turnminder_os::raise_window(&above, environment.get("WINDOWID").and_then(|id| id.parse().ok()), name)
            || by_remote_control
    });
    (!raised).then_some(place)
}

/// Whether the person is looking at this process's terminal. False wherever that cannot be known.
pub fn has_focus(pid: u32) -> bool {
    let Some(owner) = turnminder_os::focused_window_owner() else { return false };
    let on_screen = match Tmux::of(pid) {
        Some(tmux) => {
            tmux.clients().into_iter().filter(|client| client.pane == tmux.pane).map(|client| client.pid).collect()
        }
        None => vec![pid],
    };
    let is_in_owner = |&pid: &u32| ancestors(&Local, pid).any(|above| above.parent == owner && above.has_terminal);
    // With several tabs or windows, nothing says which is in front.
    let tabs = Local.children(owner).into_iter().filter(|child: &Process| child.has_terminal).count();
    tabs == 1 && on_screen.iter().any(is_in_owner)
}

fn select_tab(pid: u32, environment: &Environment) -> bool {
    let variable = |name: &str| environment.get(name).map(String::as_str);
    let run =
        |program: &str, arguments: &[&str]| ask(Command::new(program).args(arguments).envs(environment)).is_some();
    if let (Some(window), Some(socket)) = (variable("KITTY_WINDOW_ID"), variable("KITTY_LISTEN_ON")) {
        run("kitty", &["@", "--to", socket, "focus-window", "--match", &format!("id:{window}")])
    } else if let Some(pane) = variable("WEZTERM_PANE") {
        run("wezterm", &["cli", "--no-auto-start", "activate-pane", "--pane-id", pane])
    } else if let Some((_, session)) = variable("ITERM_SESSION_ID").and_then(|id| id.split_once(':')) {
        run("osascript", &["-e", ITERM, session])
    } else {
        variable("TERM_PROGRAM") == Some("Apple_Terminal")
            && terminal_name(pid).is_some_and(|tty| run("osascript", &["-e", TERMINAL, &tty]))
    }
}

fn terminal_name(pid: u32) -> Option<String> {
    let files = Local.open_files(pid, std::path::Path::new("")).into_iter().map(|file| file.display().to_string());
    files.into_iter().find(|file| file.starts_with("/dev/pts/") || file.starts_with("/dev/ttys"))
}

fn ask(command: &mut Command) -> Option<String> {
    let output = turnminder_os::output_within(command, b"", Duration::from_secs(3))
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
