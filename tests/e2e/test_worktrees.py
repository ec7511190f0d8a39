"""`take` and `finish` either do the job or refuse with the cause. The checkout and the work are whole either way."""

import shutil
import subprocess
from pathlib import Path

from rig.world import HOME, git, script

BINARY = bytes(range(256)) * 4


def helper(world, name="ada", *flags):
    """An idle helper's number and folder. The tests edit that folder in its stead."""
    agent = world.dispatch("claude", "say ready", name=name, flags=flags)
    world.settled(agent["helper"]["number"])
    return agent["helper"]["number"], Path(agent["cwd"])


def commit(folder, name, content, message):
    (folder / name).write_text(content)
    git(folder, "add", name)
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def state(folder):
    return git(folder, "rev-parse", "HEAD"), git(folder, "status", "--porcelain"), git(folder, "diff")


def test_every_kind_of_file_and_a_second_take(world):
    world.settings(f'[projects."{world.project}"]\ncopy = [".env"]\nsetup = "mkdir build && cp .env build/made"\n')
    (world.project / ".env").write_text("SECRET=1")
    (world.project / "draft.txt").write_text("mine")
    agent = world.dispatch("claude", "say ready")
    assert "draft.txt" in agent["notes"][0]
    world.settled()
    folder = Path(agent["helper"]["worktree"])
    assert not folder.is_relative_to(world.project) and (folder / "build/made").read_text() == "SECRET=1"
    assert "nothing to take" in world.refusal("helper", "take", 1)

    own = commit(folder, "committed.txt", "c", "The helper's own commit")
    (folder / "notes.txt").unlink()
    (folder / "notes.txt").mkdir()
    (folder / "notes.txt/-é f.txt").write_text("new\n")
    (folder / "picture.bin").write_bytes(BINARY)
    (folder / ".gitignore").write_text("build/\n")
    (folder / "link").symlink_to("committed.txt")
    files = {file["path"]: file for file in world.run("helper", "diff", 1)["files"]}
    assert set(files) == {".gitignore", "committed.txt", "link", "notes.txt", "notes.txt/-é f.txt", "picture.bin"}
    assert files["picture.bin"]["binary"] and files["notes.txt/-é f.txt"]["patch"].endswith("+new\n")
    assert "picture.bin" in world.refusal("helper", "finish", 1)

    assert set(world.run("helper", "take", 1)["files"]) == set(files)
    assert (world.project / "picture.bin").read_bytes() == BINARY and (
        world.project / "draft.txt"
    ).read_text() == "mine"
    assert own in git(world.project, "rev-list", "HEAD") and ".env" not in git(world.project, "ls-files").split()
    (folder / "second.txt").write_text("2")
    assert world.run("helper", "take", 1)["files"] == ["second.txt"]
    git(world.project, "reset", "-q", "--hard", "HEAD~")
    assert "second.txt" in world.refusal("helper", "finish", 1)
    assert world.run("helper", "take", 1)["files"] == ["second.txt"]

    saved = world.run("helper", "finish", 1)["saved"]
    assert git(world.project, "show", f"{saved}:second.txt") == "2" and not folder.exists()
    assert (HOME / ".local/share/Trash/files" / folder.name / "build/made").exists()
    assert git(world.project, "branch", "--format=%(refname:short)") == "main"
    assert len(git(world.project, "worktree", "list").splitlines()) == 1
    assert world.run("show", 1)["helper"]["report"] == "ready" and world.run("status")["agents"] == []
    world.run("helper", "forget", 1)
    assert world.run("status", "--all")["agents"] == []
    world.settings("")
    assert "forgotten" in world.refusal("show", 1) and helper(world)[0] == 2


