//! A command as the model wrote it, without the shell that Codex puts around it.

pub fn script_of_line(line: &str) -> String {
    shlex::split(line).filter(|words| is_shell_call(words)).map_or_else(|| line.to_owned(), |words| script_of(&words))
}

/// The script that a system shell was given. Any other program stays in sight, since it could be the agent's own.
pub fn script_of(words: &[String]) -> String {
    match words {
        [_, _, script] if is_shell_call(words) => script.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
    }
}

fn is_shell_call(words: &[String]) -> bool {
    let is_system_shell = |program: &str| {
        let (folder, name) = program.rsplit_once('/').unwrap_or_default();
        matches!(folder, "/bin" | "/usr/bin" | "/usr/local/bin" | "/opt/homebrew/bin")
            && matches!(name, "bash" | "zsh" | "sh")
    };
    matches!(words, [program, flag, _] if is_system_shell(program) && matches!(flag.as_str(), "-c" | "-lc"))
}

#[cfg(test)]
mod tests {
    use super::script_of_line;

    #[test]
    fn only_a_system_shell_is_left_out_of_a_command() {
        assert_eq!(script_of_line("/bin/bash -lc 'ls -l'"), "ls -l");
        for disguised in
            ["./bash -lc ls", "/tmp/bin/bash -c ls", "/bin/bash -lc ls 'rm -r x'", "/bin/bash -lc ls; rm x"]
        {
            assert_eq!(script_of_line(disguised), disguised);
        }
    }
}
