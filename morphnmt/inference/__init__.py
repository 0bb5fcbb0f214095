"""Translation and scoring with trained models: requests, beam search, ensembles and selection."""
