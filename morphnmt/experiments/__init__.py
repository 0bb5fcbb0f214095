"""Plans and runs a grid of systems as a graph of cached steps, and collects the results."""
