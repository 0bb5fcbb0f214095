"""Training: the train step, the loop around it, validation, partitioning and resuming."""
