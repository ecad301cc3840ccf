"""The table of capabilities in docs/install.md, which the tests hold the tools to."""

import re

import harness

TRY = harness.ROOT / "tests/e2e/install_try.sh"


def documented():
    """Maps each use to its capabilities, as setpriv names them."""
    section = (harness.ROOT / "docs/install.md").read_text().split("\n## Capabilities")[1]
    rows = re.findall(r"^\| (`.*) \| (.*) \|$", section.split("\n#")[0], re.MULTILINE)
    return {
        use.replace("`", ""): {"bpf", "perfmon", *re.findall(r"cap_(\w+)", more.lower())}
        for use, more in rows
    }
