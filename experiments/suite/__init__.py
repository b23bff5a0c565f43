"""The scoreboard: real tables, shapes and fresh tables, beside the peers.

Its modules import each other relatively, so that it can also measure another checkout. From that
checkout's root, run ``PYTHONPATH=THIS_CHECKOUT/experiments python -m suite``.
"""
