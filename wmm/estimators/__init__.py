"""The estimators, and the preparation of tables that they share."""
