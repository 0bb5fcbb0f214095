"""Converts a raw corpus to a data directory of TFRecords, locally or on Apache Beam."""
