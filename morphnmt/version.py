"""The package version, which pyproject.toml reads from here."""

__version__ = "0.8.0"
