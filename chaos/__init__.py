"""The fault suite. It breaks real processes under load, and checks the results from outside."""