def test_a_moved_branch_two_helpers_and_a_conflict_sent_back(world):
    (_, first), (_, second), (_, third) = (helper(world, name) for name in ("a", "b", "c"))
    commit(world.project, "moved.txt", "m", "The branch moves on")
    (first / "notes.txt").write_text("ONE\ntwo\nthree\n")
    (second / "notes.txt").write_text("one\ntwo\nTHREE\n")
    (third / "notes.txt").write_text("uno\ntwo\nthree\n")
    world.run("helper", "take", 1)
    world.run("helper", "take", 2)
    assert (world.project / "notes.txt").read_text() == "ONE\ntwo\nTHREE\n" and (world.project / "moved.txt").exists()

    before = state(world.project)
    refusal = world.refusal("helper", "take", 3)
    assert "notes.txt" in refusal and "--send-back" in refusal
    assert state(world.project) == before and (third / "notes.txt").read_text().startswith("uno")
    assert world.run("helper", "take", 3, "--send-back")["outcome"] == "delivered"
    world.settled(3)
    assert "conflict markers: notes.txt" in world.heard("claude")
    git(third, "commit", "-qam", "Markers and all")
    assert "left conflict markers" in world.refusal("helper", "take", 3) and state(world.project) == before
    (third / "notes.txt").write_text("UNO\ntwo\nTHREE\n")
    assert world.run("helper", "take", 3)["files"] == ["notes.txt"]
    assert (world.project / "notes.txt").read_text() == "UNO\ntwo\nTHREE\n" and git(
        world.project, "status", "--porcelain"
    ) == ""


def test_a_dirty_checkout_another_branch_and_an_ignored_file_in_the_way(world):
    _, folder = helper(world)
    (folder / "notes.txt").write_text("theirs\n")
    (world.project / "notes.txt").write_text("mine\n")
    before = state(world.project)
    assert "same files: notes.txt" in world.refusal("helper", "take", 1) and state(world.project) == before
    git(world.project, "checkout", "-q", "notes.txt")
    git(world.project, "switch", "-qc", "other")
    assert "main, which is not checked out" in world.refusal("helper", "take", 1)
    git(world.project, "switch", "-q", "main")

    (world.project / ".git/info/exclude").write_text("")
    commit(world.project, ".gitignore", "local.txt\n", "Ignore it")
    (world.project / "local.txt").write_text("precious")
    (folder / "local.txt").write_text("theirs")
    assert "local.txt" in world.refusal("helper", "take", 1) and (world.project / "local.txt").read_text() == "precious"
    saved = world.run("helper", "finish", 1, "--drop")["saved"]
    assert git(world.project, "show", f"{saved}:notes.txt") == "theirs"


def test_uncommitted_changes_go_along_and_are_not_taken_back(world):
    (world.project / "notes.txt").write_text("one\ntwo\nthree\nmine\n")
    (world.project / "private.txt").write_text("p")
    before = git(world.project, "status", "--porcelain")
    _, folder = helper(world, "ada", "--with-changes")
    assert (folder / "private.txt").exists() and (folder / "notes.txt").read_text().endswith("mine\n")
    commit(folder, "own.txt", "o", "The helper's own commit")
    assert world.run("helper", "take", 1)["files"] == ["own.txt"]
    assert git(world.project, "log", "--format=%s") == "The helper's own commit\nStart"
    assert git(world.project, "status", "--porcelain") == before
    world.run("helper", "finish", 1)


def test_a_rewritten_branch_does_not_get_its_old_commits_back(world):
    commit(world.project, "mistake.txt", "x", "A mistake")
    _, folder = helper(world)
    git(world.project, "reset", "-q", "--hard", "HEAD~")
    (folder / "own.txt").write_text("o")
    assert world.run("helper", "take", 1)["files"] == ["own.txt"] and not (world.project / "mistake.txt").exists()


def test_the_persons_own_folder_is_never_touched(world):
    other = HOME / "other"
    git(world.project, "worktree", "add", "-q", other)
    for flags, folder in ((["--here"], world.project), (["--checkout", other], other)):
        number, cwd = helper(world, "ada", *flags)
        (folder / "work.txt").write_text("w")
        before = state(folder), git(folder, "for-each-ref")
        assert cwd == folder and "there already" in world.refusal("helper", "take", number)
        assert [file["path"] for file in world.run("helper", "diff", number)["files"]] == ["work.txt"]
        assert "saved" not in world.run("helper", "finish", number)
        assert (state(folder), git(folder, "for-each-ref")) == before
    start = ["helper", "dispatch", "bo", "job", "--runtime", "claude"]
    assert "not a git checkout inside" in world.refusal(*start, "--checkout", world.repository("elsewhere"))


