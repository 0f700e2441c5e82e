"""A plan and data to numbers that both back ends read."""
