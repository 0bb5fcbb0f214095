"""Language-specific morphological stages. Imports neither JAX nor TensorFlow."""
