# Sourced by the other scripts: `set_up EXTRAS` makes a virtual environment with edgeids in it
# and activates it. EDGEIDS_VENV names another place for it than .venv, PYTHON another interpreter.

root=$(cd "$(dirname "$0")/.." && pwd)

set_up() {
    venv=${EDGEIDS_VENV:-$root/.venv}
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "edgeids needs Python 3.11 or later; set PYTHON to one" >&2
        exit 1
    fi
    [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
    # Installing again is needed only when the dependencies or the checkout's place change.
    wanted="$root $(cat "$root/pyproject.toml" "$root/setup.py" | cksum)"
    stamp=$venv/.installed-$1
    if [ ! -f "$stamp" ] || [ "$(cat "$stamp")" != "$wanted" ]; then
        echo "Installing edgeids into $venv" >&2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
            --editable "${root}[$1]" >&2
        echo "$wanted" >"$stamp"
    fi
    PATH=$(cd "$venv/bin" && pwd):$PATH
}
