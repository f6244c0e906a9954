"""Names, accounts, and who may see whom."""
