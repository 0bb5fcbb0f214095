"""Finds duplicate, misaligned, untranslated and otherwise bad sentence pairs."""
