"""One parser for each file format, and the detection of formats."""
