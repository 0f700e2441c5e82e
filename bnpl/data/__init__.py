"""Arrays, dense and sparse, and the files that hold them."""
