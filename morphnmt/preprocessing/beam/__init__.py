"""Runs preprocessing as one Apache Beam job. Only this package needs the `beam` extra."""
