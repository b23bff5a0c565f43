"""Run the benchmark. Its functions live elsewhere, so that fresh processes can import them."""

from experiments.speed.parts import main

if __name__ == "__main__":
    main()
