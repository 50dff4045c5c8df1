"""The measurements of `python_bench.py`, which run on the installed `halogrid` package."""
