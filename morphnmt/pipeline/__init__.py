"""Representations, and the fitted text pipeline. Imports neither JAX nor TensorFlow."""
