"""Conversion of Transformers to CTranslate2, and translation with the result, without JAX."""
