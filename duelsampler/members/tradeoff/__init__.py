"""A taste over measured outcomes, and the outcomes as functions of the parameters (after Lin et al., 2022)."""
