"""The paper's three neural models. Only this package imports torch, and only to train."""
