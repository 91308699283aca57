"""CAUSAL records: whether swapping a state moves the answer, by more than the controls do."""
