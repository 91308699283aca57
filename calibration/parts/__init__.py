"""One module for each part of the calibration. Each has `CASES`."""
