"""`python -m probeaudit`."""

from probeaudit.cli.main import main

main(prog_name="probeaudit")
