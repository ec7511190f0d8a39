# shellcheck shell=bash disable=SC2034
# What the other scripts share: each function installs what is missing, and says so first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TOOLS=$PWD/.tools
PATH=$TOOLS/node/bin:$PATH:$HOME/.cargo/bin

is_at_least() { printf '%s\n' "$1" "$2" | sort -VC; }

install_packages() {
  local missing=() as_root=()
  command -v apt-get >/dev/null || { echo "This set-up is for Debian and Ubuntu; see README.md for other systems." >&2; exit 1; }
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  [[ $EUID -eq 0 ]] || as_root=(sudo)
  echo "Installing with apt: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

set_up_build() {
  local node=() wanted
  command -v npm >/dev/null || node=(nodejs npm)
  install_packages build-essential pkg-config libwebkit2gtk-4.1-dev git curl ca-certificates "${node[@]}"
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  is_at_least "$wanted" "$(cargo --version 2>/dev/null | cut -d' ' -f2)" && return
  echo "Installing Rust $wanted with rustup, into ~/.rustup and ~/.cargo"
  PATH=$HOME/.cargo/bin:$PATH
  command -v rustup >/dev/null || curl -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none
  rustup toolchain install "$wanted" --profile minimal -c clippy -c rustfmt
  export RUSTUP_TOOLCHAIN=$wanted
}

# Runs `npm ci` in a folder whose lock file has changed since it last did.
install_modules() {
  cmp -s "$1/package-lock.json" "$1/node_modules/.installed" && return
  echo "Installing with npm, into $1/node_modules: $2"
  (cd "$1" && npm ci --no-audit --no-fund && cp package-lock.json node_modules/.installed)
}

set_up_tests() {
  set_up_build
  install_packages tmux iproute2 util-linux python3-venv python3-gi gir1.2-gtk-3.0 xvfb dbus-daemon dbus-bin openbox \
    xfce4-panel dunst xdotool x11-utils xterm webkit2gtk-driver fonts-dejavu-core openssh-client libfaketime
  if [[ ! -x /usr/sbin/sshd && ! -x $TOOLS/sshd/usr/sbin/sshd ]]; then
    # Installing the package would start a server on this machine.
    install_packages libwrap0
    echo "Unpacking openssh-server into .tools/sshd"
    mkdir -p "$TOOLS/sshd"
    (cd "$TOOLS/sshd" && apt-get download -qq openssh-server && dpkg-deb -x ./*.deb .)
  fi
  if ! is_at_least v22.19 "$(node --version)"; then
    echo "Installing Node.js 22, which pi needs, into .tools/node"
    if command -v micromamba >/dev/null; then
      micromamba create -qy -p "$TOOLS/node" -c conda-forge nodejs=22
    else
      npm install --no-audit --no-fund --prefix "$TOOLS/node" "node-linux-$(node -p process.arch)@22"
      ln -s "$TOOLS"/node/node_modules/node-linux-*/bin "$TOOLS/node/bin"
    fi
    hash -r
  fi
  install_modules tests "Claude Code, Codex, pi and the MCP client"
  if ! cmp -s tests/requirements.txt "$TOOLS/venv/installed"; then
    echo "Installing with pip, into .tools/venv: pytest and ruff"
    /usr/bin/python3 -m venv "$TOOLS/venv"
    "$TOOLS/venv/bin/pip" install -qr tests/requirements.txt
    cp tests/requirements.txt "$TOOLS/venv/installed"
  fi
  PATH=$PWD/tests/bin:$PWD/tests/node_modules/.bin:$TOOLS/venv/bin:$PATH:$TOOLS/sshd/usr/sbin
  # Ubuntu lets no ordinary user make the namespaces of the seal.
  SEAL=()
  sealed true 2>/dev/null || SEAL=(sudo --preserve-env env "PATH=$PATH")
}
