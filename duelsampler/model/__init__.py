"""What every member of the ensemble shares: the answers as arrays, how an answer depends on utilities, and the priors.

Symbols for array shapes: S draws, N settings, M rows of observations, D ordered parameters, K categorical parameters
of up to C choices, F features, J judges, L latent variables. Draws come last, which lets the compiler vectorise across
them. Utilities are in standard deviations of the noise with which a judge feels the *margin* between two options.
"""
