"""Asks real shells what they would complete."""

import os
import pty
import select
import subprocess
from pathlib import Path

import harness

COMPLETIONS = harness.ROOT / "tools/completions"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

# Each set-up makes Tab complete, write the matches to $MATCHES, clear the line and print a mark.
BASH_SETUP = f"""
. {BASH_COMPLETION}
. '{COMPLETIONS}/tracekit.bash'
record() {{
    _tracekit "$@"
    printf '%s\\n' "${{COMPREPLY[@]}}" >"$MATCHES"
    COMPREPLY=()
    echo "<done>"
}}
complete -F record $(complete -p | sed -n 's/^complete -F _tracekit //p')
echo "<done>"
"""
ZSH_SETUP = f"""
fpath=('{COMPLETIONS}' $fpath)
autoload -U compinit && compinit -u -D
compadd() {{
    local -a found
    if (( ! ${{@[(I)-[ADO]]}} )); then
        builtin compadd -O found "$@"
        print -rl -- $found >>$MATCHES
    fi
    builtin compadd "$@"
}}
record() {{
    zle complete-word
    print "<done>"
}}
unsetopt auto_list
zle -N record
bindkey -e
bindkey '^I' record
print "<done>"
"""


class Shell:
    def __init__(self, test, name):
        program = harness.need_program(name)
        if name == "bash" and not BASH_COMPLETION.exists():
            harness.cannot_run("bash-completion is not installed")
        self.matches = test.folder / f"{name}.matches"
        startup = test.folder / f".{name}rc"
        startup.write_text(BASH_SETUP if name == "bash" else ZSH_SETUP)
        self.terminal, other_end = pty.openpty()
        test.addCleanup(os.close, self.terminal)
        environment = {
            **os.environ,
            "PATH": f"{harness.BUILD / 'bin'}:/usr/bin:/bin",
            "HOME": str(test.folder),
            "ZDOTDIR": str(test.folder),
            "MATCHES": str(self.matches),
            "TERM": "dumb",
        }
        options = ["--rcfile", startup] if name == "bash" else ["--no-globalrcs"]
        streams = {"stdin": other_end, "stdout": other_end, "stderr": subprocess.STDOUT}
        argv = ["setsid", "--ctty", program, *options]
        test.start(argv, env=environment, cwd=test.folder, **streams)
        os.close(other_end)
        self._wait()

    def _wait(self):
        shown = b""
        while b"<done>" not in shown:
            if not select.select([self.terminal], [], [], harness.TIMEOUT)[0]:
                raise AssertionError(f"the shell hangs after {shown!r}")
            shown += os.read(self.terminal, 4096)

    def complete(self, line):
        self.matches.write_text("")
        os.write(self.terminal, f"\x05\x15{line}\t".encode())
        self._wait()
        return set(self.matches.read_text().split())
