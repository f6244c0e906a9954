"""The administrators' set-up pages. `sections.py` lists them."""
