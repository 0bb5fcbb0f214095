"""Translates real text with a model that knows only plain sentences. It does not import JAX.

    line ─ segments ─ variants ─ terms ─ search ─ slots ─ alignment ─ projection ─ checks ─ line

It needs only search and forced decoding from a model, so `Translator` and `ExportedTranslator`
share it, and it works with any architecture, representation and ensemble.
"""
