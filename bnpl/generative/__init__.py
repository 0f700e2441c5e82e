"""Run the model forwards in NumPy: from the prior, or from the draws of a run."""
