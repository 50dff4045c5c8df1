"""Timing Halogrid and its peers in turns, and reporting the results."""
