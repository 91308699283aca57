"""`python -m probeaudit_services`."""

from probeaudit_services.cli.main import main

if __name__ == "__main__":
    main(prog_name="probeaudit-server")