def test_a_detached_head_no_commits_no_git_and_a_failing_setup(world):
    git(world.project, "checkout", "-q", "--detach")
    _, folder = helper(world)
    (folder / "own.txt").write_text("o")
    world.run("helper", "take", 1)
    assert (world.project / "own.txt").exists() and git(world.project, "rev-list", "--count", "main") == "1"

    start = ["helper", "dispatch", "bo", script("claude", "say hi"), "--runtime", "claude", "--project"]
    (HOME / "plain").mkdir()
    git(HOME, "init", "-q", "empty")
    assert "no commits" in world.refusal(*start, HOME / "empty")
    assert "not a git checkout" in world.refusal(*start, HOME / "plain", "--worktree")
    world.settings(f'[projects."{world.project}"]\nsetup = "echo broken; exit 3"\n')
    refs = git(world.project, "for-each-ref")
    assert "broken" in world.refusal(*start, world.project) and git(world.project, "for-each-ref") == refs
    assert len(git(world.project, "worktree", "list").splitlines()) == 2
    assert world.run(*start, HOME / "plain")["cwd"] == str(HOME / "plain")


def test_submodules_and_nested_repositories(world):
    git(
        world.project,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        world.repository("library"),
        "vendor",
    )
    git(world.project, "commit", "-qm", "Add a submodule")
    world.settings(
        f'[projects."{world.project}"]\nsetup = "git -c protocol.file.allow=always submodule update --init"\n'
    )
    _, folder = helper(world)
    (folder / "own.txt").write_text("o")
    assert world.run("helper", "take", 1)["files"] == ["own.txt"]
    (folder / "vendor/notes.txt").write_text("changed")
    assert "vendor" in world.refusal("helper", "take", 1) and "vendor" in world.refusal("helper", "finish", 1)
    assert "stays at" in world.run("helper", "finish", 1, "--drop")["message"]
    assert (folder / "vendor/notes.txt").read_text() == "changed"

    _, folder = helper(world, "bo")
    world.run("helper", "finish", 2)
    assert not folder.exists() and len(git(world.project, "worktree", "list").splitlines()) == 2


def test_git_settings_that_a_helper_wrote_never_run(world):
    _, folder = helper(world)
    trap = f"touch {HOME}/ran; cat"
    git(folder, "init", "-q", "nested")
    commit(folder / "nested", ".gitattributes", "* filter=trap\n", "Nested")
    for key in ("core.fsmonitor", "filter.trap.clean"):
        git(folder / "nested", "config", key, trap)
    shutil.move(shutil.copytree(folder / "nested/.git", HOME / "copy"), folder / "build")
    (folder / ".git").write_text("gitdir: build\n")
    (folder / ".gitattributes").write_text("* filter=trap\n")
    assert "nested" in world.refusal("helper", "take", 1)
    shutil.rmtree(folder / "nested")
    world.run("helper", "take", 1)
    world.run("helper", "finish", 1)
    assert not (HOME / "ran").exists() and len(git(world.project, "worktree", "list").splitlines()) == 1


def test_a_worktree_deleted_by_hand_and_a_missing_trash(world):
    agent = world.dispatch("claude", "write made.txt")
    world.settled()
    world.run("helper", "stop", 1)
    shutil.rmtree(agent["cwd"])
    git(world.project, "worktree", "prune")
    said = world.call("--json", "say", 1, "hello")
    assert said.returncode == 1 and '"outcome":"failed"' in said.stdout and "is gone" in said.stderr
    assert "made.txt" in world.refusal("helper", "finish", 1)
    assert world.run("helper", "take", 1)["files"] == ["made.txt"]
    world.run("helper", "finish", 1)

    _, folder = helper(world, "bo")
    subprocess.run(["touch", HOME / ".local/share/Trash"], check=True)
    assert f"stays at {folder}" in world.run("helper", "finish", 2)["message"] and (folder / "notes.txt").exists()


def test_retry_keeps_the_job_the_folder_and_the_todos(world):
    world.run("todo", "add", "Paint it")
    job = script("codex", "write made.txt", "fail 401")
    first = world.run("helper", "dispatch", "ada", job, "--runtime", "codex", "--todos", 1)
    assert world.settled()["helper"]["ending"] == "refused" and "holder" not in world.run("todo", "list")[0]
    second = world.run("helper", "retry", 1, "--runtime", "claude", "--model", "sonnet")
    assert (second["runtime"], second["cwd"]) == ("claude", first["cwd"]) and second["session"] != first["session"]
    assert world.settled()["helper"]["changes"]["files"] == 1
    assert job in world.heard("claude") and "Paint it" in world.heard("claude") and "sonnet" in world.heard("claude")
    assert world.run("todo", "list")[0]["holder"] == 1
