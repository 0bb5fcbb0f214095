"""Generates a word form from a lemma and a tag."""
