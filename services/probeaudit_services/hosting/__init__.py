"""Puts servicers behind gRPC: in one process, or before Ray Serve replicas."""
