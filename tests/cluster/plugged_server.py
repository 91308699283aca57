"""`probeaudit-server` with further entries in SERVICES, which is all that a new service adds."""

from dataclasses import replace

from probeaudit_services.hosting.services import SERVICES, ComputeService
from tests.cluster.trial_service import DESCRIPTOR, build_trial
from tests.cluster.wrapped_services import build_counted_extraction, build_trapped_surface

SERVICES["trial"] = ComputeService("trial", DESCRIPTOR, build_trial)
SERVICES["trial-models"] = ComputeService("trial-models", DESCRIPTOR, build_trial, runs_model=True)
SERVICES["surface"] = replace(SERVICES["surface"], build=build_trapped_surface)
SERVICES["extraction"] = replace(SERVICES["extraction"], build=build_counted_extraction)

if __name__ == "__main__":
    from probeaudit_services.cli.main import main

    main()
