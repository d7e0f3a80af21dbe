"""`python -m duelsampler` is the command."""

from duelsampler.cli import main

if __name__ == "__main__":
    main()
