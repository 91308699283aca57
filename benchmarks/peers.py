"""Other projects' packages, installed on demand under .peers/ for a benchmark to race against."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

from probeaudit.errors import ProbeAuditError

_PEERS = Path(__file__).parent.parent / ".peers"


def peer_python(*requirements: str) -> Path:
    """The interpreter of an environment with pinned packages, such as "transformer-lens==4.5.0".

    It sees this environment behind its own, so pip adds only what is missing or of the wrong version.
    Torch is always this one's: pip fails sooner than bring another.
    """
    folder = _PEERS / requirements[0].replace("==", "-")
    python, stamp = folder / "bin" / "python", folder / "installed"
    wanted = [*requirements, f"torch=={version('torch')}"]
    if not stamp.is_file() or stamp.read_text().split() != wanted:
        print(f"installing {' '.join(requirements)} in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
        (packages / "project.pth").write_text(sysconfig.get_path("purelib"))
        pip = [str(python), "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts"]
        if subprocess.run([*pip, *wanted], check=False).returncode:
            raise ProbeAuditError(f"pip could not install {requirements[0]} beside this environment's torch")
        stamp.write_text(" ".join(wanted))
    return python
