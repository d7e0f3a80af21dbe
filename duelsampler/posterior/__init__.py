"""What the answers say about the utility, and what can be read off that."""
