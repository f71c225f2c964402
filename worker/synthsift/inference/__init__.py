"""Runs the networks: on a Triton server, or in this process."""
