"""The command line: absl flags and gin configuration, with one module per command."""
