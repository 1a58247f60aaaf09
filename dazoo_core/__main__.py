"""`python -m dazoo_core` is the `dazoo` command."""

from dazoo_core.cli import main

if __name__ == "__main__":
    main()
