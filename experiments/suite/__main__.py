"""Run the scoreboard. Its functions live elsewhere, so that fresh processes can import them."""

from .command import main

if __name__ == "__main__":
    main()
