"""Arrays, dense and sparse, and the names of their entries."""
