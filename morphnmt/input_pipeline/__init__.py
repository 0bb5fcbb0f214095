"""Converts the TFRecords of data directories to packed training batches."""
