"""The tables of accounts, casework and delivery."""
