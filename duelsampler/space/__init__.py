"""Parameters and constraints, and the way from settings to points and back."""
