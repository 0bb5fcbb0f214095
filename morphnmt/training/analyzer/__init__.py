"""Trains the neural analyzer on treebanks."""
