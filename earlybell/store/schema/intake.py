"""The tables of the gateway and of file intake."""
