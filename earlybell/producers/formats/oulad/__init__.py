"""The Open University Learning Analytics Dataset."""
