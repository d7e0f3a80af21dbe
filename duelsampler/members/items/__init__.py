"""A list of unrelated choices, each with a utility of its own. The cost grows as the answers plus the items do."""
