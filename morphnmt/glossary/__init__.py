"""Glossaries: their files, the matching of source terms, and the forms of target terms."""
