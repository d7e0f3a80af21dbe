"""The models of the utility. Each has a folder, and `ensemble.py` is the only file that knows there are several."""
