"""What bnpl adds to Numba: plain structs, and functions that are compiled and cached one at a time."""
