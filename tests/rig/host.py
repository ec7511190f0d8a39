"""Another machine: Debian's sshd on loopback, with throwaway keys and a home of its own."""

import os
import pwd
import shutil
import socket
import subprocess
from pathlib import Path

from rig.world import HOME, until

# Where the host's sessions find their programs and their model.
PASSED = ["PATH", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "PI_OFFLINE", "DISABLE_AUTOUPDATER"]


def use_scratch_account():
    """ssh and sshd take the home from the account database, which is the real machine's until this covers it."""
    if pwd.getpwuid(0).pw_dir != str(HOME):
        accounts = HOME / "passwd"
        accounts.write_text(f"root::0:0::{HOME}:/bin/bash\nsshd:x:0:0::/run/sshd:/usr/sbin/nologin\n")
        subprocess.run(["mount", "--bind", accounts, "/etc/passwd"], check=True)
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        (HOME / ".ssh").mkdir(mode=0o700)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOME / ".ssh/id_ed25519"], check=True)


class Host:
    def __init__(self, name, **variables):
        use_scratch_account()
        self.home, key = HOME / name, HOME / ".ssh/id_ed25519"
        self.home.mkdir(exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        variables = {
            **{each: os.environ[each] for each in PASSED if each in os.environ},
            "HOME": self.home,
            **variables,
        }
        (self.home / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\nPidFile none\n"
            "StrictModes no\nUsePAM no\nPermitRootLogin yes\nMaxStartups 100\n"
            "SetEnv " + " ".join(f'"{each}={value}"' for each, value in variables.items()) + "\n"
        )
        with open(HOME / ".ssh/config", "a") as config:
            config.write(f"Host {name}\nHostName 127.0.0.1\nPort {self.port}\nStrictHostKeyChecking accept-new\n")
        self.start()

    def start(self):
        self.daemon = subprocess.Popen([shutil.which("sshd"), "-D", "-f", self.home / "sshd_config"])
        until("sshd", lambda: f":{self.port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text())
