"""The built-in German analyzer. Saved models depend on its output, so it is part of the format."""
