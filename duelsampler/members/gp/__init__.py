"""A Gaussian process: any number of hills, as fine as the answers support."""
