"""New models from the institution's own outcomes, and the choice of which one serves."""
