"""`python -m ndfuse`: run a NumPy program with no edit."""

from ._runner import main

if __name__ == "__main__":
    main()
