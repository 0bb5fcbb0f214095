"""Language-independent text stages and line I/O. Imports neither JAX nor TensorFlow."""
