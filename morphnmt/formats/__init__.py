"""Versioned schemas of everything that morphnmt stores, their migrations, and file readers."""
