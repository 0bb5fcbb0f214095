"""Runs `train` or an experiment on a machine or a cluster, with restarts. Imports no JAX."""
