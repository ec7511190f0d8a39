//! Runs the person's own `git`, such that nothing which a helper wrote can run with it.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use turnminder_rules::team::Repository;

const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "commit.gpgSign=false",
    "rerere.enabled=false",
];
const INHERITED: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_LITERAL_PATHSPECS"];
/// What is read of one command's output. A patch has a tighter limit of its own.
const OUTPUT_LIMIT: u64 = 256 << 20;

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    variables: Vec<(&'static str, std::ffi::OsString)>,
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    pub fn of(repository: &Repository) -> Git {
        let git = Git::found_from(&repository.git_dir).with("GIT_DIR", &repository.git_dir);
        match repository.work_tree.is_dir() {
            true => Git { folder: repository.work_tree.clone(), ..git }.with("GIT_WORK_TREE", &repository.work_tree),
            false => git,
        }
    }

    /// Lets git find the repository, which is only safe in a folder that no helper has written to.
    pub fn found_from(folder: &Path) -> Git {
        Git { folder: folder.to_owned(), variables: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Git {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    /// Lets it commit for a person who has told git no name.
    pub fn with_identity(self) -> Git {
        if self.succeeds(&["var", "GIT_COMMITTER_IDENT"]) {
            return self;
        }
        let git = self.with("GIT_AUTHOR_NAME", "turnminder").with("GIT_COMMITTER_NAME", "turnminder");
        git.with("GIT_AUTHOR_EMAIL", "turnminder@localhost").with("GIT_COMMITTER_EMAIL", "turnminder@localhost")
    }

    pub fn repository(&self) -> Result<Repository> {
        let path = |flag| Ok::<_, anyhow::Error>(crate::places::resolved(Path::new(&self.line(&["rev-parse", flag])?)));
        Ok(Repository { git_dir: path("--absolute-git-dir")?, work_tree: path("--show-toplevel")? })
    }

    pub fn commit(&self, name: &str) -> Option<String> {
        self.line(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).ok()
    }

    pub fn tree(&self, commit: &str) -> Result<String> {
        self.line(&["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// The checked-out branch, unless HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        self.line(&["symbolic-ref", "--quiet", "HEAD"]).ok()?.strip_prefix("refs/heads/").map(String::from)
    }

    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> bool {
        self.succeeds(&["merge-base", "--is-ancestor", ancestor, of])
    }

    pub fn make_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let arguments: Vec<&str> =
            ["commit-tree", tree].into_iter().chain(parents.iter().flat_map(|parent| ["-p", parent])).collect();
        Ok(String::from_utf8_lossy(&self.feed(&arguments, message.as_bytes())?).trim().to_owned())
    }

    /// The files with uncommitted changes, untracked ones too.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let entries = self.names(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        ])?;
        Ok(entries.iter().filter_map(|entry| entry.get(3..)).map(String::from).collect())
    }

    pub fn succeeds(&self, arguments: &[&str]) -> bool {
        self.feed(arguments, b"").is_ok()
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.feed(arguments, b"")?).trim_end_matches(['\r', '\n']).to_owned())
    }

    /// The entries of a command run with `-z`.
    pub fn names(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(entries(&self.feed(arguments, b"")?).map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    }

    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.run(arguments, input, OUTPUT_LIMIT)?;
        if output.code != Some(0) {
            bail!("git {} failed: {}", arguments.first().unwrap_or(&""), output.stderr);
        }
        Ok(output.stdout)
    }

    /// It runs in a session of its own, so that killing us never stops it halfway through the person's checkout.
    pub fn run(&self, arguments: &[&str], input: &[u8], limit: u64) -> Result<Output> {
        let mut command = Command::new("git");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments).current_dir(&self.folder);
        for name in INHERITED {
            command.env_remove(name);
        }
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_TERMINAL_PROMPT", "0")]).envs(self.variables.iter().cloned());
        // Files, since a broken pipe would end git if we died.
        let (mut stdin, mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        std::io::Seek::rewind(&mut stdin)?;
        command.stdin(stdin).stdout(Stdio::from(stdout.try_clone()?)).stderr(Stdio::from(stderr.try_clone()?));
        let status = turnminder_os::own_group(&mut command)
            .status()
            .with_context(|| format!("cannot run git in {}", self.folder.display()))?;
        let read = |file: &mut std::fs::File, limit| {
            let mut bytes = Vec::new();
            std::io::Seek::rewind(file).and_then(|()| file.take(limit).read_to_end(&mut bytes)).map(|_| bytes)
        };
        let stderr = String::from_utf8_lossy(&read(&mut stderr, 4096)?).trim().to_owned();
        Ok(Output { code: status.code(), stdout: read(&mut stdout, limit)?, stderr })
    }
}

pub fn entries(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
}
