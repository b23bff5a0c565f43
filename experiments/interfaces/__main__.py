"""Run the benchmark. Its functions live elsewhere, so that fresh processes can import them."""

from experiments.interfaces.tables import main

if __name__ == "__main__":
    main()
