"""Helpers and fakes that test modules share."""
